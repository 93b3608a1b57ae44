"""Each rule of the lane's safe area, on exact maps. Each test fails if its rule is taken out."""

import numpy as np
import pytest

from perception_nodes import LaneDetector
from perception_nodes.core.arrays import IGNORE
from perception_nodes.core.limit import Limit
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.synthetic.paint import noise
from perception_nodes.lanes.data.camera import Camera
from perception_nodes.lanes.data.course import Course
from perception_nodes.lanes.data.styles import make_world
from perception_nodes.lanes.ego import Sides, number_lines
from perception_nodes.lanes.geometry import lane_mask, positions
from perception_nodes.lanes.labels import EGO, Label
from perception_nodes.lanes.model.targets import STRIDE, WARPS, targets
from perception_nodes.lanes.result import Lane
from perception_nodes.lanes.width_check import one_lane_of

from exact import as_lane_outputs, with_exact_maps
from helpers import is_simple, scene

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


def test_a_weak_score_counts_only_at_the_foot_of_a_strong_one(detect):
    maps = road()
    maps["blocked"][40:52, WIDTH // 2 // STRIDE] = 0.15
    assert reach(detect(maps)) < 32
    maps["blocked"][40, WIDTH // 2 // STRIDE] = 1
    assert reach(detect(maps)) > 52


def test_one_short_line_makes_no_lane(detect):
    line = np.array([[0.0, 60], [60, 20]])
    way = lane_mask(line, None, WARPS.size)
    result = detect(targets(Label(np.full_like(way, IGNORE), [line], np.zeros(0), way=way), np.ones(way.shape, bool)))
    assert (len(result.lanes), len(result.safe_area)) == (1, 0)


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


def safe_mask(result):
    return polygon_mask(result.safe_area, WARPS.size)


def bend(along, camera):
    """The label of a toy's track that turns right by half a circle."""
    world = make_world(0, Course.of([(0.6, 0), (0.4 * np.pi, -1 / 0.4), (3, 0)]), 0.3, "track", (0, 0))
    return world.render(world.course.pose(along), camera)[1]


@pytest.mark.parametrize(
    ("along", "camera", "lines"),
    [(0.7, Camera(WARPS.size, 60, 0.12, 0.45), 1), (0.25, Camera(WARPS.size, 150, 0.25, 0.8, fisheye=True), 2)],
    ids=["the inner line is out of view", "the lane comes back down the picture"],
)
def test_the_area_follows_a_hairpin(along, camera, lines, detect):
    label = bend(along, camera)
    result, lane = detect(targets(label, np.ones((HEIGHT, WIDTH), bool))), label.way == EGO
    assert len(result.ego_lines) == lines
    assert safe_mask(result)[lane].mean() > 0.9
    assert lane[safe_mask(result)].mean() > 0.98
    assert is_simple(result.safe_area)


def test_a_line_that_should_be_in_view_and_is_not_leaves_nothing(detect):
    narrow = road((-0.4, 0.4))["ego"]
    assert not len(detect(road((-0.4,)) | {"ego": narrow}).safe_area)
    result = detect(road((-0.4, 1.2)) | {"ego": narrow})
    assert ([lane.position for lane in result.lanes], result.has_ego_lane) == ([-1, 2], False)


def test_the_area_stays_within_the_ego_map_where_the_lines_are_wider(detect):
    found = safe_mask(detect(road((-1.0, 1.0)) | {"ego": road((-1.0, 0.8))["ego"]}))
    assert np.flatnonzero(found[-1]).max() == pytest.approx(WIDTH / 2 + 0.8 * 0.6 * HEIGHT, abs=4)


def test_a_lane_does_not_grow_by_its_neighbour_even_if_the_network_says_so(detect):
    assert len(detect(road((-0.4, 0.4, 1.2)), 0.0).safe_area)
    results = [detect(road((-0.4, 1.2)), number / 2) for number in range(1, 12)]
    assert [result.has_ego_lane for result in results] == [False] * 9 + [True] * 2


def test_nor_does_it_grow_to_the_pictures_border(detect):
    detect(road((-0.4, 0.4)), 0.0)
    wide = road((-0.4,)) | {"ego": road((-0.4, 9.0))["ego"]}
    assert not any(len(detect(wide, number / 10).safe_area) for number in range(1, 10))


def test_a_new_line_counts_at_once_if_the_ego_map_ends_there(detect):
    detect(road((-0.4,)), 0.0)
    assert [lane.position for lane in detect(road((-0.4, 0.4, 1.2)), 0.03).lanes] == [-1, 1]


def test_the_ego_map_tells_the_sides_where_both_lines_lean_one_way(detect):
    sides = [np.array([[x, HEIGHT - 1.0], [x + 120, 0]]) for x in (40, 170)]
    label = Label(np.full((HEIGHT, WIDTH), IGNORE, np.uint8), sides, np.zeros(0), way=lane_mask(*sides, WARPS.size))
    assert positions(sides, WARPS.size) == [-2, -1]
    assert [lane.position for lane in detect(targets(label, np.ones((HEIGHT, WIDTH), bool))).lanes] == [-1, 1]


def test_nothing_is_safe_beyond_a_gap_in_the_ego_map_or_on_a_bonnet(detect):
    maps = road()
    maps["ego"][48:52] = maps["ego"][58:] = 0
    assert detect(maps).safe_area[:, 1].max() / STRIDE == pytest.approx(57, abs=1.1)
    assert reach(detect(maps)) > 51


def test_the_area_does_not_float_beyond_a_stretch_that_is_half_lane(detect):
    maps = road(ROAD[:2])
    maps["ego"][50:, : WIDTH // 2 // STRIDE] = 0
    assert not len(detect(maps).safe_area)


def test_lines_that_traffic_hides_give_no_metres(detect):
    maps = road()
    maps["blocked"][-2:] = 1
    assert detect(maps).has_ego_lane
    maps["blocked"][:, WIDTH // 2 // STRIDE :] = 1
    assert not detect(maps).has_ego_lane


def test_the_area_keeps_off_tape_that_the_network_is_unsure_of(detect):
    maps = road((-0.8, 0.8))
    maps["ego"] = np.maximum(0.6 * maps["ego"], road((-0.75, 0.75))["ego"])
    assert np.count_nonzero(safe_mask(detect(maps))[-1]) < 2 * 0.77 * 0.6 * HEIGHT


def test_broad_tape_bounds_the_lane_that_begins_at_its_inner_border(detect):
    maps = road((-1.0, 1.0))
    maps["ego"] = road((-0.72, 1.0))["ego"]
    assert [lane.position for lane in detect(maps).lanes] == [-1, 1]


def test_a_short_stroke_within_the_lane_is_no_line(detect):
    lines = [
        np.array([[42.0, 255], [177, 115]]),
        np.array([[182.0, 215], [187, 165]]),
        np.array([[342.0, 255], [207, 115]]),
    ]
    way = lane_mask(lines[0], lines[2], WARPS.size)
    label = Label(np.full_like(way, IGNORE), lines, np.zeros(0), way=way)
    assert [lane.position for lane in detect(targets(label, np.ones(way.shape, bool))).lanes] == [-1, 1]


@pytest.mark.parametrize(
    ("lines", "is_safe"),
    [((-0.6, 1.8, 3.0), False), ((-1.1, 3.3), False), ((-1.2, 1.2, 2.2), True), ((-0.2, 3.0, 6.0), True)],
    ids=["twice its neighbour", "too wide for its camera", "beside a cycle lane", "changing lanes"],
)
def test_a_lane_that_may_be_two_is_halved_even_if_the_network_takes_it_for_one(lines, is_safe, detect):
    result = detect(road(lines))
    assert result.has_ego_lane == is_safe
    reached = (np.flatnonzero(safe_mask(result)[int(0.55 * HEIGHT)]).max() - WIDTH / 2) / (0.15 * HEIGHT)
    assert reached == pytest.approx(lines[1] if is_safe else np.mean(lines[:2]), abs=0.3)


@pytest.mark.parametrize(("confidence", "is_halved"), [(0.65, True), (0.9, False)])
def test_a_far_side_that_is_only_guessed_halves_a_lopsided_lane(confidence, is_halved):
    left, right = np.linspace((40, 63), (52, 30), 20), np.linspace((90, 63), (56, 30), 20)
    sides = Sides(Lane(left, -1, 0.95, kind="marking"), Lane(right, 1, confidence, kind="marking"))
    assert (one_lane_of(sides, {-1: -0.5, 1: 1.6}, np.ones((64, 96), np.float32)) is not sides) == is_halved


@pytest.mark.parametrize(("confidence", "near", "lines"), [(0.7, 0.5, 0), (0.9, 0.5, 2), (0.7, 1.1, 2)])
def test_close_beside_the_only_sure_line_there_may_be_no_lane(confidence, near, lines):
    left, right = np.linspace((40, 63), (52, 30), 20), np.linspace((90, 63), (56, 30), 20)
    sides = Sides(Lane(left, -1, 0.95, kind="marking"), Lane(right, 1, confidence, kind="marking"))
    assert len(one_lane_of(sides, {-1: -near, 1: 2.1}, np.full((64, 96), 0.92, np.float32)).lines) == lines


@pytest.mark.parametrize(("distance", "lines"), [(0.1, 0), (0.6, 1)])
def test_astride_the_only_line_neither_side_is_offered(distance, lines):
    sides = Sides(Lane(np.linspace((40, 63), (52, 30), 20), -1, 0.95, kind="marking"), None)
    assert len(one_lane_of(sides, {-1: -distance}, np.ones((64, 96), np.float32)).lines) == lines


@pytest.mark.parametrize(("far", "lines"), [(2.5, 0), (3.2, 2)])
def test_astride_a_line_that_has_gone_neither_half_is_offered(far, lines):
    left, right = np.linspace((10, 63), (46, 30), 20), np.linspace((90, 63), (50, 30), 20)
    sides = Sides(Lane(left, -1, 0.95, kind="marking"), Lane(right, 1, 0.95, kind="marking"))
    assert len(one_lane_of(sides, {-1: -2.4, 1: far}, np.full((64, 96), 0.5, np.float32)).lines) == lines


@pytest.mark.parametrize(("kind", "count"), [("edge", 2), ("marking", 3)])
def test_the_rim_of_a_bonnet_is_no_line(kind, count):
    left, right = np.linspace((0, 55), (46, 28), 20), np.linspace((80, 63), (52, 28), 20)
    lines = [Lane(left, 0, 0.9, kind="edge"), Lane(right, 0, 0.9, kind="marking")]
    lines.append(Lane(np.linspace((6, 58), (22, 57), 20), 0, 0.9, kind=kind))
    ego = lane_mask(left, right, (96, 64)).astype(np.float32)
    ego[58:] = 0
    number_lines(lines, ego, lambda line: True)
    assert len(lines) == count


def test_a_lane_that_is_twice_its_neighbour_and_very_wide_is_halved_wherever_the_vehicle_is(detect):
    assert not detect(road((-1.8, 2.4, 4.5))).has_ego_lane
    assert detect(road((-1.4, 1.9, 3.5))).has_ego_lane


def test_a_lopsided_lane_is_doubted_where_the_network_is_unsure_of_its_far_half(detect):
    maps = road((-0.5, 1.6))
    maps["ego"] = np.maximum(0.7 * maps["ego"], road((-0.5, 0.5))["ego"])
    assert not detect(maps).has_ego_lane


def test_a_line_is_out_of_the_picture_only_where_the_lane_reaches_the_border(detect):
    wide = road((-0.5,))
    wide["ego"] = lane_mask(np.array([[28.5, 63.5], [46.0, 28]]), None, (WIDTH // STRIDE, HEIGHT // STRIDE)) * 1.0
    assert len(detect(wide).safe_area)
    assert not len(detect(wide | {"ego": road((-0.5, 1.3))["ego"]}).safe_area)


def test_a_lane_as_wide_as_its_neighbour_needs_less_of_the_ego_map(detect):
    part = road((-0.3, 1.0))["ego"]
    part[:42] = road()["ego"][:42]
    assert len(detect(road() | {"ego": part}).safe_area)
    assert not len(detect(road(ROAD[:2]) | {"ego": part}).safe_area)


def test_a_faint_outer_line_counts_only_if_it_comes_from_the_pictures_border(detect):
    for nearest, count in (HEIGHT - 1, 3), (0.55 * HEIGHT, 2):
        outer, maps = road((3.0,), nearest), road(ROAD[:2])
        maps["vectors"] = np.where(outer["line"] > maps["line"], outer["vectors"], maps["vectors"])
        assert len(detect(maps | {"line": np.maximum(maps["line"], 0.65 * outer["line"])}).lanes) == count


def test_the_shoulder_beyond_a_worn_line_is_not_safe(detect):
    maps = road((-0.5, 1.6))
    assert detect(maps).has_ego_lane
    maps["edge"][:, WIDTH // 2 // STRIDE :] = 1
    assert not detect(maps).has_ego_lane


def test_a_lane_that_was_accepted_stays_so_while_the_vehicle_drifts_across_it(detect):
    drift = np.linspace(0, 0.7, 20)
    assert all(detect(road(np.add((-1.2, 1.2, 2.2), shift)), shift).has_ego_lane for shift in drift)
    assert not detect(road(np.add((-1.2, 1.2, 2.2), drift[-1]))).has_ego_lane


def test_a_hedge_along_a_trail_is_left_out_and_does_not_end_it(detect):
    maps = road((-1.0, 1.0))
    maps["blocked"] = 1 - road((-1.0, 0.8))["ego"] > 0.9
    maps["blocked"][:, : WIDTH // 2 // STRIDE] = 0
    assert not len(detect(maps).safe_area)
    found = safe_mask(detect(maps | {"edge": maps["edge"] + 1}))
    assert found[int(0.65 * HEIGHT)].any()
    assert not found[2::STRIDE, 2::STRIDE][maps["blocked"]].any()


def test_any_maps_give_a_simple_polygon_or_none(detect):
    rng, polygons = np.random.default_rng(0), 0
    for _ in range(60):
        maps = road(np.sort(rng.uniform(-2.5, 2.5, 3)))
        maps["ego"] = np.clip(maps["ego"] + 0.25 * noise(rng, (WIDTH // STRIDE, HEIGHT // STRIDE), 4, 2), 0, 1)
        if len(polygon := detect(maps).safe_area):
            polygons += 1
            assert is_simple(polygon.round(2))
    assert polygons > 20
