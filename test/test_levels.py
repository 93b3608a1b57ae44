"""Pictures of 16 bits."""

from functools import cache

import cv2
import numpy as np
import pytest

from perception_nodes.core.levels import to_8_bits

from helpers import detector, scene


@cache
def grey():
    return cv2.cvtColor(scene("lanes")[0], cv2.COLOR_BGR2GRAY).astype(np.uint16)


def difference(first, second):
    return cv2.absdiff(to_8_bits(first), to_8_bits(second))


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (4, 64), (16, 0), (17, 0), (2, 29_000), (100, 30_000)])
def test_any_part_of_the_range_gives_the_same_picture_despite_hot_pixels(gain, offset):
    sent = grey() * gain + offset
    assert difference(sent, grey() * 257).max() <= 1
    faulty = np.random.default_rng(gain).random(sent.shape) < 0.001
    sent[faulty] = np.resize([65535, 65535, 0], faulty.sum())
    assert difference(sent, grey() * 257)[~faulty].max() <= 3


def test_a_thermal_range_gives_the_lanes_of_8_bits():
    found, expected = detector("lanes")(to_8_bits(grey() + 7500)), detector("lanes")(grey().astype(np.uint8))
    assert found.status == "ok"
    assert [lane.position for lane in found.lanes] == [lane.position for lane in expected.lanes]


def test_something_hot_that_comes_into_view_makes_no_jump():
    frames = [grey() * 2 + 8000 for _ in range(30)]
    for number, frame in enumerate(frames):
        frame[:60, : 4 * number] = 60_000
    means = [to_8_bits(frame)[60:].mean() for frame in frames]
    assert np.abs(np.diff(means)).max() < 6
    assert means[-1] > 0.6 * means[0]


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (65535, 0), (64, 0.4), (200, 3), (8000, 40), (4000, 600)])
def test_noise_is_not_stretched_into_a_picture(level, noise):
    covered = np.random.default_rng(0).normal(level, noise, (240, 320)).round().astype(np.uint16)
    assert detector("edges")(to_8_bits(covered)).status == "blind"
