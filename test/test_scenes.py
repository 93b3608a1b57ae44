from copy import deepcopy

import cv2
import numpy as np
import pytest

from perception_nodes.core.arrays import GROUND, OBSTACLE
from perception_nodes.core.labels import read_labels, write_labels
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.intrusions import cast_sunlight, lay_beam, stand_in_way
from perception_nodes.lanes.data.augmentation import add_bonnet
from perception_nodes.lanes.labels import OTHER
from perception_nodes.rail.data.synthetic import FIRST_VARIED_SEED
from perception_nodes.tasks import TASKS

from helpers import scene


def difference(first, second):
    return np.abs(cv2.blur(first, (15, 15)).astype(int) - cv2.blur(second, (15, 15))).mean()


def test_a_seed_gives_one_scene_that_moves_smoothly(task):
    moves = []
    for seed in range(12):
        now, again, soon, other = (
            scene(task, s, (320, 180), t)[0] for s, t in ((seed, 1), (seed, 1), (seed, 1.03), (99, 1))
        )
        assert np.array_equal(now, again)
        assert difference(now, soon) < 0.25 * difference(now, other)
        moves.append(not np.array_equal(now, soon))
    assert sum(moves) >= 9  # a plain wall looks the same from anywhere


@pytest.mark.parametrize("size", [(128, 128), (200, 480), (900, 200)])
def test_any_aspect(task, size):
    for seed in range(6):
        image, label = scene(task, seed, size, time=seed * 7.0)
        assert image.shape == (size[1], size[0], 3)
        assert label.size == size


def test_photographs_are_used(task, tmp_path):
    cv2.imwrite(str(tmp_path / "magenta.png"), np.full((90, 120, 3), (255, 0, 255), np.uint8))

    def magenta(assets):
        images = np.array([TASKS[task].offline().render(seed, (160, 128), assets, 0.0)[0] for seed in range(12)], int)
        return (np.minimum(images[..., 0], images[..., 2]) - images[..., 1] > 110).mean()

    assert magenta(Assets(tmp_path)) > 0.03 + 3 * magenta(Assets())


def test_track_of_every_build_lies_under_its_labels(tmp_path):
    view = np.full((180, 320, 4), (90, 90, 90, 255), np.uint8)
    view[:80] = 255, 0, 255, 0
    (tmp_path / "grounds").mkdir()
    cv2.imwrite(str(tmp_path / "grounds/view.png"), view)
    cv2.imwrite(str(tmp_path / "grey.png"), view[80:, :, :3])
    assets, on_rail, photographed = Assets(tmp_path), [], 0
    for seed in range(FIRST_VARIED_SEED, FIRST_VARIED_SEED + 30):
        image, label = TASKS["rail"].offline().render(seed, (320, 180), assets, 0.0)
        photographed += bool((image[:70].mean((0, 1)) > (240, -1, 240)).all())
        change = np.abs(cv2.Sobel(image[..., 1], cv2.CV_32F, 1, 0))
        rail, track = label.shares()
        on_rail.append(change[rail > 0.5].mean() > change[(track > 0.5) & (rail == 0)].mean())
    assert sum(on_rail) >= 28
    assert 2 <= photographed <= 14


def test_what_stands_in_the_way_is_labelled_and_light_is_not():
    rng, (clean, label) = np.random.default_rng(0), scene("rail", 3, (320, 180))
    for _ in range(20):
        image, space = clean.copy(), np.full(clean.shape[:2], GROUND, np.uint8)
        stand_in_way(rng, Assets(), image, space, label.corridor(label.ego), 1.5, 2)
        lay_beam(rng, Assets(), image, space, 170, 12)
        assert (space[150:, 160] == OBSTACLE).sum() >= 11
        assert (image != clean).any(2)[space == OBSTACLE].mean() > 0.95
        assert (image != clean).any(2)[space == GROUND].mean() < 0.03
        lit = image.copy()
        cast_sunlight(rng, lit, 60, space)
        assert np.array_equal(lit[space == OBSTACLE], image[space == OBSTACLE])
        assert np.array_equal(lit[:60], image[:60])
        assert not np.array_equal(lit, image)


def test_lane_labels_lie_on_the_paint():
    gains = []
    for seed in range(15):
        image, label = scene("lanes", seed)
        red = image[..., 2].astype(int)
        for line in label.lines:
            x, y = line[(line[:, 0] > 30) & (line[:, 0] < 610)][:60].round().astype(int).T
            if len(x) == 60:
                gains.append([np.mean(red[y, x + shift] - red[y, x + 25]) for shift in range(-8, 9)])
    assert abs(np.mean(gains, axis=0).argmax() - 8) <= 1


def test_labels_survive_their_file(task, tmp_path):
    scenes = [scene(task, seed) for seed in range(4)]
    write_labels(tmp_path / "labels.jsonl", scenes)
    frames = read_labels(tmp_path / "labels.jsonl", TASKS[task].offline().label_type)
    for frame, (image, label) in zip(frames, scenes, strict=True):
        read_image, read_label = frame.load()
        assert np.array_equal(read_image, image)
        assert np.array_equal(read_label.space, label.space)
        np.testing.assert_equal(read_label.record(), label.record())


def test_a_bonnet_hides_only_the_bottom_and_is_neither_lane_nor_obstacle():
    rng = np.random.default_rng(0)
    for seed in range(20):
        before, old = scene("lanes", seed)
        image, label = deepcopy((before, old))
        add_bonnet(rng, Assets(None), image, label)
        upper = int(0.75 * len(image))
        assert (image != before).any()
        assert (image[:upper] == before[:upper]).all()
        assert ((label.space == OBSTACLE) == (old.space == OBSTACLE))[:upper].all()
        assert (label.way[-1, 300:340] == OTHER).all()
        assert (label.space[-1, 300:340] == GROUND).all()
