"""The shipped detectors through the library, mostly on what must never be called safe."""

import cv2
import numpy as np
import pytest

from perception_nodes import EdgeDetector, LaneDetector, PerceptionError
from perception_nodes.core.arrays import OBSTACLE
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.synthetic.paint import noise
from perception_nodes.edges.data import augmentation

from helpers import detector, is_simple, scene


def test_blind_frames(task):
    image, rng = scene(task)[0], np.random.default_rng(0)
    frames = {
        "dark": image // 16,
        "washed out": 255 - image // 20,
        "covered": np.clip(rng.normal((40, 50, 110), 2, image.shape), 0, 255).astype(np.uint8),
        "blurred": cv2.GaussianBlur(image, None, 14),
    }
    for cause, frame in frames.items():
        result = detector(task)(frame)
        assert (result.status, len(result.safe_area)) == ("blind", 0), cause
        assert cause in result.reason
        assert (result.mask() == (2 if task == "rail" else 0)).all()


def test_walls_fog_and_noise_are_never_safe(task):
    rng = np.random.default_rng(0)
    for colour in ((250, 250, 250), (240, 215, 185), (230, 170, 110), (128, 128, 128), (60, 90, 170)):
        for slope in (0, 0.15, 0.5):
            for grain, cell in ((0, 1), (5, 1), (25, 1), (8, 100)):
                light = np.linspace(1, 1 - slope, 360)[:: rng.choice([-1, 1]), None, None]
                wall = light * colour + grain * noise(rng, (640, 360), cell, 2)[..., None]
                result = detector(task)(np.clip(wall, 0, 255).astype(np.uint8))
                assert not len(result.safe_area), (colour, slope, grain)
    assert not len(detector(task)(rng.integers(0, 256, (360, 640, 3), np.uint8)).safe_area)


def test_results_are_well_formed_at_any_size(task):
    rng, safe = np.random.default_rng(0), 0
    for seed in range(30):
        size = tuple(int(side) for side in rng.integers((200, 150), (1000, 600)))
        result = detector(task)(scene(task, seed, size)[0])
        assert result.mask().shape == size[::-1]
        assert result.status == "ok" or not len(result.safe_area)
        for points in (result.safe_area, *(line for line, _ in result.outlines())):
            assert ((points >= 0) & (points <= np.subtract(size, 1))).all()
        for line in [lane.points for lane in result.lanes] if task == "lanes" else []:
            assert line[0, 1] >= line[-1, 1]
        if len(result.safe_area):
            safe += 1
            assert is_simple(result.to_json()["safe_area"])
    assert safe >= 8


@pytest.mark.parametrize("shape", [(1, 2), (2, 2, 3), (3, 4000, 1), (3000, 2, 4)])
def test_odd_shapes(task, shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    result = detector(task)(image)
    assert result.mask().shape == result.overlay(image).shape[:2] == shape[:2]


@pytest.mark.parametrize(
    "image", [None, np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8), np.zeros((0, 9), np.uint8)]
)
def test_what_is_not_a_picture_is_refused(image):
    with pytest.raises(PerceptionError):
        detector("lanes")(image)


@pytest.mark.parametrize(("stamp", "size"), [(None, 640), (9.9, 640), (11.1, 640), (10.05, 600)])
def test_the_first_frame_of_a_sequence_stands_alone(task, stamp, size):
    run, image = detector(task), scene(task, size=(size, 360))[0]
    alone = run(image).to_json()
    run(scene(task, 2)[0], 10.0)
    assert run(image, stamp).to_json() == alone


def test_open_sky_shrinks_at_once_and_grows_slowly():
    run, (clear, label) = EdgeDetector(), scene("edges")
    crossed = clear.copy()
    augmentation.lay(
        crossed, label, np.zeros(3), augmentation.cover([np.array([[400, 0], [410, 0], [410, 359], [400, 359]])], clear)
    )
    frames = [clear, crossed, clear, clear, clear]
    areas = [polygon_mask(run(frame, n / 30).safe_area, label.size).sum() for n, frame in enumerate(frames)]
    assert 0 < max(areas[1:4]) < 0.8 * areas[0]
    assert areas[4] == areas[0]


def test_the_safe_area_keeps_clear_of_wires_poles_and_aircraft():
    touched = offered = 0
    for seed in range(60):
        image, label = scene("edges", seed)
        safe = polygon_mask(detector("edges")(image).safe_area, label.size)
        offered += safe.any()
        touched += (safe & (label.space == OBSTACLE)).any()
    assert offered >= 25
    assert touched <= 2


def test_a_line_that_is_gone_is_not_reported():
    run = LaneDetector()
    assert run(scene("lanes")[0], 0.0).lanes
    assert not run(scene("edges", 0)[0], 0.03).lanes


def test_a_misspelt_setting_is_named():
    with pytest.raises(PerceptionError, match=r"min_confidense is not a setting of lanes; it has .*min_confidence"):
        LaneDetector(min_confidense=0.5)
