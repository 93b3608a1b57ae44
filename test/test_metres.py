"""Lanes and track in metres: from exact lines, and from the detector on rendered drives."""

from dataclasses import replace

import numpy as np
import pytest

from perception_nodes import LaneDetector, PerceptionError
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.polylines import between
from perception_nodes.lanes import metres as lanes
from perception_nodes.lanes.result import Lane, LaneResult
from perception_nodes.rail import metres as rail
from perception_nodes.rail.result import RailResult, Switch

from drives import drive, lane_errors

LENS = Lens(np.array([[900.0, 0, 639.5], [0, 900, 359.5], [0, 0, 1]]))
MOUNTING = Mounting(camera_height=2.0, camera_pitch=0.1)


def arc(left, curvature, along, heading=0.0):
    """Ground points that lie `left` of a circle through the origin, for a vehicle turned by `heading`."""
    turned = np.exp(1j * curvature * np.asarray(along, float))
    points = ((turned - 1) / (1j * curvature) + 1j * left * turned) * np.exp(-1j * heading)
    return np.column_stack([points.real, points.imag])


def seen(points, mounting=MOUNTING):
    """The pixels of ground points."""
    spots = ((points - (mounting.camera_x, mounting.camera_y)) @ (1, 1j)) * np.exp(-1j * mounting.camera_yaw)
    tilted = (spots.real + 1j * mounting.camera_height) * np.exp(-1j * mounting.camera_pitch)
    pixels = (-spots.imag + 1j * tilted.imag) * np.exp(-1j * mounting.camera_roll) / tilted.real * 900
    return np.column_stack([pixels.real + 639.5, pixels.imag + 359.5])


def road(offset, heading, curvature, mounting=MOUNTING, along=None):
    along = np.geomspace(5, 60, 40) if along is None else along
    sides = [Lane(seen(arc(-side * 1.75 - offset, curvature, along, heading), mounting), side, 1.0) for side in (-1, 1)]
    return LaneResult(1280, 720, "ok", lanes=sides, has_ego_lane=True)


def track(curvature=1e-9, spacing=1.505, mounting=MOUNTING, toes=()):
    rails, clear = (
        [seen(arc(s * spacing / 2, curvature, np.geomspace(5, end, 50)), mounting) for s in (1, -1)] for end in (50, 30)
    )
    switches = [
        Switch(
            box=(0, 0, 1, 1), direction="left", confidence=1.0, toe=tuple(seen(arc(0, curvature, [toe]), mounting)[0])
        )
        for toe in toes
    ]
    return RailResult(
        1280, 720, "ok", safe_area=between(*clear), left_rail=rails[0], right_rail=rails[1], switches=switches
    )


def test_exact_lines_give_the_vehicles_place_whatever_the_mounting_and_the_braking():
    rng = np.random.default_rng(0)
    for _ in range(40):
        offset, heading, curvature, dive = rng.uniform(-1, 1, 4) * (1.2, 0.08, 0.004, 0.05)
        roll, yaw, x, y = rng.uniform(-1, 1, 4) * (0.1, 0.1, 1.5, 0.6)
        true = replace(MOUNTING, camera_roll=roll, camera_yaw=yaw, camera_x=x, camera_y=y)
        lane = lanes.measure(road(offset, heading, curvature, true), LENS, replace(true, camera_pitch=0.1 + dive))
        assert lane.mounting.camera_pitch == pytest.approx(0.1, abs=0.002)
        assert (lane.lateral_offset, lane.lane_width) == pytest.approx((offset, 3.5), abs=0.04)
        assert lane.heading == pytest.approx(heading, abs=0.004)
        assert lane.curvature == pytest.approx(curvature, abs=0.0003)
        assert lane.centre_line[0] == pytest.approx(arc(-offset, curvature, [5], heading)[0], abs=0.5)


def test_a_camera_that_looks_backwards():
    rear = replace(MOUNTING, camera_yaw=np.pi)
    lane = lanes.measure(road(0.4, 0.03, 0.002, rear, -np.geomspace(5, 60, 40)), LENS, rear)
    assert (lane.lateral_offset, lane.heading, 10 * lane.curvature) == pytest.approx((0.4, 0.03, 0.02), abs=0.01)


def test_the_pitch_correction_has_a_limit():
    for limit in 0.0, 0.01:
        lane = lanes.measure(road(0, 0, 1e-9), LENS, replace(MOUNTING, camera_pitch=0.13, max_pitch_change=limit))
        assert lane.mounting.camera_pitch == pytest.approx(0.13 - limit)


def test_metres_need_a_mounting_and_a_finding():
    for module, found, empty in (lanes, road(0, 0, 1e-9), LaneResult), (rail, track(), RailResult):
        assert module.measure(empty(1280, 720, "nothing_found"), LENS, MOUNTING) is None
        assert module.measure(found, LENS, replace(MOUNTING, max_range=2.0)) is None
        with pytest.raises(PerceptionError, match="camera_height"):
            module.measure(found, LENS, Mounting())


def test_any_lines_give_finite_metres_or_none():
    rng, measured = np.random.default_rng(0), 0
    for _ in range(300):
        left, right = (rng.uniform(0, (1280, 720), (rng.integers(2, 9), 2)).round(rng.choice([-2, 0])) for _ in "lr")
        left, right = (line[np.argsort(-line[:, 1])] for line in (left, right))
        found = LaneResult(1280, 720, "ok", lanes=[Lane(left, -1, 1.0), Lane(right, 1, 1.0)], has_ego_lane=True)
        if lane := lanes.measure(found, LENS, MOUNTING):
            measured += 1
            assert np.isfinite([lane.lateral_offset, lane.heading, lane.curvature, lane.lane_width]).all()
        found = RailResult(1280, 720, "ok", safe_area=between(left, right), left_rail=left, right_rail=right)
        if way := rail.measure(found, LENS, MOUNTING, rail.TrackSettings(clearance=1.0)):
            assert np.isfinite([way.visible_distance, way.safe_distance, *way.envelope.ravel()]).all()
    assert measured > 100


def test_the_lateral_offset_on_rendered_drives():
    run, errors = LaneDetector(), []
    for seed in range(20000, 20030):
        shots = drive(seed, 4)
        errors += list(lane_errors(shots, [run(each.image, n / 30) for n, each in enumerate(shots)], 0.02))
    assert len(errors) > 90
    offset, heading, _, width, pitch = np.mean(errors, axis=0)
    assert offset <= 0.10
    assert (heading < 0.02, width < 0.15, pitch < 0.008) == (True, True, True)


@pytest.mark.parametrize("curvature", [1e-9, 1 / 200, -1 / 100])
def test_distances_run_along_the_track_and_the_gauge_corrects_the_mounting(curvature):
    wrong = replace(MOUNTING, camera_height=2.2, camera_pitch=0.08)
    way = rail.measure(track(curvature, toes=(12, 41, 90)), LENS, replace(wrong, max_range=60.0))
    assert (way.mounting.camera_height, 10 * way.mounting.camera_pitch) == pytest.approx((2, 1), abs=0.02)
    assert (way.visible_distance, way.safe_distance) == pytest.approx((50, 30), rel=0.03)
    assert way.switch_distances == pytest.approx([12, 41, np.inf], rel=0.03)
    assert way.left_rail[0] == pytest.approx(arc(0.7525, curvature, [5])[0], abs=0.05)


def test_rail_reaches_farther_than_a_road_unless_a_range_is_set():
    assert rail.measure(track(toes=(150, 250)), LENS, MOUNTING).switch_distances == pytest.approx([150, np.inf], 0.03)
    lane = lanes.measure(road(0, 0, 1e-9, along=np.geomspace(5, 150, 40)), LENS, MOUNTING)
    assert lane.centre_line[-1, 0] == pytest.approx(60, abs=1)


def test_a_narrow_gauge_is_not_stretched_to_the_default():
    for settings in rail.TrackSettings(), rail.TrackSettings(gauge=1.0):
        assert rail.measure(track(spacing=1.07), LENS, MOUNTING, settings).safe_distance == pytest.approx(30, abs=0.1)


def test_the_clearance_widens_the_envelope_and_not_the_safe_area():
    plain, wide = (rail.measure(track(), LENS, MOUNTING, rail.TrackSettings(clearance=x)) for x in (0.0, 0.8))
    assert not len(plain.envelope)
    assert np.abs(wide.envelope[:, 1]) == pytest.approx(0.7525 + 0.8, abs=0.001)
    assert np.array_equal(wide.safe_area, plain.safe_area)
    assert np.abs(wide.safe_area[:, 1]) == pytest.approx(0.7525, abs=0.001)


def test_without_a_safe_area_the_safe_distance_is_zero():
    way = rail.measure(replace(track(), safe_area=np.zeros((0, 2))), LENS, MOUNTING)
    assert (way.safe_distance, round(way.visible_distance)) == (0, 50)
