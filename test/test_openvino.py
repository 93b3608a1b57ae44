"""The OpenVINO back end."""

import sys

import numpy as np
import pytest

from perception_nodes import LaneDetector, PerceptionError
from perception_nodes.core.model_file import default_model
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.tasks import TASKS

from helpers import detector, scene


def test_it_agrees_with_onnx_runtime_and_reports_no_usage(task):
    run, masks, areas = TASKS[task].detector(backend="openvino"), [], []
    assert run.backend.card == detector(task).backend.card
    for seed in range(12):
        image = scene(task, seed, (640, 360) if seed % 2 else (480, 360))[0]
        ours, theirs = detector(task)(image), run(image)
        masks.append(np.mean(ours.mask() == theirs.mask()))
        first, second = (polygon_mask(result.safe_area, ours.size) for result in (ours, theirs))
        areas += [(first & second).sum() / (first | second).sum()] if (first | second).any() else []
    # Rounding may tip a frame over a threshold, so the usual frame counts.
    assert np.median(masks) > 0.99
    assert np.median(areas) > 0.97
    assert sys.modules["openvino_telemetry"] is None


def test_its_absence_and_a_wrong_model_are_errors(monkeypatch):
    with pytest.raises(PerceptionError, match="a model for rail"):
        LaneDetector(backend="openvino", model=default_model("rail"))
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(PerceptionError, match="pip install openvino"):
        LaneDetector(backend="openvino")
