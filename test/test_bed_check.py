"""The straightened strip of track, and how far the second opinion on it may move the first."""

import bed_scenes
import cv2
import numpy as np
import pytest
import torch

from perception_nodes.core.arrays import GROUND, OBSTACLE
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.model_file import default_model
from perception_nodes.core.obstacles import Obstacles
from perception_nodes.core.quality import lacks_colour
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.models.weights import load_network
from perception_nodes.rail.bed_check import BED, FAR_BED, STRIDE, BedCheck
from perception_nodes.rail.data.clutter import cast_spot, lay_magnet
from perception_nodes.rail.model.bed_network import Network
from perception_nodes.rail.settings import Settings
from perception_nodes.rail.strip import GAUGE_PIXELS, WIDTH, Strip, strip_rows

SIZE, GRID = (1792, 1024), (224, 128)
THRESHOLD = Settings().obstacle_threshold


def random_track(rng, size, least_gauge):
    rows = np.arange(size[1] - 1, -1, -1.0)
    widths = rng.uniform(0.4, 0.9) * (rows - size[1] * rng.uniform(0.2, 0.4))
    middles = size[0] * (0.5 + rng.uniform(-0.1, 0.1) * (1 - rows / size[1]) ** 2)
    return Corridor(rows, middles - widths / 2, middles + widths / 2).until(widths < least_gauge)


@pytest.mark.parametrize("seed", range(5))
def test_the_rails_are_straight_and_a_thing_has_one_size_at_any_distance(seed):
    track = random_track(rng := np.random.default_rng(seed), SIZE, 30)
    image, index = np.zeros((SIZE[1], SIZE[0], 3), np.uint8), int(len(track) * rng.uniform(0.2, 0.9))
    image[..., 0] = 255 * track.coverage(SIZE)
    middle, row = (track.left + track.right)[index] / 2, track.rows[index]
    cv2.circle(image, (round(middle), round(row)), round(track.widths[index] / 5), (255, 0, 255), -1)
    strip = Strip.along(track, 0, length := int(strip_rows(track)[-1])).cut(image) > 127
    assert np.abs(strip[..., 0].argmax(axis=1) - (WIDTH - GAUGE_PIXELS) / 2).max() <= 1
    assert np.abs(strip[..., 0].sum(axis=1) - GAUGE_PIXELS).max() <= 2
    _, top, width, height = cv2.boundingRect(strip[..., 2].astype(np.uint8))
    assert (width, height) == pytest.approx([0.4 * GAUGE_PIXELS] * 2, abs=2)
    assert length - top - height / 2 == pytest.approx(strip_rows(track)[index], abs=2)


def test_fine_grain_near_by_is_averaged_away():
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (SIZE[1], SIZE[0], 3), np.uint8)
    assert Strip.along(random_track(rng, SIZE, 30), 1, 20).cut(image).std() < image.std() / 5


def test_a_strip_can_be_cut_whatever_leaves_the_picture():
    rng = np.random.default_rng(0)
    for _ in range(100):
        size = tuple(rng.integers(8, 400, 2).tolist())
        track, shift = random_track(rng, size, 1), rng.uniform(-1.5, 1.5) * size[0]
        part = Corridor(track.rows, track.left + shift, track.right + shift)[: rng.integers(1, len(track) + 1)]
        image = np.full((size[1], size[0], 3), 77, np.uint8)
        assert (Strip.along(part, rng.uniform(-30, 30), 64).cut(image) == 77).all()


@pytest.mark.parametrize(("name", "preset"), [(BED, "fast"), (FAR_BED, "far")])
def test_the_shipped_file_is_the_network_that_the_recipe_trains(name, preset):
    strip = np.random.default_rng(0).integers(0, 256, (160, WIDTH, 3), np.uint8)
    network = Network(**Network.presets[preset]).eval()
    network.load_state_dict(load_network(default_model(name), BED, Network)[0].state_dict())
    expected = network(torch.from_numpy(strip)[None])[0][0].detach()
    np.testing.assert_allclose(BedCheck(far=name == FAR_BED)._network(strip)["blocked"], expected, atol=1e-3)


class RedReader:
    """What is red surely stands, and all else surely does not."""

    looks = 0

    def __call__(self, strip):
        self.looks += 1
        red = cv2.resize(strip[..., 2], None, fx=1 / STRIDE, fy=1 / STRIDE, interpolation=cv2.INTER_AREA) > 127
        return {"blocked": np.where(red, 20, -20).astype(np.float32)[None]}


def checked(score, row, red_gauges_aside=None, grey=60):
    """The scores before and after the check, where the first opinion gives `score` on every row of the track."""
    check, track = BedCheck(), random_track(np.random.default_rng(1), GRID, 4)
    check._network, check._grey_network, index = RedReader(), None, GRID[1] - 1 - row
    image, blocked = np.full((SIZE[1], SIZE[0], 3), grey, np.uint8), np.full(GRID[::-1], score, np.float32)
    middle, gauge, zoom = (track.left + track.right)[index] / 2, track.widths[index], SIZE[0] / GRID[0]
    if red_gauges_aside is not None:
        place = np.round(zoom * (np.array([middle + red_gauges_aside * gauge, row]) + 0.5)).astype(int)
        cv2.circle(image, place.tolist(), round(zoom * gauge / 7), (0, 0, 255), -1)
    after = check(image, track, blocked)
    assert (blocked == np.float32(score)).all()
    assert (after[:, :20] == blocked[:, :20]).all()
    return after[:, round(middle)], check._network.looks


@pytest.mark.parametrize("row", [75, 95, 120])
@pytest.mark.parametrize(("gauges_aside", "stops"), [(0, True), (-0.55, True), (0.95, False)])
def test_a_faint_thing_in_the_way_becomes_an_obstacle_on_its_own_rows(row, gauges_aside, stops):
    scores, _ = checked(0.05, row, gauges_aside)
    assert (scores[row] >= THRESHOLD) == stops
    assert np.abs(np.flatnonzero(scores >= THRESHOLD) - row).max(initial=0) < 0.25 * (row - 25)


def test_an_obstacle_reaches_down_to_legs_that_only_the_second_opinion_sees():
    check, rows = BedCheck(), np.arange(127.0, -1, -1)
    check._network, check._grey_network = RedReader(), None
    track = Corridor(rows, np.full(128, 27.5), np.full(128, 67.5))
    image, head = np.full((128, WIDTH, 3), 60, np.uint8), np.zeros((128, WIDTH), np.float32)
    image[40:72, 44:52], head[40:48, 44:52] = (0, 0, 255), 0.1
    blocked = Obstacles(THRESHOLD).update(check(image, track, head), 0)
    assert 70 <= np.flatnonzero(blocked.any(axis=1)).max() < 78
    # By themselves they are no obstacle.
    image[40:56] = 60
    assert not Obstacles(THRESHOLD).update(check(image, track, head), 0).any()


@pytest.mark.parametrize("optics", [bed_scenes.NEAR, bed_scenes.FAR])
def test_the_views_of_a_training_scene_do_not_inherit_each_others_things(optics, monkeypatch):
    monkeypatch.setattr(bed_scenes, "PLAIN_SHARE", 1)
    rng = np.random.default_rng(0)
    views = [view for _ in range(4) for view in bed_scenes.views(rng, Assets(), optics)]
    is_blocked = np.reshape([way.across(space == OBSTACLE).any() for _, space, way in views], (4, bed_scenes.VIEWS))
    assert 0.3 < is_blocked.mean() < 0.8
    assert (is_blocked[:, :-1] & ~is_blocked[:, 1:]).any()


def test_the_shipped_network_judges_a_track_and_its_mirror_image_alike():
    rng, rows = np.random.default_rng(0), np.arange(127.0, -1, -1)
    image, blocked = rng.integers(60, 140, (128, WIDTH, 3), np.uint8), np.full((128, WIDTH), 0.1, np.float32)
    cv2.circle(image, (40, 64), 8, (40, 40, 220), -1)
    track = Corridor(rows, np.full(128, 27.5), np.full(128, 67.5))
    plain, mirrored = (BedCheck()(view, track, blocked) for view in (image, cv2.flip(image, 1)))
    assert plain[68, 48] > THRESHOLD > plain[110, 48]
    np.testing.assert_allclose(plain, mirrored, atol=1e-4)


def test_it_clears_a_doubt_and_never_a_plain_obstacle():
    assert [checked(score, 85)[0][85] >= THRESHOLD for score in (0.4, 0.61)] == [False, True]


def test_beside_plain_black_the_first_opinion_stands():
    assert [checked(score, 85, aside, grey=0)[0][85] for score, aside in ((0.4, None), (0.05, 0))] == pytest.approx(
        [0.4, 0.05]
    )


def test_track_without_any_doubt_costs_no_second_look():
    assert checked(0.01, 85, 0)[1] == 0


def test_a_spot_of_sun_is_drawn_only_where_the_ground_shows_through_it():
    rng, size = np.random.default_rng(0), (448, 256)
    track, space = random_track(rng, size, 20), np.full(size[::-1], GROUND, np.uint8)
    snow, ballast = np.full((*size[::-1], 3), 120, np.uint8), rng.integers(60, 120, (*size[::-1], 3), np.uint8)
    changed = []
    for ground in snow, ballast:
        cast_spot(rng, image := ground.copy(), space, track)
        changed.append((image != ground).any())
    assert changed == [False, True]


def test_a_drawn_magnet_is_smaller_than_the_things_that_must_stop_a_train():
    rng, rows = np.random.default_rng(0), np.arange(599.0, 99, -1)
    track = Corridor(rows, 500 - rows / 3, 500 + rows / 3)
    for _ in range(50):
        lay_magnet(rng, image := np.zeros((600, 1000, 3), np.uint8), track)
        drawn = image.any(axis=2)
        covered = np.flatnonzero(drawn.any(axis=1))
        metre = 2 * covered[-1] / 3 / 1.5
        assert drawn.sum(axis=1).max() < 0.35 * metre
        assert len(covered) < 0.5 * metre


def test_a_grey_camera_is_told_from_a_dull_scene():
    rng = np.random.default_rng(0)
    grey = rng.integers(20, 200, (256, 448, 1), np.uint8).repeat(3, axis=2)
    dull = grey.copy()
    dull[:100, :, 0] += 6
    assert [lacks_colour(each) for each in (grey, grey + np.uint8([9, 0, 4]), dull)] == [True, True, False]
