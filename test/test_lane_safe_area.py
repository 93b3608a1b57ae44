"""Each rule of the lane's safe area, on exact maps. Each test fails if its rule is taken out."""

import numpy as np
import pytest

from perception_nodes import LaneDetector
from perception_nodes.core.arrays import IGNORE
from perception_nodes.core.limit import Limit
from perception_nodes.lanes.labels import Label
from perception_nodes.lanes.model.targets import STRIDE, WARPS, targets

from exact import as_lane_outputs, with_exact_maps
from helpers import scene

WIDTH, HEIGHT = WARPS.size
ROAD = (-1.0, 1.0, 3.0)


def road(lines=ROAD, nearest=HEIGHT - 1):
    """The maps of straight lines at these slopes, which begin on the row `nearest`."""
    rows = np.arange(nearest, 0.45 * HEIGHT, -1)
    lines = [np.column_stack([WIDTH / 2 + slope * (rows - 0.4 * HEIGHT), rows]) for slope in lines]
    space = np.full((HEIGHT, WIDTH), IGNORE, np.uint8)
    return targets(Label(space, [line[line[:, 0] < WIDTH] for line in lines], rows), np.ones(space.shape, bool))


@pytest.fixture
def detect():
    run = with_exact_maps(LaneDetector())
    return lambda maps, *more, **named: run(as_lane_outputs(maps), *more, **named)


def reach(result):
    """The safe area's farthest row on the grid."""
    return result.safe_area[:, 1].min() / STRIDE


def test_a_clear_lane_is_safe_as_far_as_its_lines_go(detect):
    assert reach(detect(road())) == pytest.approx(0.45 * HEIGHT / STRIDE, abs=2)


def test_a_remembered_line_bounds_no_safe_area(detect):
    detect(road(), 0.0)
    result = detect(road(ROAD[1:]) | {"ego": road()["ego"]}, 0.03)
    assert [lane.confidence > 0 for lane in result.lanes] == [False, True, True]
    assert not len(result.safe_area)


def test_two_lanes_with_the_line_between_them_missed_are_not_safe(detect):
    assert not len(detect(road((-0.4, 1.2)) | {"ego": road((-0.4, 0.4))["ego"]}).safe_area)


def test_the_area_ends_before_an_obstacle(detect):
    maps = road()
    maps["blocked"][40:45, WIDTH // 2 // STRIDE] = 1
    assert 45 < reach(detect(maps)) < 48


def test_what_stands_before_the_lines_begin_blocks_the_way(detect):
    maps = road(nearest=0.9 * HEIGHT)
    assert len(detect(maps).safe_area)
    maps["blocked"][-2:, WIDTH // 2 // STRIDE] = 1
    assert not len(detect(maps).safe_area)


def test_a_sliver_is_no_safe_area(detect):
    maps = road()
    maps["blocked"][:-3, WIDTH // 2 // STRIDE] = 1
    assert not len(detect(maps).safe_area)


def test_the_limit_names_the_rule_and_its_place(detect):
    maps = road()
    assert detect(maps).limit.cause == "range"
    maps["blocked"][40:45, WIDTH // 2 // STRIDE] = 1
    result = detect(maps)
    assert result.limit.cause == "obstacle"
    assert result.limit.point == pytest.approx((WIDTH / 2, STRIDE * reach(result)), abs=2)
    assert detect(road(())).limit == Limit("no_way")


def test_no_line_and_no_safe_area_lies_on_a_cover(detect):
    covered = np.zeros((32, 48))
    covered[20:] = 1
    result = detect(road(), covered=covered)
    assert (len(result.safe_area), result.limit.cause) == (0, "unseen")
    assert max(lane.points[:, 1].max() for lane in result.lanes) < HEIGHT * 21 / 32


def test_a_drop_within_the_lane_ends_the_area(detect):
    covered = np.zeros((32, 48))
    covered[22:25, 23:25] = 1
    result = detect(road(), covered=covered)
    assert (reach(result) > 50, result.limit.cause) == (True, "unseen")


@pytest.mark.parametrize(("grey", "is_safe"), [(5, True), (90, False)])
def test_the_lane_may_begin_beyond_a_dark_dashboard_and_beyond_no_other_cover(grey, is_safe, detect):
    covered, image = np.zeros((32, 48)), scene("lanes", size=WARPS.size)[0]
    covered[27:], image[HEIGHT * 27 // 32 :] = 1, grey
    result = detect(road(), image=image, covered=covered)
    assert bool(len(result.safe_area)) == is_safe
    assert (result.safe_area[:, 1] < HEIGHT * 27 / 32).all()
