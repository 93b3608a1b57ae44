"""The edge detector's space map, and what a depth image adds."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from perception_nodes import EdgeDetector, PerceptionError
from perception_nodes.core.arrays import GROUND, OBSTACLE, SKY
from perception_nodes.core.camera import Lens
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.edges.depth import NO_READINGS, decode_depth, least_in_cells
from perception_nodes.edges.scan import ScanSettings, scan

from helpers import detector, is_simple, scene

SIZE = 640, 360
LENS = Lens(np.array([[400.0, 0, 319.5], [0, 400, 179.5], [0, 0, 1]]))


def room(size=SIZE):
    """Brown tiles, with no sky anywhere."""
    tiles = np.random.default_rng(0).integers((0, 20, 50), (30, 70, 130), (18, 32, 3), np.uint8)
    return cv2.resize(tiles, size, interpolation=cv2.INTER_NEAREST)


def far(size=SIZE):
    return np.full(size[::-1], 9.0, np.float32)


def safe(result):
    return polygon_mask(result.safe_area, result.size)


def range_at(found, column):
    bearing = -np.arctan((column - 319.5) / 400)
    index = round((bearing - found.angle_min) / found.angle_increment)
    return np.fmin.reduce(found.ranges[index - 1 : index + 2])


def test_the_space_map_has_the_label_files_values():
    image, label = scene("edges")
    space = detector("edges")(image).space()
    assert set(np.unique(space)) <= {OBSTACLE, SKY, GROUND}
    assert np.mean(space[label.space == SKY] == SKY) > 0.8
    assert np.mean(space[label.space == OBSTACLE] == SKY) < 0.1
    assert (detector("edges")(image * 0).space() == OBSTACLE).all()


def test_each_cell_is_at_most_the_least_pixel_that_it_touches():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size, grid = rng.integers(2, 90, 2), rng.integers(2, 30, 2)
        values, (x, y) = np.ones(size[::-1], np.float32), rng.integers(0, size)
        values[y, x] = 0
        least = least_in_cells(values, tuple(grid))
        (left, top), (right, bottom) = (x, y) * grid // size, -(-np.add((x, y), 1) * grid // size)
        assert least.shape == tuple(grid[::-1])
        assert not least[top:bottom, left:right].any()
        assert np.count_nonzero(least == 0) <= (right - left + 2 + grid[0] // size[0]) * (
            bottom - top + 2 + grid[1] // size[1]
        )


def test_without_depth_no_distance_is_claimed():
    result = detector("edges")(scene("edges")[0])
    assert result.obstacles
    assert np.isnan([result.free_range, *(obstacle.distance for obstacle in result.obstacles)]).all()
    assert scan(result, LENS) is None


@pytest.mark.parametrize("millimetres", [False, True])
def test_what_is_far_is_free_indoors_and_what_is_near_has_a_distance(millimetres):
    assert not len(detector("edges")(room()).safe_area)
    depth = far()
    depth[100:, 60:160], depth[:, 500:520] = 1.5, 3.25
    result = detector("edges")(room(), depth=(1000 * depth).astype(np.uint16) if millimetres else depth)
    assert is_simple(result.safe_area)
    assert safe(result).mean() > 0.45
    assert not safe(result)[depth < 5].any()
    for obstacle, distance in zip(result.to_json()["obstacles"], (1.5, 3.25), strict=False):
        assert obstacle["distance"] == distance
        assert polygon_mask(np.array(obstacle["outline"]), SIZE)[depth == distance].mean() > 0.9
    assert not len(EdgeDetector(free_range=10.0)(room(), depth=depth).safe_area)


def test_what_is_near_is_not_free_though_it_looks_like_sky():
    image = scene("edges")[0]
    assert len(detector("edges")(image).safe_area)
    result = EdgeDetector(sky_fills_depth=True)(image, depth=far() / 3)
    assert not len(result.safe_area)
    assert not (result.space() == SKY).any()


@pytest.mark.parametrize("scale", [0.25, 1, 3, 6])
def test_a_near_thing_one_pixel_wide_survives(scale):
    size = round(640 * scale), round(360 * scale)
    for column in range(size[0] // 3, size[0] // 3 + 7, 2):
        depth = far(size)
        depth[:, column] = 2.0
        result, x = detector("edges")(room(), depth=depth), (column + 0.5) / scale - 0.5
        assert safe(result).any()
        assert not safe(result)[:, round(x)].any()
        assert result.obstacles[0].distance == 2
        assert range_at(scan(result, LENS), x) == pytest.approx(2 * np.hypot(1, (x - 319.5) / 400), abs=0.02)


@pytest.mark.parametrize("value", [np.uint16(0), np.uint16(65535), np.float32("nan"), np.float32(0), np.float32(-1)])
def test_a_missing_reading_is_never_clear(value):
    image = scene("edges")[0]
    result = detector("edges")(image, depth=np.full(SIZE[::-1], value))
    assert not len(result.safe_area)
    assert np.isnan([*scan(result, LENS).ranges, *(obstacle.distance for obstacle in result.obstacles)]).all()
    depth = np.full(SIZE[::-1], 9000, value.dtype)
    before = scan(detector("edges")(room(), depth=depth), LENS).ranges
    depth[180, 300] = value
    result = detector("edges")(room(), depth=depth)
    assert safe(result).any()
    assert not safe(result)[180, 300]
    assert 1 <= np.sum(np.isinf(before) & np.isnan(scan(result, LENS).ranges)) <= 2


def test_sky_stands_in_for_depth_only_when_asked():
    image = scene("edges")[0]
    assert not len(detector("edges")(image, depth=NO_READINGS).safe_area)
    result = EdgeDetector(sky_fills_depth=True)(image, depth=NO_READINGS)
    assert np.array_equal(result.safe_area, detector("edges")(image).safe_area)
    assert np.isnan(result.free_range)


def test_a_wire_that_only_the_picture_shows_is_not_free():
    image = scene("edges")[0]
    sky = safe(detector("edges")(image))
    row = int(np.median(sky.nonzero()[0]))
    image[row : row + 3] = 20
    result = detector("edges")(image, depth=far() * np.inf)
    assert safe(result).any()
    assert not (safe(result) & sky)[row].any()


def test_the_scan_follows_rep_103_and_rep_117():
    depth = far()
    depth[:, 100:120], depth[:, 500:520], depth[:, 400:420], depth[:, 200:220] = 2, 4, -np.inf, np.nan
    depth[:40, 300:340] = 3  # more than a metre above the camera
    result = detector("edges")(room(), depth=depth)
    found = scan(result, LENS)
    bearings = found.angle_min + found.angle_increment * np.arange(len(found.ranges))
    assert bearings[[0, -1]] == pytest.approx([-np.arctan(0.8), np.arctan(0.8)], abs=0.02)
    on_the_left = (bearings > 0.47) & (bearings < 0.495)
    assert found.ranges[on_the_left] == pytest.approx(2 / np.cos(bearings[on_the_left]), abs=0.02)
    assert range_at(found, 510) == pytest.approx(4.42, abs=0.04)
    assert (range_at(found, 410), range_at(found, 320)) == (-np.inf, np.inf)
    assert np.isnan(range_at(found, 210))
    assert range_at(scan(result, LENS, ScanSettings(scan_height=3.0)), 320) == pytest.approx(3, abs=0.01)


def test_a_blank_wall_is_blind_and_still_in_the_scan():
    result = detector("edges")(np.full((360, 640, 3), 200, np.uint8), depth=far() / 9)
    assert (result.status, len(result.safe_area)) == ("blind", 0)
    assert range_at(scan(result, LENS), 320) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("depth", [far((640, 480)), far().astype(np.uint8), far()[..., None], [[1.0]], far((0, 0))])
def test_what_is_not_an_aligned_depth_image_is_refused(depth):
    with pytest.raises(PerceptionError):
        detector("edges")(room(), depth=depth)


@pytest.mark.parametrize(("encoding", "kind"), [("16UC1", "<u2"), ("16UC1", ">u2"), ("32FC1", "<f4"), ("32FC1", ">f4")])
def test_depth_messages_with_padding_in_either_byte_order(encoding, kind):
    padded = np.full((360, 643), 9000 if encoding == "16UC1" else 9, kind)
    padded[:, :100] = padded[0, 0] / 3
    fields = {"width": 640, "height": 360, "step": padded.strides[0], "data": padded.tobytes()}
    fields |= {"encoding": encoding, "is_bigendian": kind[0] == ">"}
    assert detector("edges")(room(), depth=decode_depth(SimpleNamespace(**fields))).obstacles[0].distance == 3
    for change in {"data": b"short"}, {"step": 640}, {"encoding": "bgr8"}, {"height": 0}:
        with pytest.raises(PerceptionError):
            decode_depth(SimpleNamespace(**fields | change))
