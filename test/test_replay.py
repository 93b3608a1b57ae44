"""Labelled frames into a rosbag2, through the real node over DDS, and back as scores."""

import json
import signal
import threading
from functools import partial

import pytest

from perception_nodes.cli.options import labelled_frames
from perception_nodes.edges import metrics as edge_metrics
from perception_nodes.io.bags import Bag
from perception_nodes.io.packing import pack
from perception_nodes.ros.harness.replay import LockStep, from_bag
from perception_nodes.ros.harness.sandbox import Sandbox

# The least that the polylines, the mask and the safe area must score: a little below the shipped weights.
RENDERED = {
    "lanes": {"accuracy": 0.9, "mask_iou": 0.5, "safe_precision": 0.9, "safe_coverage": 0.7},
    "edges": {"ods": 0.7, "mask_f": 0.6, "outline_iou": 0.7, "safe_precision": 0.99, "safe_coverage": 0.55},
    "rail": {"ego_iou": 0.75, "mask_miou": 0.75, "safe_precision": 0.95, "safe_coverage": 0.6},
}
REAL = {
    "edges/bsds500": {"ods": 0.76, "mask_f": 0.75},
    "edges/camvid": {"outline_iou": 0.76, "safe_precision": 0.997, "safe_coverage": 0.43},
    "edges/horizon_uav": {"safe_precision": 0.997, "safe_coverage": 0.84},
    "edges/wires": {"mask_recall": 0.94},
    "lanes/tusimple": {"accuracy": 0.94, "mask_iou": 0.5, "safe_precision": 0.93, "safe_coverage": 0.85},
    "rail/nordland": {"ego_iou": 0.93, "reach": 0.92, "mask_miou": 0.8, "safe_precision": 0.94, "safe_coverage": 0.88},
}


@pytest.fixture
def evaluate(perception, tmp_path):
    def run(task, labels, *options):
        assert perception("evaluate", task, labels, "--out", tmp_path / "out", *options) == (0, "")
        return json.loads((tmp_path / "out/metrics.json").read_text())

    return run


@pytest.fixture
def replay(perception, evaluate, tmp_path):
    def run(task, labels, least):
        assert perception("bag", task, labels, "--out", tmp_path / "bag")[0] == 0
        metrics = evaluate(task, labels, "--bag", tmp_path / "bag")
        assert metrics["frames"] == len(labels.read_text().splitlines())
        assert set(metrics["statuses"]) <= {"ok", "nothing_found", "blind"}  # none is missing
        assert {name: metrics["scores"][name] for name in least if metrics["scores"][name] < least[name]} == {}
        return metrics

    return run


@pytest.mark.parametrize("name", REAL)
def test_real_frames(name, data, replay, monkeypatch):
    # ODS is the best over thresholds, so trying only this one takes far less time and cannot raise it.
    thresholds = edge_metrics.THRESHOLDS[1:2]
    monkeypatch.setattr(edge_metrics, "boundary_tallies", partial(edge_metrics.boundary_tallies, thresholds=thresholds))
    replay(name.partition("/")[0], data / name / "test.jsonl", REAL[name])


def test_rendered_sequences_score_as_in_the_library(task, perception, replay, evaluate, tmp_path):
    labels = tmp_path / "scenes.jsonl"
    assert perception("render", task, "--scenes", 16, "--frames", 2, "--seed", 100, "--out", labels)[0] == 0
    assert replay(task, labels, RENDERED[task])["scores"] == evaluate(task, labels)["scores"]


def test_a_labelled_frame_that_the_bag_lacks_is_a_miss(perception, evaluate, tmp_path):
    labels = tmp_path / "scenes.jsonl"
    perception("render", "rail", "--scenes", 3, "--out", labels)
    pack(labelled_frames("rail", labels)[:0:-1], tmp_path / "bag")
    through_node = evaluate("rail", labels, "--bag", tmp_path / "bag")["per_frame"]
    direct = evaluate("rail", labels)["per_frame"]
    assert [frame["scores"] for frame in through_node[:2]] == [frame["scores"] for frame in direct[:0:-1]]
    assert (through_node[2]["status"], through_node[2]["scores"]["ego_iou"]) == ("missing", 0)


def test_no_frame_is_lost_when_the_node_stalls(perception, tmp_path):
    labels = tmp_path / "scenes.jsonl"
    perception("render", "lanes", "--scenes", 1, "--frames", 3, "--seed", 4, "--out", labels)
    pack(labelled_frames("lanes", labels), tmp_path / "bag")
    statuses = []
    with Sandbox() as sandbox:
        replayer = LockStep(sandbox, "lanes", {})
        process = replayer.node.process
        for _, message in Bag(tmp_path / "bag").messages():
            process.send_signal(signal.SIGSTOP)
            threading.Timer(1.2, process.send_signal, [signal.SIGCONT]).start()
            statuses.append(replayer.send(from_bag(message))[0].record["status"])
    assert statuses == ["ok"] * 3
