"""Floors for the shipped lane weights on tracks, bends and trails. Each lies a little below its figure."""

import numpy as np
import pytest
from lane_figures import VEHICLES, bends, off_the_track, overruns, stops_at_marks, trails

from perception_nodes import LaneDetector
from perception_nodes.core.images import read_image
from perception_nodes.core.labels import read_labels
from perception_nodes.evaluation.outputs import in_process
from perception_nodes.evaluation.scoring import evaluate
from perception_nodes.lanes.labels import Label

from helpers import detector, read_jsonl

SEEDS = range(20_000, 20_020)


def test_a_car_and_a_toy_get_a_safe_area_in_hairpins():
    for vehicle in VEHICLES:
        assert np.mean(np.array(list(bends(vehicle, SEEDS))) > 0.5) >= 0.85


def test_symbols_stains_and_shadows_seldom_halve_the_safe_area():
    assert sum(halved for _, halved, _ in stops_at_marks(SEEDS)) <= 3


def test_a_real_robots_track(data):
    frames = read_labels(data / "lanes/robot_track/test.jsonl", Label)
    scores = evaluate("lanes", in_process(detector("lanes"), frames)).scores
    assert scores["f1"] >= 0.69
    assert scores["safe_coverage"] >= 0.65
    assert off_the_track(data / "lanes/robot_track") <= 0.015


def test_real_trails(data):
    found, not_ground = trails(data / "ground/trails", read_jsonl(data / "ground/trails/test.jsonl"))
    assert np.mean(found) >= 0.75
    assert not_ground <= 0.01


def test_cut_outs_on_real_roads_end_the_safe_area(data):
    frames = [frame.load() for frame in read_labels(data / "lanes/tusimple/test.jsonl", Label)]
    passed = list(overruns(frames, data / "cutouts/test"))
    assert len(passed) > 50
    assert np.mean(passed) <= 0.02


@pytest.mark.parametrize("backend", ["onnxruntime", "onnxruntime-float"])
def test_a_robot_beside_its_track_is_offered_no_lane_up_to_a_line_that_bends_away(backend, data):
    image = read_image(data / "lanes/robot_track/images/frame_00494.webp")
    result = LaneDetector(backend=backend)(image)
    assert len(result.lanes) >= 2
    assert not len(result.safe_area)
