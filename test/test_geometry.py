"""The steps from maps to polylines, on random maps and on the renderer's exact ones."""

import cv2
import numpy as np
import pytest

from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import densify, polygon_mask, rescale, smooth, x_at
from perception_nodes.data.synthetic.paint import noise
from perception_nodes.edges.geometry import largest_opening
from perception_nodes.edges.matching import thin
from perception_nodes.edges.safe_area import Sky
from perception_nodes.edges.things import outline, parts
from perception_nodes.edges.thinning import suppress_non_maxima
from perception_nodes.edges.threshold import adaptive_threshold
from perception_nodes.edges.wires import continued_wires
from perception_nodes.lanes.geometry import positions
from perception_nodes.lanes.maps import LaneMaps
from perception_nodes.lanes.result import Lane
from perception_nodes.lanes.tracing import trace_lines
from perception_nodes.lanes.tracking import LaneTracker
from perception_nodes.tasks import TASKS

from exact import lane_outputs
from helpers import is_simple, scene


def exact_maps(task, seed):
    size = TASKS[task].offline().warps.size
    _, label = scene(task, seed, size)
    return label, TASKS[task].offline().targets(label, np.ones(size[::-1], bool))


def test_the_simplicity_check_itself():
    assert is_simple([[0, 0], [2, 0], [2, 2], [0, 2]])
    assert not is_simple([[0, 0], [2, 2], [2, 0], [0, 2]])
    assert not is_simple([[0, 0], [4, 0], [4, 2], [2, 0], [0, 2]])


def test_exact_lane_maps_give_the_true_lines():
    errors, found, total = [], 0, 0
    for seed in range(30):
        label, maps = exact_maps("lanes", seed)
        traces = trace_lines(LaneMaps.of(lane_outputs(label)), 0.5)
        assert len(traces) <= len(label.lines)
        found, total = found + len(traces), total + len(label.lines)
        for trace in traces:
            x, y = rescale(trace.points, maps["line"].shape[::-1], label.size)[1:-1].T
            errors.append(np.nanmin([np.nanmean(np.abs(x_at(line, y) - x)) for line in label.lines]))
    assert found >= 0.93 * total  # the rest are slivers at the picture's side
    assert np.median(errors) < 0.5  # pixels, an eighth of a cell; smoothing rounds sharp bends


def test_the_largest_opening_is_simple_and_holds_only_free_cells():
    rng, polygons = np.random.default_rng(0), 0
    for _ in range(150):
        size = tuple(int(x) for x in rng.integers(3, 60, 2))
        free = (noise(rng, size, rng.uniform(2, 30)) > rng.uniform(-1.5, 0.5)) & (rng.random(size[::-1]) > 0.003)
        polygon = largest_opening(free)
        if len(polygon):
            polygons += 1
            assert is_simple(polygon)
            assert not (polygon_mask(polygon, size) & ~free).any()
    assert polygons > 100


NO_EDGES = np.zeros((320, 320), np.uint8)


def seen(sky):
    """A sky's score, with a picture that is as bright as that."""
    return Sky.of(sky, cv2.merge([np.uint8(200 * sky).repeat(2, 0).repeat(2, 1)] * 3))


def test_a_wire_is_continued_across_a_gap_and_a_roof_is_not():
    rng = np.random.default_rng(0)
    for angle in rng.uniform(0, np.pi, 20):
        sky, along = np.ones((160, 160), np.float32), np.array([np.cos(angle), np.sin(angle)])
        for sign in (-1, 1):
            cv2.line(sky, *(80 + sign * np.outer([12, 70], along)).round().astype(int).tolist(), 0)
        assert continued_wires(seen(sky), NO_EDGES)[78:83, 78:83].any(), angle
    sky[:] = 1
    sky[100:, 30:90] = 0
    assert not continued_wires(seen(sky), NO_EDGES).any()


def test_a_streak_in_the_skys_score_is_no_wire_where_the_picture_shows_nothing():
    sky = np.ones((160, 160), np.float32)
    sky[80, 20:70] = 0.7
    assert continued_wires(seen(sky), NO_EDGES)[80, 100]
    assert not continued_wires(Sky.of(sky, np.full((320, 320, 3), 200, np.uint8)), NO_EDGES).any()


@pytest.mark.parametrize(("top", "continued"), [(80, True), (95, False)])
def test_a_line_on_the_land_is_continued_into_the_sky_if_it_reaches_the_skyline(top, continued):
    score, image, strength = np.zeros((160, 160), np.float32), np.full((320, 320, 3), 90, np.uint8), NO_EDGES.copy()
    score[:80], image[:160] = 1, 220
    image[2 * top :, 160:162], strength[2 * top :, 159:163] = 220, 255
    assert continued_wires(Sky.of(score, image), strength)[40, 80] == continued


def test_the_largest_opening_goes_round_a_speck():
    free = np.ones((40, 60), bool)
    free[20, 30] = False
    inside = polygon_mask(largest_opening(free), (60, 40))
    assert not inside[20, 30]
    assert inside.mean() > 0.95


def test_a_corridor_gives_a_simple_polygon_within_the_picture():
    rng, polygons = np.random.default_rng(1), 0
    for _ in range(200):
        left, right = (np.column_stack([rng.uniform(-40, 100, 4) + x, np.linspace(70, 5, 4)]) for x in (0, 40))
        size = tuple(int(x) for x in rng.integers(20, 900, 2))
        polygon = Corridor.of(left, right, 64).rescaled((96, 64), size).outline(size)
        if len(polygon):
            polygons += 1
            assert is_simple(polygon.round(2))
            assert ((polygon >= 0) & (polygon <= np.subtract(size, 1))).all()
    assert polygons > 80


def test_positions_count_outward_and_mirror():
    lines = [np.array([[320 + slope * 150, 350], [320, 200]]) for slope in (1.1, -3.0, 3.2, -0.2)]
    assert positions(lines, (640, 360)) == [1, -2, 2, -1]
    assert positions([line * (-1, 1) + (639, 0) for line in lines], (640, 360)) == [-1, 2, -2, 1]


def test_ids_stay_with_their_lines_through_a_lane_change():
    tracker, seen = LaneTracker((640, 360)), set()
    for shift in np.linspace(0, 2.2, 30):
        lanes = [Lane(np.array([[320 + (x - shift) * 150, 350], [320, 200]]), 0, 1.0) for x in (-1.1, 1.1, 3.3)]
        seen.add(tuple(lane.id for lane in tracker.lines(lanes, 1 / 30)))
    assert seen == {(1, 2, 3)}


def test_smoothing_keeps_a_parabola_and_cuts_noise():
    parabola = 0.02 * np.arange(50.0) ** 2
    assert smooth(parabola, np.ones(50), 100) == pytest.approx(parabola, abs=1e-6)
    noisy = parabola + np.random.default_rng(0).normal(size=50)
    assert np.std(smooth(noisy, np.ones(50), 100) - parabola) < 0.7 * np.std(noisy - parabola)


def test_densify_keeps_the_corners():
    line = np.array([[0.0, 0], [1, 0], [1, 2.5]])
    dense = densify(line, 0.4)
    assert np.linalg.norm(np.diff(dense, axis=0), axis=1).max() <= 0.4
    assert all((dense == corner).all(axis=1).any() for corner in line)


def test_the_adaptive_threshold_on_worked_values():
    # Otsu parts {0, 40} from {200}, so K = 40, and the level is 0.5 * 40 + 0.2 * 200 = 60.
    strength = np.zeros((9, 9), np.uint8)
    strength[:, 2], strength[:, 6] = 200, 40
    assert adaptive_threshold(strength, 0.5, 0.2, 0.01).any(axis=0).nonzero()[0].tolist() == [2]
    # With K alone the level is 20.
    assert adaptive_threshold(strength, 0.5, 0.0, 0.01).any(axis=0).nonzero()[0].tolist() == [2, 6]
    # Beside 200, a pixel of 61 passes the level, but not its 3 x 3 mean of 87.
    strength[:, 3] = 61
    assert not adaptive_threshold(strength, 0.0, 0.2, 0.01)[:, 3].any()


def test_the_floor_keeps_noise_from_being_edges():
    faint = np.random.default_rng(0).integers(0, 12, (30, 30), np.uint8)
    assert adaptive_threshold(faint, 0.5, 0.2, 0.0).any()
    assert not adaptive_threshold(faint, 0.5, 0.2, 0.25).any()


@pytest.mark.parametrize("angle", [0, 30, 45, 90, 135])
def test_suppression_keeps_the_crest_of_a_ridge(angle):
    rows, columns = np.mgrid[-30:31, -30:31]
    across = rows * np.cos(np.radians(angle)) + columns * np.sin(np.radians(angle))
    crest = suppress_non_maxima((255 * np.exp(-(across**2) / 8)).astype(np.uint8))[8:-8, 8:-8] > 0
    assert np.abs(across[8:-8, 8:-8][crest]).max() < 0.8
    assert crest.sum() >= 45


def test_thinning_keeps_lines_connected():
    rng = np.random.default_rng(0)
    for _ in range(20):
        blobs = noise(rng, (60, 40), 12) > 0.4
        skeleton = thin(blobs)
        assert not (skeleton & ~blobs).any()
        assert skeleton.sum() < 0.6 * blobs.sum()
        assert cv2.connectedComponents(skeleton.view(np.uint8))[0] == cv2.connectedComponents(blobs.view(np.uint8))[0]


def test_a_wire_and_a_speck_have_outlines():
    obstacle = np.zeros((30, 50), bool)
    obstacle[5, :], obstacle[20, 20] = True, True
    assert [len(outline(part)) >= 3 for part in parts(obstacle)] == [True, True]
