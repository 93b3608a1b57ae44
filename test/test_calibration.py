"""The mounting from TF, and calibrations that cannot be right. The absurd ones come in every size of vehicle."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from mounts import chain, link
from test_metres import LENS, arc, seen

from perception_nodes.core.calibration import Calibration
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.errors import CalibrationError
from perception_nodes.core.mounting import MountingSettings
from perception_nodes.core.plausibility import MountingCheck
from perception_nodes.core.polylines import between
from perception_nodes.core.transforms import TransformTree
from perception_nodes.edges.result import EdgeResult
from perception_nodes.edges.scan import scan
from perception_nodes.io.calibration import Intrinsics
from perception_nodes.lanes import metres as lanes
from perception_nodes.lanes.result import Lane, LaneResult
from perception_nodes.rail import metres as rail
from perception_nodes.rail.result import RailResult

SEEDS = range(100)
SIZES = (320, 240), (640, 360), (640, 480), (1280, 720), (1920, 1080), (1242, 375)


def view_of(links, frame="camera", **settings):
    calibration = Calibration(Intrinsics.of_view(60, (640, 480)))
    calibration.transforms.add(links)
    return calibration.view(frame, (640, 480), False, MountingSettings(**settings))


def test_the_mounting_comes_from_tf_and_what_is_set_wins():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        numbers = rng.uniform((0.05, -0.2, -0.3, -3, -3, -1), (4, 1, 0.3, 3, 3, 1)).tolist()
        true, quarters = Mounting("floor", *numbers), seed % 4
        links = chain(replace(true, camera_roll=true.camera_roll + quarters * np.pi / 2))
        links.append(link("odom", "floor", rng.normal(size=3), rng.normal(size=3)))
        view = view_of(links[::-1], "/camera", ground_frame="floor")
        assert (view.turn.quarters, view.missing) == (quarters, "")
        assert asdict(view.mounting) == pytest.approx(asdict(true), nan_ok=True)
        view = view_of(links, ground_frame="floor", camera_height=9.0, camera_x=0.0)
        assert asdict(view.mounting) == pytest.approx(
            asdict(replace(true, camera_height=9.0, camera_x=0.0)), nan_ok=True
        )
        # Here the driver names its body frame, and the ground frame hangs below the robot's.
        links = [link("base_link", "floor", (0, 0, -0.1)), chain(true)[1]]
        assert asdict(view_of(links, "camera_link", ground_frame="floor").mounting) == pytest.approx(
            asdict(true), nan_ok=True
        )


def test_a_camera_that_looks_straight_down():
    true = Mounting(camera_height=2.0, camera_pitch=np.pi / 2, camera_yaw=0.7)
    assert asdict(view_of(chain(true)).mounting) == pytest.approx(asdict(true), abs=1e-6, nan_ok=True)


def test_what_is_missing_or_wrong_in_tf_is_named():
    links = chain(Mounting(camera_height=1.0, camera_pitch=0.1))
    view = view_of(links[1:], camera_pitch=0.1)
    assert (view.lens, view.absurd) == (None, False)
    assert view.missing == "no TF from 'base_footprint' to the image's frame 'camera', and no setting for camera_height"
    view = view_of(links, ground_frame="camera_link")
    assert (view.lens, view.absurd) == (None, True)
    assert "does ground_frame lie on the ground?" in view.missing
    links[0].transform.rotation.w = 0.0
    assert "no TF" in view_of(links).missing
    assert "no TF" in view_of([link("a", "camera"), link("camera", "a")]).missing


def test_a_moving_transform_expires():
    (tree := TransformTree()).add([link("a", "b", (1, 2, 3))], until=5.0)
    assert tree.pose("a", "b", now=4.0)[:3, 3] == pytest.approx([-1, -2, -3])
    assert tree.pose("a", "b", now=6.0) is None


def pinhole(rng, size):
    """A sound calibration, whose centre is as far off as those of real cameras."""
    matrix = np.reshape(Intrinsics.of_view(rng.uniform(10, 140), size).k, (3, 3))
    matrix[:2, 2] += rng.uniform(-0.06, 0.06, 2) * size
    return matrix


@pytest.mark.parametrize("fault", ["another size", "outside"])
def test_a_matrix_that_cannot_be_the_pictures_gives_no_metres_anywhere(fault):
    mounting = Mounting(camera_height=1.0, camera_pitch=0.1)
    for seed in SEEDS:
        rng, size = np.random.default_rng(seed), SIZES[seed % len(SIZES)]
        matrix = pinhole(rng, size)
        Lens(matrix).check(size)
        if fault == "outside":
            axis = seed // len(SIZES) % 2
            matrix[axis, 2] = size[axis] * (0.5 + rng.choice([-1, 1]) * rng.uniform(0.51, 3))
        else:
            matrix[:2] *= rng.choice([1 / 3, 1 / 2, 2 / 3, 1.5, 2, 3])
        info = Intrinsics.of({"width": size[0], "height": size[1], "k": matrix})
        view = Calibration(info).view("camera", size, False, MountingSettings(**asdict(mounting)))
        assert (view.lens, view.absurd, fault in view.missing) == (None, True, True)
        for module, kind in (lanes, LaneResult), (rail, RailResult):
            with pytest.raises(CalibrationError, match=fault):
                module.measure(kind(*size, "ok"), Lens(matrix), mounting)
        with pytest.raises(CalibrationError, match=fault):
            scan(EdgeResult(*size, "ok"), Lens(matrix))


def way(rng, height, width):
    """A true mounting, and a lane and a track of that width as it sees them, clear for 12 heights."""
    true = Mounting(camera_height=height, camera_pitch=rng.uniform(0.05, 0.3), max_range=max(1.0, 100 * height))
    curvature, offset = rng.uniform(-1, 1, 2) * (0.003 / height, 0.2 * width)
    lines, clear = (
        [seen(arc(side * width / 2 + offset, curvature, np.geomspace(2.5, end, 40) * height), true) for side in (1, -1)]
        for end in (25, 12)
    )
    sides = [Lane(line, side, 1.0) for line, side in zip(lines, (-1, 1), strict=True)]
    track = RailResult(1280, 720, "ok", safe_area=between(*clear), left_rail=lines[0], right_rail=lines[1])
    return true, LaneResult(1280, 720, "ok", lanes=sides, has_ego_lane=True), track


def test_a_pitch_beyond_its_correction_gives_no_metres_and_is_named():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        height = float(np.exp(rng.uniform(np.log(0.1), np.log(3))))
        width = min(5.0, height * rng.uniform(1.8, 3))
        true, lane, track = way(rng, height, width)
        settings = rail.TrackSettings(gauge=width - rail.RAIL_HEAD_METRES)
        sign, far_off = rng.choice([-1, 1]), 0.09 if seed % 2 else rng.uniform(0.08, 0.4)
        for measure, found, more in (lanes.measure, lane, ()), (rail.measure, track, (settings,)):
            check = MountingCheck()
            wrong = replace(true, camera_pitch=true.camera_pitch + sign * far_off)
            assert measure(found, LENS, wrong, *more, check=check) is None
            assert check.fault.startswith("camera_pitch is")
            near = measure(found, LENS, replace(true, camera_pitch=true.camera_pitch + sign * 0.055), *more)
            assert near.mounting.camera_pitch == pytest.approx(true.camera_pitch, abs=0.003)


def test_a_wrong_pitch_is_remembered_in_frames_that_cannot_tell():
    true, lane, _ = way(np.random.default_rng(0), 1.5, 3.5)
    short = replace(lane, lanes=[replace(line, points=line.points[:4]) for line in lane.lanes])
    meter, wrong = lanes.LaneMeter(), replace(true, camera_pitch=-true.camera_pitch)
    assert meter(short, LENS, true)
    assert (meter(lane, LENS, wrong), meter(short, LENS, wrong)) == (None, None)
    assert "sign" in meter.check.fault
    assert [bool(meter(lane, LENS, true)) for _ in range(3)][-1]


@pytest.mark.parametrize("points", [40, 4])
def test_a_rail_height_in_feet_gives_no_metres_and_a_lesser_conflict_the_shorter_distance(points):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        gauge = float(rng.choice([0.127, 0.6, 1.0, 1.435, 1.676]))
        true, _, track = way(rng, gauge * rng.uniform(1, 2.5), gauge + rail.RAIL_HEAD_METRES)
        # Four points are too few to tell the pitch, and must still tell the scale.
        track = replace(track, left_rail=track.left_rail[:points], right_rail=track.right_rail[:points])
        check, settings = MountingCheck(), rail.TrackSettings(gauge=gauge)
        assert (
            rail.measure(track, LENS, replace(true, camera_height=true.camera_height / 0.3048), settings, check) is None
        )
        assert check.fault.endswith("is the height in feet?")
        factor = rng.uniform(1.25, 2.3) ** rng.choice([-1, 1])
        found = rail.measure(track, LENS, replace(true, camera_height=true.camera_height * factor), settings, check)
        assert found.safe_distance == pytest.approx(12 * true.camera_height * min(factor, 1), rel=0.04)
        assert "shorter" in check.doubt
