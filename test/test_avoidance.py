"""Obstacles, time to contact and the heading, on rendered worlds with exact maps. So they hold for any weights."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from perception_nodes import EdgeDetector, PerceptionError
from perception_nodes.core.arrays import GROUND, OBSTACLE, SKY
from perception_nodes.core.camera import Lens
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.synthetic.assets import Assets, grain
from perception_nodes.edges.data.flight import RADIUS_METRES
from perception_nodes.edges.data.solids import Post, Wall
from perception_nodes.edges.data.views import Camera, view
from perception_nodes.edges.data.world import GOAL, START, course
from perception_nodes.edges.model.targets import targets
from perception_nodes.edges.motion import local_contrast
from perception_nodes.edges.nearness import SKY_LOG_NEARNESS

from exact import with_exact_maps

SIZE = 480, 320
CAMERA = Camera(START, size=SIZE)
LENS = Lens(CAMERA.matrix)
BARK = grain(np.random.default_rng(0), np.array([60, 80, 110]), 0.4, 3)
PAINT = np.full((64, 64, 3), 30, np.uint8)
FIELD = replace(course(0, Assets()), things=[])


def pole(x, y, radius=0.2):
    return Post(0, 6, BARK, 0.02, np.array([x, y]), radius)


def wall(x, left, right, skin=BARK, bottom=0, top=5):
    return Wall(bottom, top, skin, 0.03, np.array([x, left]), np.array([x, right]))


def maps_of(seen):
    label = seen.label()
    space = np.float32([label.space[::2, ::2] == kind for kind in (OBSTACLE, SKY, GROUND)])
    taught = targets(label, np.ones(label.space.shape, bool))
    scene = {name: np.float32(taught[name][None]) for name in ("nearness", "front")}
    return {"strength": np.float32(label.share[None] / 255), "space": space, **scene}


def broadened(maps):
    """A network's ridges are wider than a label's."""
    return cv2.dilate(maps["strength"][0], np.ones((3, 3)))[None]


@pytest.fixture
def look():
    """Gives the result for some things in a field, and the exact view of them."""
    detect = with_exact_maps(EdgeDetector())

    def look(things, camera=CAMERA, stamp=None, roll=0.0, change=lambda maps: maps, measured=False, **more):
        seen = view(replace(FIELD, things=things), camera)
        turn = cv2.getRotationMatrix2D(tuple(camera.matrix[:2, 2]), roll, 1)
        kinds = cv2.INTER_LINEAR, cv2.INTER_NEAREST, cv2.INTER_NEAREST
        if roll:
            seen = type(seen)(
                *(
                    cv2.warpAffine(each, turn, SIZE, None, kind, cv2.BORDER_REPLICATE)
                    for each, kind in zip(seen, kinds, strict=True)
                )
            )
        more = {"lens": LENS, "depth": seen.depth if measured else None} | more
        return detect(change(maps_of(seen)), stamp, seen.image, **more), seen

    return look


def best_iou(result, truth):
    masks = [polygon_mask(each.outline, SIZE) for each in result.obstacles]
    return max((mask & truth).sum() / (mask | truth).sum() for mask in masks)


def ray_of(result):
    ray = LENS.directions(np.array([result.heading]))[0] @ CAMERA.axes
    return ray / np.linalg.norm(ray)


def test_a_view_has_the_depth_that_the_world_has():
    for seed in range(10):
        world = course(seed, Assets())
        assert world.clearance(START, GOAL) < RADIUS_METRES
        camera = Camera(np.add(START, (5, 1, 0.5)), yaw=0.1 * seed - 0.4)
        seen = view(world, camera)
        y, x = np.random.default_rng(seed).permutation(np.argwhere((seen.ids >= 0) & (seen.depth < 30)))[:20].T
        points = (
            camera.position
            + Lens(camera.matrix).directions(np.column_stack([x, y])) * seen.depth[y, x, None] @ camera.axes
        )
        for point, index in zip(points, seen.ids[y, x], strict=True):
            assert world.things[index].distance(point[None]) < 0.2


def test_a_pole_before_a_wall_and_another_beside_it_are_each_one_obstacle(look):
    result, seen = look([pole(5, 0.5), pole(7, -3, 0.4), wall(12, 6, -1)])
    assert min(best_iou(result, seen.ids == index) for index in (0, 1)) > 0.75


@pytest.mark.parametrize("behind", [0.0, 0.2])
def test_a_plain_strip_that_the_network_missed_is_a_pole_unless_it_lies_behind(behind, look):
    def missed(maps):
        flat = maps["nearness"][..., :1] - behind * maps["front"]
        return maps | {"nearness": flat, "front": 0 * flat}

    result, seen = look([pole(5, 0.5, 0.3), wall(6, 20, -20, top=20)], change=missed)
    assert (best_iou(result, seen.ids == 0) > 0.6) == (not behind)


def test_a_wire_and_an_aircraft_are_obstacles(look):
    result, seen = look([wall(6, 3, -1, PAINT, 3.5, 3.56), wall(40, -10, -11, PAINT, 12, 12.6)])
    assert len(result.obstacles) == 2
    assert min(best_iou(result, seen.ids == index) for index in (0, 1)) > 0.3


def test_a_wire_before_a_wall_and_the_ground_is_one_obstacle(look):
    high, behind = replace(CAMERA, position=np.array([0, 0, 4.0])), wall(14, 3, -2)

    def only_its_edges(maps):
        return maps_of(view(replace(FIELD, things=[behind]), high)) | {"strength": broadened(maps)}

    result, seen = look([wall(4, 3, -3, PAINT, 3.5, 3.55), behind], high, change=only_its_edges)
    assert len(result.obstacles) == 2
    assert best_iou(result, seen.ids == 0) > 0.25
    assert best_iou(result, seen.ids == 1) > 0.75


@pytest.mark.parametrize("roll", [0, 30])
def test_ground_texture_is_no_obstacle_though_the_space_map_says_so(roll, look):
    def with_patches(maps):
        maps["space"][:, 125:140, 60:90] = maps["space"][:, 130:133, 150:153] = np.float32([1, 0, 0])[:, None, None]
        return maps

    assert not look([], roll=roll, change=with_patches)[0].obstacles


def test_an_outline_follows_the_edges_where_nearness_spills_over(look):
    def spilt(maps):
        maps["space"][0] = cv2.dilate(maps["space"][0], np.ones((1, 3), np.uint8))
        maps["space"][1:] *= 1 - maps["space"][0]
        return maps | {"nearness": cv2.dilate(maps["nearness"][0], np.ones((1, 3), np.uint8))[None]}

    result, seen = look([pole(5, 0.5), wall(14, 20, -20, top=20)], change=spilt)
    assert best_iou(result, seen.ids == 0) > 0.85


def fly_at(look, things, speed, frames=8, rate=10, turn=0.0, roll=0.0, **more):
    cameras = [
        replace(CAMERA, position=np.add(START, (speed * n / rate, 0, 0)), yaw=turn * n / rate) for n in range(frames)
    ]
    return [look(things, camera, n / rate, roll * n / rate, **more)[0] for n, camera in enumerate(cameras)]


@pytest.mark.parametrize(("skin", "rate", "lens"), [(BARK, 7, LENS), (PAINT, 7, None), (BARK, 30, None)])
def test_time_to_contact_and_ids_on_the_way_to_a_panel(skin, rate, lens, look):
    results = fly_at(look, [wall(8, 1.5, -1.5, skin, top=3.5), pole(14, 5)], 2.0, 9, rate, lens=lens)
    assert results[0].time_to_contact is None
    assert {tuple(each.id for each in result.obstacles) for result in results} == {(1, 2)}
    flown = 8 / rate
    assert results[-1].time_to_contact == pytest.approx(4 - flown, rel=0.15)
    assert [each.time_to_contact for each in results[-1].obstacles] == pytest.approx([4 - flown, 7 - flown], rel=0.25)
    assert look([pole(14, 5)], stamp=100.0)[0].obstacles[0].id == 1


def test_what_ends_just_below_the_axis_is_on_the_flight_path(look):
    results = fly_at(look, [wall(6, 1, -1, top=1.8), wall(30, 30, -30, top=20)], 2.0)
    assert results[-1].time_to_contact == pytest.approx(3 - 0.7, rel=0.2)


def test_local_contrast_ignores_the_exposure_and_its_slope_across_the_picture():
    grey = cv2.cvtColor(BARK, cv2.COLOR_BGR2GRAY)
    dimmed = np.uint8(grey * np.linspace(0.5, 1.2, grey.shape[1]))
    assert cv2.absdiff(local_contrast(grey), local_contrast(dimmed)).mean() < 0.15 * local_contrast(grey).std()


@pytest.mark.parametrize("lens", [LENS, None])
@pytest.mark.parametrize("motion", [{"speed": -2}, {"speed": 0, "turn": 0.7}, {"speed": 0, "roll": 40}])
def test_backing_turning_and_rolling_are_not_closing(motion, lens, look):
    for result in fly_at(look, [wall(6, 2, -1.5), pole(5, -3), pole(5, 4)], frames=5, lens=lens, **motion):
        assert {result.time_to_contact, *(each.time_to_contact for each in result.obstacles)} == {None}


def test_a_thing_that_keeps_its_distance_is_not_closing(look):
    for n in range(6):
        camera = replace(CAMERA, position=np.add(START, (0.3 * n, 0, 0)))
        result, _ = look([wall(6 + 0.3 * n, 1.5, -1.5, top=3.5)], camera, n / 10)
    assert result.time_to_contact is result.obstacles[0].time_to_contact is None


def test_open_sky_ahead_has_no_time_to_contact(look):
    for n in range(4):
        result, _ = look([pole(8, 3)], replace(CAMERA, position=np.add(START, (0.3 * n, 0, 0)), horizon=0.7), n / 10)
    assert result.time_to_contact is None
    assert result.obstacles[0].time_to_contact


@pytest.mark.parametrize("goal", [(0, -0.2, 1), (0.5, -0.3, 1)])
def test_with_nothing_in_the_way_the_heading_is_the_goal(goal, look):
    assert ray_of(look([], goal=goal)[0]) @ (goal @ CAMERA.axes) / np.linalg.norm(goal) > np.cos(0.02)


def test_over_open_ground_the_heading_is_straight_ahead_and_just_above_the_horizon(look):
    _, left, up = ray_of(look([])[0])
    assert abs(left) < 0.02
    assert 0 < up < 0.12


def test_the_heading_leaves_a_wire_that_the_network_takes_for_far_a_wide_berth(look):
    def far(maps):
        maps["nearness"][:, :41] = SKY_LOG_NEARNESS
        return maps

    things = [wall(4, 9, -9, PAINT, 2.2, 2.25)]
    way = START + 6 * ray_of(look(things, change=far, goal=(0, -0.05, 1))[0])
    assert replace(FIELD, things=things).clearance(START, way) > RADIUS_METRES


def test_the_heading_also_shuns_a_wire_that_shows_only_against_the_ground(look):
    high, things = replace(CAMERA, position=np.array([0, 0, 4.0])), [wall(4, 9, -9, PAINT, 3.5, 3.55)]

    def only_its_edges(maps):
        return maps_of(view(FIELD, high)) | {"strength": broadened(maps)}

    way = high.position + 6 * ray_of(look(things, high, change=only_its_edges, goal=(0, 0.12, 1))[0])
    assert replace(FIELD, things=things).clearance(high.position, way) > RADIUS_METRES


def test_a_goal_far_below_is_approached_on_its_own_bearing(look):
    high = replace(CAMERA, position=np.array([0, 0, 9.0]))
    ahead, left, _ = ray_of(look([], high, goal=(0.4, 6, 1), measured=True)[0])
    assert np.arctan2(-left, ahead) == pytest.approx(np.arctan(0.4), abs=0.06)


def test_a_goal_behind_gives_a_heading_on_its_side(look):
    assert look([], goal=(-1, 0, -1))[0].heading[0] < 0.1 * SIZE[0]


@pytest.mark.parametrize("goal", [(0, 0, 0), (1, 2), (np.nan, 0, 1), "ahead"])
def test_a_goal_that_is_no_direction_is_refused(goal, look):
    with pytest.raises(PerceptionError, match="goal"):
        look([], goal=goal)


@pytest.mark.parametrize("measured", [False, True])
def test_the_heading_takes_the_wide_gap_and_not_the_narrow_one(measured, look):
    things = [wall(4, 9, 2.8, top=9), wall(4, 0.8, 0.15, top=9), wall(4, -0.15, -9, top=9)]
    way = START + 6 * ray_of(look(things, measured=measured)[0])
    assert replace(FIELD, things=things).clearance(START, way) > RADIUS_METRES


@pytest.mark.parametrize("measured", [False, True])
def test_before_a_wall_there_is_no_heading(measured, look):
    result, _ = look([wall(2, 9, -9, top=9), wall(1.99, 1, 0.5, PAINT)], measured=measured)
    assert result.to_json()["heading"] is None
    assert result.obstacles


def test_depth_overrules_what_the_picture_says(look):
    depth = np.full(SIZE[::-1], 2, np.float32)
    assert look([], depth=depth)[0].heading is None
    depth[:, 320:460] = 9
    assert 360 < look([], depth=depth)[0].heading[0] < 420


def test_the_heading_stays_on_its_side_of_a_pole(look):
    sides = {look([pole(5, 0.08 * (-1) ** n)], stamp=n / 30)[0].heading[0] > SIZE[0] / 2 for n in range(6)}
    assert len(sides) == 1
    assert len({look([pole(5, 0.08 * (-1) ** n)])[0].heading[0] > SIZE[0] / 2 for n in range(2)}) == 2


def test_no_heading_points_at_unseen_pixels():
    detect, rng, seen = with_exact_maps(EdgeDetector()), np.random.default_rng(0), view(FIELD, CAMERA)
    maps, found = maps_of(seen), 0
    for _ in range(100):
        covered = np.zeros(SIZE[::-1], np.float32)
        cv2.circle(covered, tuple(rng.integers((200, 120), (280, 180)).tolist()), int(rng.integers(40, 250)), 1, -1)
        if heading := detect(maps, None, seen.image, covered=covered).heading:
            found += 1
            assert not covered[round(heading[1]), round(heading[0])]
    assert found > 50


def test_a_model_without_nearness_gives_nothing_that_follows_from_it(look):
    result, seen = look([pole(5, 1)], change=lambda maps: {name: maps[name] for name in ("strength", "space")})
    record = result.to_json()
    assert not record.keys() & {"heading", "time_to_contact"}
    assert [list(each) for each in record["obstacles"]] == [["outline"]]
    assert "nearness" not in result.maps
    assert result.overlay(seen.image).shape == seen.image.shape


def test_nearness_is_a_map_in_which_higher_is_nearer(look):
    result, seen = look([pole(4, 1), pole(12, -2, 0.6)])
    nearness = result.map("nearness")
    assert (nearness.shape, nearness.dtype) == (SIZE[::-1], np.uint8)
    assert np.median(nearness[seen.ids == 0]) > np.median(nearness[seen.ids == 1]) > np.median(nearness[:50])
