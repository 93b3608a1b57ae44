"""Each rule of the safe directions, on exact maps. Each test fails if its rule is taken out."""

import cv2
import numpy as np
import pytest

from perception_nodes import EdgeDetector
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.edges.safe_area import safe_opening

from exact import with_exact_maps

WIDTH, HEIGHT = 480, 320
SKYLINE = 100  # This is a row of the grid, which has half the picture's size.


def picture():
    """Plain sky over textured ground."""
    image = np.random.default_rng(0).integers(0, 120, (HEIGHT, WIDTH, 3), np.uint8)
    image[: 2 * SKYLINE] = np.linspace((230, 170, 130), (240, 210, 190), 2 * SKYLINE)[:, None]
    return image


def open_sky():
    sky = np.zeros((HEIGHT // 2, WIDTH // 2), np.float32)
    sky[:SKYLINE] = 1
    return sky


@pytest.fixture
def safe():
    """Gives the safe cells of the grid."""
    run = with_exact_maps(EdgeDetector())

    def safe(sky, stamp=None, image=None, **more):
        outputs = {"strength": np.zeros((1, HEIGHT, WIDTH), np.float32), "space": np.array([1 - sky, sky, 0 * sky])}
        result = run(outputs, stamp, picture() if image is None else image, **more)
        return polygon_mask(result.safe_area, result.size)[::2, ::2]

    return safe


def test_open_sky_is_safe_but_for_a_margin(safe):
    found = safe(open_sky())
    assert found[1 : SKYLINE - 3, 1:].all()
    assert not found[SKYLINE - 2 :].any()


def test_a_dark_cover_with_a_soft_rim_is_no_sky(safe):
    shaded = np.uint8(picture() * np.clip(np.arange(WIDTH) / 80 - 1, 0.2, 1)[:, None])
    found = safe(open_sky(), image=shaded)
    assert not found[:, :48].any()
    assert found[1 : SKYLINE - 3, 90:].all()


def test_nothing_but_sky_may_be_a_wall(safe):
    assert not safe(np.ones_like(open_sky())).any()


def test_a_dip_in_the_score_is_not_free(safe):
    sky = open_sky()
    sky[40, 100] = 0.8
    assert safe(sky).any()
    assert not safe(sky)[40, 100]


def test_a_speck_that_only_the_picture_shows_is_not_free(safe):
    image = picture()
    image[80:82, 200:202] -= 40
    assert safe(open_sky(), image=image).any()
    assert not safe(open_sky(), image=image)[40, 100]


def test_a_wire_that_fades_goes_on(safe):
    sky = open_sky()
    sky[40, :80] = 0
    assert safe(sky).any()
    assert not safe(sky)[40, :150].any()


def test_a_narrow_strip_is_no_way_through(safe):
    sky = open_sky()
    sky[16:] = 0
    assert not safe(sky).any()


def test_sky_that_only_just_passes_is_not_trusted(safe):
    assert not safe(0.8 * open_sky()).any()


@pytest.mark.parametrize(
    ("rows", "score", "trusted"), [(100, 0.9, True), (100, 0.8, False), (16, 1, True), (16, 0.9, False), (10, 1, False)]
)
def test_corrected_sky_may_be_narrow_or_less_certain_but_not_both(rows, score, trusted):
    sky = score * open_sky()
    sky[rows:] = 0
    assert bool(len(safe_opening(sky > 0.6, sky, 0.007, corrected=True))) == trusted


def test_a_direction_must_stay_free_before_it_is_safe(safe):
    pole = open_sky()
    pole[:, 200:] = 0
    assert [safe(sky, n / 30)[40, 220] for n, sky in enumerate([pole, *[open_sky()] * 3])] == [False] * 3 + [True]


def test_with_depth_only_far_readings_are_free(safe):
    depth = np.full((HEIGHT, WIDTH), 9.0, np.float32)
    depth[:, :80], depth[:, 400:] = 2, np.nan
    found = safe(open_sky(), depth=depth)
    assert found[:, 50:190].mean() > 0.9
    assert not found[:, :40].any()
    assert not found[:, 200:].any()


@pytest.mark.parametrize("score", [0.0, 0.8])
def test_a_thin_thing_that_depth_looks_past_is_not_free(score, safe):
    sky = open_sky()
    sky[40:44, 100:104] = score
    found = safe(sky, depth=np.full((HEIGHT, WIDTH), 9.0, np.float32))
    assert found.any()
    assert not found[41, 101]


def test_a_cover_is_no_sky_and_spoils_the_sky_that_it_passes_for(safe):
    covered, sky = np.zeros((32, 48)), open_sky()
    covered[:, :16] = 1
    assert not safe(sky, covered=covered).any()
    sky[:, :79] = 0
    found = safe(sky, covered=covered)
    assert found.any()
    assert not found[:, :82].any()


def test_no_sky_is_trusted_through_a_wet_lens(safe):
    drop = np.zeros((32, 48))
    drop[26:30, 10:14] = 1
    assert safe(open_sky(), covered=drop).any()
    assert not safe(open_sky(), covered=drop, wet=True).any()
    assert not safe(open_sky(), covered=0.3 * drop, wet=True).any()


def test_millimetres_sent_as_metres_are_unknown_with_the_cause():
    run, rng, sky = with_exact_maps(EdgeDetector()), np.random.default_rng(0), open_sky()
    outputs = {"strength": np.ones((1, HEIGHT, WIDTH), np.float32), "space": np.array([1 - sky, sky, 0 * sky])}
    image = picture()
    for _ in range(100):
        depth = cv2.resize(np.float32(rng.uniform(0.2, rng.uniform(1, 20), (4, 6))), (120, 80))
        result = run(outputs, None, image, depth=1000 * depth)
        assert (len(result.safe_area), result.limit.cause, result.depth) == (0, "unseen", None)
        assert "millimetres sent as 32FC1" in result.reason
    assert len(
        with_exact_maps(EdgeDetector(depth_reach=2000.0))(outputs, None, image, depth=0 * depth + 1500).safe_area
    )
