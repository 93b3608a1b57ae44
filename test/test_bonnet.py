"""The safe area starts at the vehicle, whose own region never grows when something arrives."""

import numpy as np
import pytest

from perception_nodes import LaneDetector, RailDetector
from perception_nodes.core.bonnet import Bonnet
from perception_nodes.core.detector import Frame
from perception_nodes.core.limit import Limit
from perception_nodes.core.unseen import MAX_BONNET_SHARE

from helpers import scene

WIDTH, HEIGHT = 384, 256


class Drive:
    """Shows a `Bonnet` grey road, on which the network begins the way some share of the picture above its foot."""

    def __init__(self, max_share=MAX_BONNET_SHARE):
        self.bonnet, self.first = Bonnet(max_share), True

    def is_open(self, gap, beam=0.0, blocked=False, stamp=1.0, road=100):
        image = np.full((HEIGHT, WIDTH, 3), road, np.uint8)
        image[HEIGHT - round(beam * HEIGHT) :, 60:330] = 30, 70, 140
        near = HEIGHT * (1 - gap) - 1
        area = np.zeros((0, 2)) if blocked else np.array([[100, near], [190, 100], [200, 100], [300, near]])
        frame, self.first = Frame(image, image, {}, None, stamp, self.first, 0.03), False
        return not self.bonnet.objection(frame, area, Limit("obstacle" if blocked else "range")) and not blocked


def test_a_beam_that_arrives_is_never_a_bonnet():
    rng = np.random.default_rng(0)
    for _ in range(100):
        drive, bonnet = Drive(), rng.choice([0, rng.uniform(0, 0.2)])
        assert all(drive.is_open(bonnet) for _ in range(3))
        beam = bonnet + rng.uniform(0.04, 0.13)
        assert not any(drive.is_open(beam + rng.uniform(0, 0.02), beam) for _ in range(20))
        assert drive.is_open(bonnet)


def test_a_bonnet_that_was_always_there_is_one_though_the_way_begins_unevenly():
    drive = Drive()
    assert all(drive.is_open(gap, 0.2) for gap in (0.2, 0.21, 0.0, 0.2, 0.27, 0.2))


def test_an_obstacle_that_the_network_stops_seeing_blocks_until_it_is_gone():
    drive = Drive()
    assert [drive.is_open(0), drive.is_open(0, 0.08, blocked=True)] == [True, False]
    assert not any(drive.is_open(0, 0.08) for _ in range(20))
    assert drive.is_open(0, road=160)


def test_the_usual_ground_is_no_obstacle_after_a_stop_at_the_end_of_a_crossing():
    drive = Drive()
    assert all(drive.is_open(0, road=road) for road in [100] * 20 + [140])
    assert not drive.is_open(0, blocked=True)
    assert drive.is_open(0)


@pytest.mark.parametrize(("stamp", "road", "reopens"), [(9.0, 100, False), (None, 100, True), (9.0, 40, True)])
def test_a_pause_does_not_turn_a_beam_into_a_bonnet(stamp, road, reopens):
    drive = Drive()
    assert [drive.is_open(0), drive.is_open(0.1, 0.1)] == [True, False]
    drive.first = True
    assert drive.is_open(0.1, 0.1, stamp=stamp, road=road) == reopens


def test_a_band_that_floats_ahead_is_not_safe():
    assert not Drive().is_open(0.45)
    assert not Drive(max_share=0).is_open(0.1)


@pytest.mark.parametrize("kind", [LaneDetector, RailDetector])
def test_a_stated_bonnet_is_left_out_whatever_it_shows(kind):
    image = scene(kind.task)[0]
    with_bonnet = np.vstack([image, np.random.default_rng(0).integers(0, 255, (90, 640, 3), np.uint8)])
    plain, result = kind()(image), kind(bonnet_share=0.2)(with_bonnet)
    assert len(plain.safe_area)
    assert result.to_json() == plain.to_json() | {"height": 450}
    assert np.array_equal(result.mask()[:355], plain.mask()[:355])
    assert len(np.unique(result.mask()[365:])) == 1
