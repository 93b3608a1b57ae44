import numpy as np
import onnx
import pytest

from perception_nodes import LaneDetector, PerceptionError
from perception_nodes.core.model_file import FORMAT_VERSION, default_model, seal
from perception_nodes.tasks import TASKS

from helpers import detector, scene

SHIPPED = default_model("lanes").read_bytes()


def float_and_torch(task):
    return (TASKS[task].detector(backend=name).backend for name in ("onnxruntime-float", "torch"))


def test_shipped_models_are_small_valid_and_say_what_they_saw(task):
    card = detector(task).backend.card
    assert (card.task, card.preset, card.format_version) == (task, "fast", FORMAT_VERSION)
    assert "rendered scenes" in card.training_data
    assert default_model(task).stat().st_size < 10_000_000
    onnx.checker.check_model(default_model(task))


@pytest.mark.parametrize("size", [(640, 360), (300, 500)])
def test_the_back_ends_agree(task, size):
    default, torch = float_and_torch(task)
    image, _ = scene(task, size=default.card.preprocessing.input_size(size))
    ours, theirs = default(image), torch(image)
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], atol=2e-3)


def test_the_rail_network_sees_the_same_in_a_part_of_a_picture():
    default, torch = float_and_torch("rail")
    image, _ = scene("rail", size=default.card.preprocessing.size)
    width, height = default.card.preprocessing.part_size
    left = (image.shape[1] - width) // 2
    part = image[-height:, left : left + width].copy()
    np.testing.assert_allclose(default(part)["route"], torch(part)["route"], atol=2e-3)
    found, whole = default(part)["route"][0] > 0.5, default(image)["route"][0] > 0.5
    whole = whole[-height // 2 :, left // 2 : (left + width) // 2]
    assert (found & whole).sum() > 0.95 * (found | whole).sum() > 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "damaged"),
        (SHIPPED[: len(SHIPPED) // 2], "damaged"),
        (SHIPPED[:2_000_000] + bytes([SHIPPED[2_000_000] ^ 1]) + SHIPPED[2_000_001:], "damaged"),
        (default_model("rail").read_bytes(), "a model for rail"),
        (seal(SHIPPED.replace(b'"format_version": 1', b'"format_version": 9')), "needs a newer"),
    ],
    ids=["missing", "empty", "cut", "one bit", "other task", "newer"],
)
@pytest.mark.parametrize("backend", ["onnxruntime", "torch"])
def test_a_bad_model_file_is_an_error(content, cause, backend, tmp_path):
    path = tmp_path / "bad.onnx"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(PerceptionError, match=f"bad.onnx.*{cause}"):
        LaneDetector(model=path, backend=backend)


def test_an_absent_back_end_is_an_error():
    with pytest.raises(PerceptionError, match="TensorrtExecutionProvider"):
        LaneDetector(backend="onnxruntime-tensorrt")
