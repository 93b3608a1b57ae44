"""Each rule of the track's safe area, on exact maps. Each test fails if its rule is taken out."""

import numpy as np
import pytest

from perception_nodes import RailDetector
from perception_nodes.core.corridor import Corridor
from perception_nodes.rail.geometry import TrackMap
from perception_nodes.rail.routing import Router, set_route, shows_one_route
from perception_nodes.rail.safe_area import MIN_GAUGE_CELLS, safe_part

from exact import with_exact_maps

GRID = 224, 128
HORIZON, MIDDLE = 28, 112


def half_gauge(row):
    return 0.3 * (row - HORIZON)


def straight_track(nearest=GRID[1] - 1):
    rows = np.arange(nearest, HORIZON + 3, -1.0)
    way = Corridor(rows, MIDDLE - half_gauge(rows), MIDDLE + half_gauge(rows))
    rails = sum(Corridor(rows, x - 1, x + 1).coverage(GRID) for x in (way.left, way.right)).clip(0, 1)
    empty = np.zeros(GRID[::-1], np.float32)
    return {"reachable": way.coverage(GRID), "forked": empty.copy(), "blocked": empty, "rails": rails}


@pytest.fixture
def detect():
    run = with_exact_maps(RailDetector(bed_check=False))

    def detect(maps, *more, **named):
        area = np.maximum(maps["reachable"] - maps["rails"], 0)
        classes = np.array([maps["rails"], area, 1 - area - maps["rails"]])
        route = np.array([maps["reachable"], maps["forked"], maps["blocked"]])
        return run({"classes": classes, "route": route}, *more, **named)

    return detect


def reach(result):
    """The safe area's farthest row on the grid."""
    return result.safe_area[:, 1].min() / 2


def test_the_area_ends_where_the_track_is_too_narrow_to_check(detect):
    result = detect(straight_track())
    assert 2 * half_gauge(reach(result)) == pytest.approx(MIN_GAUGE_CELLS, abs=1)
    assert result.left_rail[:, 1].min() / 2 < reach(result) - 4


def test_an_uncertain_track_is_none(detect):
    maps = straight_track()
    maps["reachable"] *= 0.7
    assert detect(maps).status == "nothing_found"


@pytest.mark.parametrize("gauges_aside", [0, 0.6, -0.6])
def test_the_area_stops_short_of_an_obstacle_on_or_beside_the_rails(gauges_aside, detect):
    maps = straight_track()
    maps["blocked"][80, round(MIDDLE + 2 * gauges_aside * half_gauge(80))] = 1
    assert 85 < reach(detect(maps)) < 90


def test_faint_legs_count_below_a_body_and_not_by_themselves(detect):
    maps = straight_track()
    maps["blocked"][71:85, MIDDLE] = 0.15
    assert reach(detect(maps)) < 45
    maps["blocked"][60:71, MIDDLE] = 1
    assert reach(detect(maps)) > 85


def test_what_stands_well_clear_of_the_rails_does_not_end_it(detect):
    maps = straight_track()
    maps["blocked"][80, round(MIDDLE + 1.6 * half_gauge(80))] = 1
    assert reach(detect(maps)) < 45


def test_what_stands_before_the_track_begins_blocks_the_way(detect):
    maps = straight_track(nearest=120)
    assert len(detect(maps).safe_area)
    maps["blocked"][-2:, MIDDLE] = 1
    assert not len(detect(maps).safe_area)


def test_the_rails_cross_a_gap_and_the_area_does_not(detect):
    maps = straight_track()
    maps["reachable"][79:81] = 0
    result = detect(maps)
    assert result.left_rail[:, 1].min() / 2 < 40
    assert 81 < reach(result) < 90


def test_the_suspicion_of_a_switch_ends_the_area(detect):
    maps = straight_track()
    maps["forked"][60:70] = 0.3
    result = detect(maps)
    assert not result.switches
    assert 69 < reach(result) < 72


def span(gauges):
    """Both routes of a switch whose gauge is 10 cells."""
    return Corridor(np.arange(len(gauges), 0, -1.0), np.zeros(len(gauges)), 10 * np.array(gauges))


def test_a_route_ends_where_one_of_the_two_is_lost_or_a_third_joins():
    gauge = np.full(5, 10.0)
    assert len(set_route(span([1, 1.3, 1.6, 1.9, 2]), gauge, "left")) == 5
    assert len(set_route(span([1, 1.3, 1.6, 1, 1]), gauge, "left")) == 3
    assert len(set_route(span([1, 1.3, 1.6, 2, 2.6]), gauge, "left")) == 4


def test_a_switch_whose_routes_never_part_shows_only_one_of_them():
    assert shows_one_route(span([1, 1.1, 1.2]), np.full(3, 10.0))
    assert not shows_one_route(span([1, 1.3, 1.6]), np.full(3, 10.0))


@pytest.mark.parametrize(("name", "cause"), [("rails", "range"), ("blocked", "obstacle"), ("forked", "switch")])
def test_the_limit_names_the_rule_and_its_place(name, cause, detect):
    maps = straight_track()
    maps[name][60:70] += 0.3
    result = detect(maps)
    assert result.limit.cause == cause
    assert result.limit.point == pytest.approx((2 * MIDDLE, 2 * reach(result)), abs=2)


def test_an_obstacle_that_one_frame_misses_still_ends_the_area(detect):
    maps = straight_track()
    maps["blocked"][80, MIDDLE] = 1
    assert [reach(detect(each, n / 10)) > 80 for n, each in enumerate([maps, *[straight_track()] * 2])] == [1, 1, 0]


@pytest.mark.parametrize(("shown", "stops"), [("100", "100"), ("11000", "11110"), ("10100", "10111")])
def test_a_faint_obstacle_is_remembered_once_it_has_shown_twice(shown, stops, detect):
    faint = straight_track()
    faint["blocked"][80, MIDDLE] = 0.3
    results = [detect(faint if flag == "1" else straight_track(), n * 0.06) for n, flag in enumerate(shown)]
    assert "".join(str(int(reach(result) > 80)) for result in results) == stops


@pytest.mark.parametrize(("rail_inside", "is_safe"), [(True, False), (False, True)])
def test_nothing_is_safe_where_two_tracks_merge_at_the_foot(rail_inside, is_safe, detect):
    maps, rows = straight_track(), np.arange(127, 87, -1.0)
    right = MIDDLE + half_gauge(rows)
    both = Corridor(rows, MIDDLE - half_gauge(rows), right + 0.7 * (rows - 88))
    maps["reachable"] = np.maximum(maps["reachable"], both.coverage(GRID))
    if not rail_inside:  # A wide lens bends the rails like this.
        maps["rails"][88:, MIDDLE:] = 0
    maps["rails"] = np.maximum(maps["rails"], Corridor(rows, both.right - 1, both.right + 1).coverage(GRID))
    result = detect(maps)
    assert (len(result.safe_area) > 0, result.limit.cause == "switch") == (is_safe, not is_safe)


def test_the_span_of_two_routes_is_not_safe_even_if_the_switch_score_is_silent():
    rows = np.arange(127, 60, -1.0)
    apart = 1 + 0.3 * np.maximum(0, 118 - rows)
    left = Corridor(rows, MIDDLE - apart - half_gauge(rows), MIDDLE - apart * (rows < 118))
    reachable = np.maximum(left.coverage(GRID), left.coverage(GRID)[:, ::-1])
    tracks, silent = TrackMap(reachable), np.zeros_like(reachable)
    first = tracks.first()
    assert len(first.heads) == 2
    route = Router(tracks, silent, silent, 0.5).follow(first, lambda _: "unknown")
    assert not route.way.until(route.doubt >= 0.2)


def test_neither_rails_nor_the_area_go_on_across_a_cover(detect):
    covered = np.zeros((32, 48))
    covered[12:18] = 1
    result = detect(straight_track(), covered=covered)
    assert result.limit.cause == "unseen"
    assert reach(result) > result.left_rail[:, 1].min() / 2 >= 70


@pytest.mark.parametrize("side", [np.s_[:, :MIDDLE], np.s_[:, MIDDLE:]])
def test_a_track_needs_both_its_rails(side, detect):
    maps = straight_track()
    maps["rails"][side] = 0
    assert detect(maps).status == "nothing_found"


@pytest.mark.parametrize("direction", ["left", "right"])
def test_over_a_switch_the_area_keeps_clear_of_the_inner_rail(direction):
    reachable = straight_track()["reachable"]
    rows = np.arange(100, 60, -1.0)
    parting = Corridor(rows, MIDDLE - half_gauge(rows) - 0.4 * (100 - rows), MIDDLE + half_gauge(rows))
    reachable = np.maximum(reachable, parting.coverage(GRID))
    reachable[:61] = 0
    forked, nothing, tracks = parting.coverage(GRID), np.zeros(GRID[::-1], bool), TrackMap(reachable)
    gauge = np.poly1d([0.6, -0.6 * HORIZON])
    inner_rails = Corridor(rows, parting.left + gauge(rows) - 1, parting.left + gauge(rows) + 1).coverage(GRID)
    route = Router(tracks, forked, straight_track()["rails"] + inner_rails, 0.5).follow(
        tracks.first(), lambda _: direction
    )
    safe, _ = safe_part(route, reachable, straight_track()["rails"], nothing, nothing, 0.2, 0.2)
    kept_clear = [safe.left[-1] - route.way.left[-1], route.way.right[-1] - safe.right[-1]]
    assert kept_clear == pytest.approx([0, 2.5] if direction == "left" else [2.5, 0])


def test_nothing_is_safe_through_a_lens_full_of_drops(detect):
    covered = np.zeros((32, 48))
    covered[:7] = 1
    assert [len(detect(straight_track(), covered=covered, wet=wet).safe_area) > 0 for wet in (False, True)] == [1, 0]


def test_a_widening_track_must_score_higher_unless_the_frame_before_had_a_track(detect):
    doubtful = straight_track()
    doubtful["reachable"] *= 0.91
    assert detect(doubtful).status == "ok"
    doubtful["reachable"][60:80, 80:145] = 0.91
    assert detect(doubtful, 0.0).status == "nothing_found"
    detect(straight_track(), 0.1)
    assert detect(doubtful, 0.2).status == "ok"
    detect(straight_track() | {"reachable": np.zeros(GRID[::-1], np.float32)}, 0.3)
    assert detect(doubtful, 0.4).status == "nothing_found"
