"""Lanes in a sequence. Most tests give the detector exact maps, so that they hold for any weights."""

import numpy as np
import pytest

from perception_nodes import LaneDetector
from perception_nodes.core.arrays import GROUND, OBSTACLE
from perception_nodes.core.polylines import x_at
from perception_nodes.lanes.labels import Label
from perception_nodes.lanes.model.targets import WARPS

from drives import drive, jitter, line_errors
from exact import lane_outputs
from helpers import scene

WIDTH, HEIGHT = WARPS.size
ROAD = (-5.25, -1.75, 1.75, 5.25)


class Road:
    """A detector whose network sees straight lines at given metres to the right, from 1.5 m up."""

    def __init__(self, rate=30):
        self.detector, self.rate, self.frames = LaneDetector(), rate, 0
        self.card, self.detector.backend = self.detector.backend.card, self
        self.image = scene("lanes", size=WARPS.size)[0]

    def __call__(self, image):
        return self.maps

    def see(self, lines, obstacle=False):
        rows, space = np.arange(HEIGHT - 1, 0.45 * HEIGHT, -1), np.full((HEIGHT, WIDTH), GROUND, np.uint8)
        lines = [np.column_stack([WIDTH / 2 + x / 1.5 * (rows - 0.4 * HEIGHT), rows]) for x in lines]
        if obstacle:
            space[HEIGHT // 2 : 3 * HEIGHT // 4, WIDTH // 2 - 20 : WIDTH // 2 + 20] = OBSTACLE
        label = Label(space, [line[np.abs(line[:, 0] - WIDTH / 2) < WIDTH / 2] for line in lines], rows)
        self.maps = lane_outputs(label)
        self.frames += 1
        return self.detector(self.image, self.frames / self.rate)


def metres(lane):
    return (x_at(lane.points, np.array([0.6 * HEIGHT]))[0] - WIDTH / 2) * 1.5 / (0.2 * HEIGHT)


@pytest.mark.parametrize("rate", [10, 30, 60])
def test_a_brisk_lane_change_has_no_lag_and_keeps_its_ids(rate):
    road, results = Road(rate), []
    for time in np.arange(0, 3, 1 / rate):
        shift = 1.75 * (1 - np.cos(np.pi * time / 3))  # up to 1.8 m/s
        results.append(road.see(np.subtract(ROAD[1:], shift)))
        assert metres(results[-1].lanes[1]) == pytest.approx(1.75 - shift, abs=0.03)
    assert len({tuple(lane.id for lane in result.lanes) for result in results}) == 1
    assert [[lane.position for lane in results[n].lanes] for n in (0, -1)] == [[-1, 1, 2], [-2, -1, 1]]


def test_a_jolt_is_followed_at_once():
    road = Road()
    for _ in range(5):
        road.see(ROAD)
    assert metres(road.see(np.add(ROAD, 0.25)).lanes[2]) == pytest.approx(2.0, abs=0.06)


def test_a_lost_line_is_bridged_then_dropped_and_never_bounds_the_safe_area():
    road = Road()
    first = road.see(ROAD)
    assert len(first.safe_area)
    results = [road.see(np.delete(ROAD, 2)) for _ in range(7)]
    assert [lane.id for lane in results[1].lanes] == [lane.id for lane in first.lanes]
    assert [lane.confidence > 0 for lane in results[1].lanes] == [True, True, False, True]
    assert not any(len(result.safe_area) or result.has_ego_lane for result in results[:4])
    assert len(results[-1].lanes) == 3


def test_a_line_must_last_to_be_reported():
    road = Road()
    counts = [len(road.see(ROAD if n in (2, 3) or n > 9 else ROAD[1:]).lanes) for n in range(14)]
    assert counts == [3] * 12 + [4] * 2


def test_an_obstacle_that_one_frame_misses_still_ends_the_safe_area():
    road = Road()
    ends = [road.see(ROAD, obstacle=n == 1).safe_area[:, 1].min() / HEIGHT for n in range(9)]
    assert min(ends[1:4]) > 0.74
    assert ends[0] == ends[-1] < 0.5


def test_tracking_cuts_the_jitter_on_rendered_drives():
    run, drives = LaneDetector(), [drive(seed, 12) for seed in range(20000, 20004)]
    alone, tracked = (
        np.concatenate(
            [line_errors(shots, [run(s.image, rate and n / rate) for n, s in enumerate(shots)]) for shots in drives], 1
        )
        for rate in (None, 30)
    )
    assert jitter(tracked) < 0.75 * jitter(alone)
    assert np.nanmean(np.abs(tracked)) < 1.1 * np.nanmean(np.abs(alone))
