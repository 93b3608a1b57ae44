"""The edge detector's space map, and what a depth image adds."""

import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from perception_nodes import EdgeDetector, PerceptionError
from perception_nodes.core.arrays import GROUND, OBSTACLE, SKY
from perception_nodes.core.camera import Lens
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.edges.depth import NO_READINGS, decode_depth, least_in_cells, wrong_unit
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
    depth = np.full(SIZE[::-1], 9000 if value.dtype.kind == "u" else 9, value.dtype)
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


@pytest.mark.parametrize(
    ("encoding", "kind"), [("mono16", "<u2"), ("16UC1", ">u2"), ("32FC1", "<f4"), ("32FC1", ">f4")]
)
def test_depth_messages_with_padding_in_either_byte_order(encoding, kind):
    padded = np.full((360, 643), 9 if encoding == "32FC1" else 9000, kind)
    padded[:, :100] = padded[0, 0] / 3
    fields = {"width": 640, "height": 360, "step": padded.strides[0], "data": padded.tobytes()}
    fields |= {"encoding": encoding, "is_bigendian": kind[0] == ">"}
    assert detector("edges")(room(), depth=decode_depth(SimpleNamespace(**fields))).obstacles[0].distance == 3
    for change in {"data": b"short"}, {"step": 640}, {"encoding": "bgr8"}, {"height": 0}:
        with pytest.raises(PerceptionError):
            decode_depth(SimpleNamespace(**fields | change))


def compressed_depth(depth, description):
    """As compressed_depth_image_transport encodes it, with its default greatest depth and quantisation."""
    scale, values = 100.0 * 101, depth
    offset = 1 - scale / 10
    if depth.dtype.kind == "f":
        values = np.where(depth < 10, scale / depth + offset, 0).astype(np.uint16)
    data = struct.pack("<iff", 0, scale, offset) + cv2.imencode(".png", values)[1].tobytes()
    return SimpleNamespace(format=description, data=data)


def test_compressed_depth_is_never_farther_than_it_was():
    metres = np.random.default_rng(0).uniform(0.3, 12, (36, 64)).astype(np.float32)
    metres[0] = np.nan
    found, known = decode_depth(compressed_depth(metres, "32FC1; compressedDepth png")), metres < 10
    assert np.array_equal(np.isfinite(found), known)
    assert (found[known] <= metres[known] + 1e-5).all()
    assert found[known] == pytest.approx(metres[known], abs=0.011)
    millimetres = (np.nan_to_num(metres) * 1000).astype(np.uint16)
    for description in "16UC1; compressedDepth png", "16UC1; compressedDepth", "mono16; compressedDepth png":
        assert np.array_equal(decode_depth(compressed_depth(millimetres, description)), millimetres)


@pytest.mark.parametrize("description", ["16UC1; compressedDepth rvl", "16UC1; jpeg compressed mono8", "png"])
def test_other_compressed_depth_is_refused_by_name(description):
    with pytest.raises(PerceptionError, match=description):
        decode_depth(compressed_depth(far().astype(np.uint16), description))


def test_damaged_compressed_depth_is_refused():
    whole = compressed_depth(far(), "32FC1; compressedDepth png")
    for data in b"", whole.data[:12], whole.data[:60], whole.data[:12] + cv2.imencode(".png", room())[1].tobytes():
        with pytest.raises(PerceptionError):
            decode_depth(SimpleNamespace(format=whole.format, data=data))


def random_depth(rng):
    """Metres of a sloping floor and a few boxes, with holes and stray readings."""
    depth = np.geomspace(rng.uniform(3, 40), rng.uniform(0.3, 3), 90, dtype=np.float32)[:, None].repeat(160, 1)
    for x, y in rng.integers(0, (140, 70), (4, 2)):
        depth[y : y + rng.integers(60), x : x + rng.integers(60)] = rng.choice(
            [rng.uniform(0.1, 20), 0, np.nan, np.inf]
        )
    depth[rng.random(depth.shape) < 0.02] = 0.001
    return depth


def test_depth_in_the_wrong_unit_is_named_and_right_depth_is_not():
    for depth in (random_depth(np.random.default_rng(seed)) for seed in range(200)):
        whole = np.nan_to_num(depth, posinf=0)
        assert "millimetres sent as 32FC1" in wrong_unit(1000 * depth, 65)
        assert not wrong_unit(depth, 65)
        assert not wrong_unit((1000 * whole).astype(np.uint16), 65)
    assert "metres sent as 16UC1" in wrong_unit(far().astype(np.uint16), 65)


def as_px4_reads(found):
    """Centimetres for each 10 degrees clockwise, and the greatest range, after MAVROS's and PX4's arithmetic."""
    assert len(found.ranges) <= 72
    centimetres = np.float32(found.ranges) * np.float32(100)
    sent = np.where((centimetres >= 0) & (centimetres < 65535), centimetres, 65535).astype(int)
    increment, offset = np.degrees(np.float32([found.angle_increment, found.angle_min]))
    indices = np.ceil((np.arange(0, 360, 10, dtype=np.float32) - offset) % 360 / increment).astype(int)
    return sent[indices], int(np.float32(found.range_max) * 100)


def test_px4_finds_each_post_on_its_own_side():
    rng, blank, settings = (
        np.random.default_rng(0),
        np.full((360, 640, 3), 200, np.uint8),
        ScanSettings(scan_format="mavros"),
    )
    for column, metres in zip(rng.integers(0, 640, 100), rng.uniform(0.3, 3.5, 100), strict=True):
        depth = far()
        depth[:, column] = metres
        read, greatest = as_px4_reads(scan(detector("edges")(blank, depth=depth), LENS, settings))
        to_the_right = np.arctan((column - 319.5) / 400)
        sector = round(np.degrees(to_the_right) / 10)
        assert read[sector] == pytest.approx(100 * metres / np.cos(to_the_right), abs=3)
        assert greatest == 500
        assert all(read[other] == greatest + 1 for other in range(-3, 4) if abs(other - sector) > 1)
        assert (read[5:-4] == 65535).all()


def test_px4_tells_too_near_and_unknown_from_clear():
    depth = far()
    depth[:, 319], depth[:, 460] = -np.inf, np.nan
    read, _ = as_px4_reads(scan(detector("edges")(room(), depth=depth), LENS, ScanSettings(scan_format="mavros")))
    assert read[:3].tolist() == [6, 501, 65535]
