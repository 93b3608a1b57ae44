"""Rendered worlds, and lines as curves: from exact maps to traces and metres."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from perception_nodes.core.arrays import OBSTACLE
from perception_nodes.core.labels import read_labels, write_labels
from perception_nodes.core.parallels import midway, nearest_place
from perception_nodes.core.polylines import densify, rescale
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.lanes.data.camera import Camera
from perception_nodes.lanes.data.course import Course
from perception_nodes.lanes.data.styles import make_world
from perception_nodes.lanes.data.synthetic import FIRST_TOUR_SEED
from perception_nodes.lanes.data.world import Obstacle
from perception_nodes.lanes.labels import EGO, Label
from perception_nodes.lanes.maps import LaneMaps, from_row_steps
from perception_nodes.lanes.metres import LaneMeter, measure
from perception_nodes.lanes.result import Lane, LaneResult
from perception_nodes.lanes.tracing import trace_lines
from perception_nodes.lanes.tracking import LaneTracker

from exact import lane_outputs
from helpers import scene

SIZE, GRID = (320, 256), (80, 64)
TOY = Camera(SIZE, 110, 0.15, 0.45)


def distances(points, line):
    segment, share = nearest_place(line, points)
    return np.linalg.norm(line[segment] + share.clip(0, 1)[:, None] * np.diff(line, axis=0)[segment] - points, axis=1)


def traced(*lines, edges=()):
    label = Label(np.full(SIZE[::-1], 255, np.uint8), [np.array(x, float) for x in lines], np.zeros(0), edges=[*edges])
    return trace_lines(LaneMaps.of(lane_outputs(label)), 0.55)


def test_a_closed_course_closes_and_finds_a_vehicle_on_it():
    course, rng = Course.loop(0.4, 1.0), np.random.default_rng(0)
    assert course.points[-1] == pytest.approx([0, 0], abs=1e-6)
    for along, left in rng.uniform((0, -0.15), (course.length, 0.15), (50, 2)):
        assert course.locate(course.pose(along + 3 * course.length, left)) == pytest.approx((along, left), abs=0.005)


@pytest.mark.parametrize("camera", [TOY, Camera(SIZE, 150, 0.2, 0.9, fisheye=True), Camera(SIZE, 70, 0.1, 0.0)])
def test_a_worlds_labels_lie_on_its_tape_and_its_calibration_leads_back_to_the_ground(camera):
    world = make_world(3, Course.loop(0.5, 1.5), 0.3, "track", (0, 0))
    pose = world.course.pose(0.5, 0.03, 0.1)
    image, label = world.render(pose, camera)
    assert len(label.lines) == 2
    for line, left in zip(label.lines, (-0.15, 0.15), strict=True):
        ground = camera.mounting.on_ground(camera.lens.rays(line)) @ (1, 1j) * np.exp(1j * pose.yaw) + complex(
            *pose[:2]
        )
        found = [world.course.locate(pose._replace(x=point.real, y=point.imag))[1] for point in ground]
        assert found == pytest.approx([left] * len(found), abs=0.003)
        x, y = line[2:12].round().astype(int).T
        assert np.abs(image[y, x].mean(axis=0) - np.median(image[label.way == EGO], axis=0)).max() > 40


def test_an_obstacle_stands_where_it_is_put():
    world = make_world(0, Course.of([(5, 0)]), 0.3, "track")
    world.obstacles.append(Obstacle(1.5, 0, 0.1, Assets().cutout(np.random.default_rng(0), "vehicles")))
    _, label = world.render(world.course.pose(1.0), TOY)
    foot = np.flatnonzero(label.space[:, 160] == OBSTACLE).max()
    assert foot == pytest.approx(TOY.project(np.array([0.5, 0.0]))[1], abs=1.5)


def test_curved_labels_survive_their_file(tmp_path):
    scenes = [scene("lanes", FIRST_TOUR_SEED + seed, (240, 180)) for seed in range(0, 60, 5)]
    assert any(label.edges for _, label in scenes)
    write_labels(tmp_path / "labels.jsonl", scenes)
    for frame, (_, label) in zip(read_labels(tmp_path / "labels.jsonl", Label), scenes, strict=True):
        read = frame.load()[1]
        assert np.array_equal(read.way, label.way)
        assert read.edges == label.edges
        for found, line in zip(read.lines, label.lines, strict=True):
            assert distances(line, found).max() < 0.02


ARCH = np.column_stack([170 - 120 * np.cos(np.linspace(0, 2.9, 40)), 255 - 150 * np.sin(np.linspace(0, 2.9, 40))])


@pytest.mark.parametrize(
    "line",
    [ARCH, [[0, 121], [319, 118]], [[300, 255], [170, 120], [319, 112]], [[20, 255], [120, 90], [319, 84]]],
    ids=["hairpin", "level", "inner corner", "outer corner"],
)
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_line_is_traced_whole_in_any_direction(line, mirrored):
    line = densify(np.abs(np.subtract(line, (319 * mirrored, 0))), 4)
    (lane,) = traced(line)
    points = rescale(lane.points, GRID, SIZE)
    assert distances(points, line).max() < 5
    assert distances(line, points).max() < 6
    assert np.median(distances(points, line)) < 0.6
    assert points[0, 1] > points[-1, 1]


def test_lines_that_meet_at_the_horizon_are_no_corner_and_keep_their_kinds():
    lanes = traced([[0, 190], [156, 100]], [[319, 190], [164, 100]], edges=[1])
    assert [lane.kind for lane in sorted(lanes, key=lambda lane: lane.points[0, 0])] == ["marking", "edge"]


def test_lines_that_the_network_joins_at_the_horizon_are_parted():
    lanes = traced([[20, 255], [150, 110], [156, 106], [164, 106], [170, 110], [300, 255]])
    assert sorted(round(lane.points[0, 0] / 10) for lane in lanes) == [0, 7]


def test_the_lines_of_a_road_end_on_one_row():
    lanes = traced([[20, 255], [153, 108]], [[300, 255], [171, 112]], [[319, 165], [190, 114]])
    assert np.ptp([lane.points[-1, 1] for lane in lanes]) == 0


def test_a_vague_edge_is_put_where_the_ego_lane_ends():
    sides = [np.array([[20.0, 255], [140, 110]]), np.array([[300.0, 255], [180, 110]])]
    maps = LaneMaps.of(lane_outputs(Label(np.full(SIZE[::-1], 255, np.uint8), sides, np.zeros(0))))
    vague = replace(maps, line=0.2 * maps.line, ego=cv2.blur(maps.ego, (5, 5)), vectors=0 * maps.vectors)
    assert not trace_lines(vague, 0.55)
    lanes = sorted(trace_lines(replace(vague, edge=maps.edge + 1), 0.55), key=lambda lane: lane.points[0, 0])
    for lane, side in zip(lanes, sides, strict=True):
        assert np.median(distances(rescale(lane.points, GRID, SIZE), side)) < 2


def test_the_row_steps_of_the_first_models_become_vectors():
    # The line passes two cells to the right, and goes one to the right with each row up.
    assert from_row_steps(np.array(2.0), np.array(1.0)) == pytest.approx([1, 1, 0, -1])


def test_a_hairpin_keeps_its_id_and_loses_its_jitter():
    rng, tracker, errors = np.random.default_rng(0), LaneTracker(GRID), []
    for frame in range(40):
        truth, jolt = ARCH / 4 + (0, 0.1 * frame), rng.normal(0, 0.25)
        (lane,) = tracker.lines([Lane(np.add(truth, (0, jolt)), 0, 1.0)], 1 / 30)
        assert lane.id == 1
        errors.append((lane.points[:, 1].min() - truth[:, 1].min(), jolt))
    tracked, raw = np.abs(errors[10:]).mean(axis=0)
    assert tracked < 0.85 * raw


def result_in(world, pose, camera, sides):
    """Exact lines, in the picture or not, for the sides that are asked for."""
    along = world.course.locate(pose)[0] + np.linspace(0.6, 2.2, 40) * world.lane_width
    lanes = []
    for side in sides:
        ground = (world.course.place(along, -side * world.lane_width / 2) @ (1, 1j) - complex(*pose[:2])) * np.exp(
            -1j * pose.yaw
        )
        lanes.append(Lane(camera.project(np.column_stack([ground.real, ground.imag])), side, 1.0))
    return LaneResult(*SIZE, "ok", lanes=lanes, has_ego_lane=True)


@pytest.mark.parametrize(("width", "radius", "camera"), [(0.3, 0.45, TOY), (3.5, -8, Camera(SIZE, 90, 1.5, 0.1))])
def test_metres_hold_in_a_hairpin_and_with_one_line_use_the_learned_width(width, radius, camera):
    world = make_world(0, Course.of([(5 * abs(radius), 1 / radius)]), width, lanes=(0, 0))
    pose, meter = world.course.pose(abs(radius), 0.1 * width, -0.08), LaneMeter()
    assert meter(result_in(world, pose, camera, [1]), camera.lens, camera.mounting) is None
    assert measure(result_in(world, pose, camera, [1]), camera.lens, camera.mounting) is None
    for sides in [-1, 1], [1], [-1]:
        lane = meter(result_in(world, pose, camera, sides), camera.lens, camera.mounting)
        assert (lane.lateral_offset, lane.lane_width) == pytest.approx((0.1 * width, width), abs=0.03 * width)
        assert (lane.heading, lane.curvature * radius) == pytest.approx((-0.08, 1), abs=0.06)
        on_course = lane.centre_line @ (1, 1j) * np.exp(1j * pose.yaw) + complex(*pose[:2])
        assert np.abs(on_course - 1j * radius) == pytest.approx(abs(radius), abs=0.04 * width)


def test_a_sudden_change_of_width_gives_no_metres_until_it_lasts():
    worlds = [make_world(0, Course.of([(9, 0)]), width, lanes=(0, 0)) for width in (0.3, 0.45)]
    narrow, wide = (result_in(world, world.course.pose(1), TOY, [-1, 1]) for world in worlds)
    meter = LaneMeter()
    measured = [meter(result, TOY.lens, TOY.mounting) is not None for result in [narrow] * 4 + [wide] * 6]
    assert measured == [True] * 4 + [False] * 4 + [True] * 2


@pytest.mark.parametrize("seed", range(10))
def test_the_centre_line_ignores_a_side_that_comes_back_down_the_next_lane(seed):
    rng, ahead = np.random.default_rng(seed), np.linspace(3, 60, 30)
    left, right, next_left = (np.column_stack([ahead, rng.normal(y, 0.03, 30)]) for y in (1.75, -1.75, 5.25))
    centre = midway(left[:-2], np.vstack([right, next_left[::-1]]))
    assert centre[-1, 0] > 45
    assert np.abs(centre[:, 1]).max() < 0.2
