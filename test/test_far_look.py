"""The second look at the far track, with a network that reads exact maps off the picture."""

import cv2
import numpy as np
import pytest
from score_reach import safe_metres, straight_track

from perception_nodes import RailDetector
from perception_nodes.core.polylines import polygon_mask

from exact import with_exact_maps
from helpers import is_simple

SIZE, HORIZON = (1920, 1080), 400
TRACK, OBSTACLE = (255, 0, 0), (255, 0, 255)


class ColourReader:
    """Blue is track and red an obstacle. `shift` moves the track of every second look, in cells.

    `doubts` are the switch scores of the first look and the second, where their track is under `doubted_cells` wide.
    """

    def __init__(self, card):
        self.card, self.looks, self.shift, self.doubts = card, 0, 0, [0, 0]
        self.doubted_cells = 12

    def __call__(self, image):
        reachable, _, red = cv2.split(cv2.resize(image, None, fx=0.5, fy=0.5) / np.float32(255))
        forked = reachable * (reachable.sum(1, keepdims=True) < self.doubted_cells) * self.doubts[self.looks % 2]
        reachable, self.looks = np.roll(reachable, self.shift * (self.looks % 2), 1), self.looks + 1
        rails = cv2.morphologyEx(reachable, cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8))
        route = np.array([reachable, forked, red > 0.9], np.float32)
        return {"classes": np.array([rails, reachable, 1 - reachable]), "route": route}


def picture(size=SIZE):
    image = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    image[..., 1] = np.random.default_rng(0).integers(0, 255, (108, 192)).repeat(10, 0).repeat(10, 1)
    cv2.fillPoly(image, [np.array([[760, 1079], [1000, HORIZON], [1160, 1079]])], TRACK)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


@pytest.fixture
def detector():
    def make(**settings):
        made = RailDetector(**settings)
        made._check_bed = lambda image, track, blocked: blocked
        made._check_far_bed = made._check_far_bed and made._check_bed
        with_exact_maps(made)
        made._find_unseen._network.outputs = {"covered": np.zeros((2, 32, 48), np.float32)}
        made.backend = ColourReader(made.backend.card)
        return made

    return make


def distance(result):
    """In multiples of the lowest row's."""
    return (SIZE[1] - HORIZON) / (result.safe_area[:, 1].min() * SIZE[1] / result.height - HORIZON)


def test_a_better_camera_sees_farther(detector):
    near = distance(detector(far_look=False)(picture()))
    assert [distance(detector()(picture(size))) / near for size in ((640, 360), (1280, 720), SIZE)] == pytest.approx(
        [1, 2.2, 2.3], rel=0.1
    )
    result = detector()(picture())
    assert is_simple(result.to_json()["safe_area"])
    assert (picture()[polygon_mask(result.safe_area, SIZE), 0] == 255).mean() > 0.98
    assert result.left_rail[-1, 1] <= result.safe_area[:, 1].min()


@pytest.mark.parametrize(("far_doubt", "cause"), [(0.04, "range"), (0.06, "switch")])
def test_the_second_look_may_clear_the_suspicion_of_a_far_switch(far_doubt, cause, detector):
    doubting, clear = detector(), distance(detector()(picture()))
    doubting.backend.doubts = [0.3, far_doubt]
    result = doubting(picture())
    assert (result.limit.cause, distance(result) == pytest.approx(clear, rel=0.1)) == (cause, cause == "range")


@pytest.mark.parametrize(("far_doubt", "shift"), [(0.1, 0), (0.3, 30)], ids=["same rails", "other rails"])
def test_a_switch_that_only_the_second_look_sees_ends_the_first_too(far_doubt, shift, detector):
    doubting, near = detector(), distance(detector(far_look=False)(picture()))
    doubting.backend.doubts, doubting.backend.doubted_cells, doubting.backend.shift = [0, far_doubt], 30, shift
    result = doubting(picture())
    assert result.limit.cause == "switch"
    assert 0.4 * near < distance(result) < 0.75 * near


@pytest.mark.parametrize("row", [470, 540])
def test_what_only_the_second_look_resolves_ends_the_area(row, detector):
    image = picture()
    image[row - 6 : row, 992:998] = OBSTACLE
    assert detector(far_look=False)(image).limit.cause == "range"
    result = detector()(image)
    assert result.limit.cause == "obstacle"
    assert row < result.safe_area[:, 1].min() < row + 75


@pytest.mark.parametrize(("frames", "cause"), [(0, "obstacle"), (3, "range"), (21, "range")])
def test_the_second_look_forgets_a_thing_while_it_is_not_needed(frames, cause, detector):
    far, near, watching = picture(), picture(), detector()
    far[464:470, 992:998], near[760:800, 940:1000] = OBSTACLE, OBSTACLE
    assert watching(far, 1.0).limit.cause == "obstacle"
    stamps = 1.05 + 0.05 * np.arange(frames + 1 + 3 * bool(frames))
    for stamp in stamps[:frames]:  # While something nearer ends the first look, there is no second.
        watching(near, stamp)
    assert [watching(picture(), stamp) for stamp in stamps[frames:]][-1].limit.cause == cause


@pytest.mark.parametrize(("faint_look", "cause"), [(0, "range"), (1, "obstacle")])
def test_a_fainter_thing_ends_the_second_look_than_the_first(faint_look, cause, detector):
    def check_bed(image, track, blocked):
        is_faint = doubting.backend.looks == faint_look + 1
        blocked[int(track.rows[len(track) // 2])] = 0.8 * doubting.settings.obstacle_threshold * is_faint
        return blocked

    doubting = detector()
    doubting._check_bed = doubting._check_far_bed = check_bed
    assert doubting(picture()).limit.cause == cause


def test_a_second_look_at_another_track_adds_nothing(detector):
    misled = detector()
    misled.backend.shift = 30
    assert misled(picture()).to_json() == detector(far_look=False)(picture()).to_json()


def test_an_obstacle_counts_even_if_the_second_look_mistakes_the_rails(detector):
    image, confused = picture(), detector()
    image[534:540, 992:998], confused.backend.shift = OBSTACLE, 30
    result = confused(image)
    assert result.limit.cause == "obstacle"
    assert 540 < result.safe_area[:, 1].min() < 640


def test_the_second_look_ends_at_a_cover(detector):
    covered = detector()
    covered._find_unseen._network.outputs["covered"][0, 9:12, 20:30] = 1
    result = covered(picture())
    assert result.safe_area[:, 1].min() > 12 * SIZE[1] / 32 + 15


def test_the_shipped_weights_stop_for_a_far_person_who_is_as_dark_as_the_track():
    clear, obstructed = (safe_metres(RailDetector(), *straight_track(60_000, metres)) for metres in (0, 99))
    assert obstructed < 99 < clear


@pytest.mark.parametrize(("seed", "metres"), [(81_597, 78.56), (150_512, 108.55)])
def test_the_shipped_weights_stop_for_a_far_person_who_differs_from_the_track_only_in_hue(seed, metres):
    assert safe_metres(RailDetector(), *straight_track(seed, metres)) < metres


@pytest.mark.parametrize(("seed", "metres"), [(210_049, 47.39), (210_240, 49.49)])
def test_the_shipped_weights_stop_before_a_person_of_whom_a_grey_camera_shows_only_the_head(seed, metres):
    image, ground = straight_track(seed, metres)
    assert 0.8 * metres < safe_metres(RailDetector(), cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), ground) < metres


@pytest.mark.parametrize(("seed", "metres"), [(230_196, 11.01), (240_060, 43.04)])
def test_the_shipped_weights_stop_for_a_near_person_who_is_as_grey_as_the_track(seed, metres):
    image, ground = straight_track(seed, metres)
    assert safe_metres(RailDetector(), cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), ground) < metres


@pytest.mark.parametrize(("seed", "metres"), [(81_664, 73.51), (95_489, 109.17), (140_015, 106.27)])
def test_the_bed_network_alone_stops_for_a_far_person_whom_the_rail_network_overlooks(seed, metres):
    clear, obstructed = (safe_metres(RailDetector(), *straight_track(seed, each)) for each in (0, metres))
    assert obstructed < metres < clear


@pytest.mark.parametrize(
    ("seed", "metres"), [(95_143, 16.48), (130_598, 37.46), (140_175, 12.71)], ids=["snow", "guard rails", "dark bed"]
)
def test_the_area_ends_before_legs_that_the_first_look_misses(seed, metres):
    assert safe_metres(RailDetector(), *straight_track(seed, metres)) < metres


@pytest.mark.parametrize(
    ("seed", "metres"), [(81_237, 91.82), (81_623, 87.92), (170_268, 94.37)], ids=["night", "haze", "paler verge"]
)
def test_the_second_look_adds_nothing_where_a_person_would_not_show(seed, metres):
    image, ground = straight_track(seed, metres)
    noisy = cv2.add(image, np.random.default_rng(0).normal(0, 4, image.shape), dtype=cv2.CV_8U)
    near = safe_metres(RailDetector(far_look=False), image, ground)
    assert 30 < near <= safe_metres(RailDetector(), image, ground) < metres
    assert safe_metres(RailDetector(), noisy, ground) < metres
