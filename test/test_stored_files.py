"""What users stored with 0.1.0 opens whole. `data/0.1.0/README.md` says how the files were made."""

import json
import lzma
import subprocess
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from rclpy.serialization import deserialize_message
from torch.utils.data import default_collate

from perception_nodes.cli.options import labelled_frames
from perception_nodes.core.images import resize
from perception_nodes.core.labels import write_labels
from perception_nodes.evaluation.inputs import open_input
from perception_nodes.evaluation.playback import moments_of
from perception_nodes.io.bags import Bag
from perception_nodes.io.storage.folder import Storage
from perception_nodes.ros.harness.replay import to_record
from perception_nodes.ros.nodes import NODES
from perception_nodes.tasks import TASKS
from perception_nodes.training.run import Data, starting_point

from helpers import read_jsonl

STORED = Path(__file__).parent / "data/0.1.0"
RELEASE = "fab66a2"


def unpacked(name, folder):
    """One of the untrained model files."""
    path = folder / f"{name}.onnx"
    path.write_bytes(lzma.decompress(next(STORED.glob(f"*/{name}.onnx.xz")).read_bytes()))
    return path


def released(name, folder):
    """The weights that 0.1.0 shipped, which are too large to keep twice."""
    found = subprocess.run(
        ["git", "show", f"{RELEASE}:perception_nodes/weights/{name}.onnx"], cwd=STORED, capture_output=True
    )
    if found.returncode:
        pytest.skip(f"this checkout's history does not reach back to {RELEASE}")
    (folder / f"{name}.onnx").write_bytes(found.stdout)
    return folder / f"{name}.onnx"


def lost_fields(old, new, place=""):
    """The fields of an old JSON value that a new one lacks, or has with another type."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [lost for key in old for lost in lost_fields(old[key], new.get(key), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list):
        return lost_fields(old[0], new[0], place) if old and new else []
    numbers = isinstance(old, int | float) and isinstance(new, int | float)
    return [] if numbers or type(old) is type(new) else [place]


def test_a_model_runs_and_both_back_ends_read_it_alike(task, tmp_path):
    settings = {"model": unpacked(task, tmp_path)}
    settings |= {"switch_model": unpacked("switches", tmp_path)} if task == "rail" else {}
    graph, rebuilt = (TASKS[task].detector(**settings, backend=name) for name in ("onnxruntime", "torch"))
    image = next(open_input(STORED / task / "labels/images").frames).decode()
    for stamp in (0.0, 0.05):
        result = graph(image, stamp)
        assert result.status in ("ok", "nothing_found")
        assert result.overlay(image).shape == image.shape
        assert {result.map(name).shape for name in result.maps} == {image.shape[:2]}
    small = resize(image, graph.backend.card.preprocessing.input_size((224, 128)))
    stored, again = graph.backend(small), rebuilt.backend(small)
    for name in stored:
        np.testing.assert_allclose(again[name], stored[name], atol=1e-4)


@pytest.mark.parametrize("name", [*TASKS, "switches"])
def test_a_model_can_be_fine_tuned(name, tmp_path):
    network, card = starting_point(name, str(unpacked(name, tmp_path)))
    samples = default_collate(list(islice(Data([], 1).samples(card, 0), 2)))
    batch = {key: value.float() for key, value in samples.items()}
    optimiser, losses = torch.optim.Adam(network.train().parameters(), 1e-4), []
    for _ in range(2):
        torch.manual_seed(0)
        loss = sum(network.losses(batch["image"], batch).values())
        losses.append(loss.item())
        loss.backward()
        optimiser.step()
    assert losses[1] < losses[0]
    with torch.no_grad():  # The export names what the network returns by `outputs`.
        returned = network.eval()(samples["image"][:1].to(torch.uint8))
    assert (1 if isinstance(returned, torch.Tensor) else len(returned)) == len(network.outputs)


def test_the_weights_of_that_release_still_find_the_way(task, perception, tmp_path):
    model, labels = released(task, tmp_path), STORED / task / "labels.jsonl"
    assert perception("evaluate", task, labels, "--model", model, "--out", tmp_path) == (0, "")
    old, new = (json.loads((folder / "metrics.json").read_text()) for folder in (STORED / task, tmp_path))
    headline = TASKS[task].offline().metrics.HEADLINES[0]
    assert new["scores"][headline] > old["scores"][headline] - 0.05
    assert new["scores"]["safe_coverage"] > old["scores"]["safe_coverage"] / 2


def test_results_and_metrics_keep_their_fields(task, perception, tmp_path):
    assert perception("detect", task, STORED / task / "labels/images", "--no-images", "--out", tmp_path) == (0, "")
    assert lost_fields(read_jsonl(STORED / task / "results.jsonl"), read_jsonl(tmp_path / "results.jsonl")) == []
    assert perception("evaluate", task, STORED / task / "labels.jsonl", "--out", tmp_path) == (0, "")
    old, new = (json.loads((folder / "metrics.json").read_text()) for folder in (STORED / task, tmp_path))
    assert lost_fields(old, new) == []
    assert new["format_version"] == old["format_version"]


def test_a_label_file_is_read_whole(task, tmp_path):
    frames = labelled_frames(task, STORED / task / "labels.jsonl")
    write_labels(tmp_path / "labels.jsonl", (frame.load() for frame in frames), stamps=[f.stamp for f in frames])
    for old, new in zip(*(read_jsonl(folder / "labels.jsonl") for folder in (STORED / task, tmp_path)), strict=True):
        assert {key: new.get(key) for key in old} == old
    for path in (STORED / task).glob("labels/*/*.png"):
        old, new = (next(open_input(each).frames) for each in (path, tmp_path / path.relative_to(STORED / task)))
        assert np.array_equal(old.decode(), new.decode())


def test_a_labelme_file_is_still_the_prediction_that_it_was(task):
    (frame,) = labelled_frames(task, STORED / task / "labelme")
    first = read_jsonl(STORED / task / "labels.jsonl")[0]
    assert (frame.stamp, frame.record["topic"], frame.record["prediction"]) == (
        first["stamp"],
        "/camera/image_raw",
        True,
    )
    image, label = frame.load()
    drawn = np.zeros_like(image)
    label.draw(drawn)
    assert drawn.any()


def test_a_packed_bag_still_matches_its_labels():
    frames, path = labelled_frames("lanes", STORED / "lanes/labels.jsonl"), STORED / "lanes/packed"
    assert moments_of(frames, Bag(path)) == [(frame.stamp, 0) for frame in frames]
    for read, frame in zip(open_input(path).frames, frames, strict=True):
        assert np.array_equal(read.decode(), frame.load()[0])


def test_recorded_results_play_as_today_s_messages(task):
    recorded = Storage(STORED / task / "recorded").messages(f"/{NODES[task].default_name}/result")
    records = [to_record(deserialize_message(message.data, NODES[task].result_type)) for message in recorded]
    for record, line in zip(records, read_jsonl(STORED / task / "results.jsonl"), strict=True):
        assert (record["width"], record["height"], record["status"]) == (224, 128, "ok")
        assert len(line["safe_area"]) > 2
        np.testing.assert_allclose(record["safe_area"], line["safe_area"], atol=0.01)
