"""Hiding part of a picture, as a thing on the lens or a lost packet does. Each painter returns what it hid."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Image, Mask, Size, size_of
from perception_nodes.core.unseen import FILL_COLOURS
from perception_nodes.data.synthetic.paint import blend, colour, noise, shade

FINGER_COLOUR = np.array([0.45, 0.55, 1.0])  # Light that shines through a finger is red.


def _distances(rng: Generator, size: Size) -> Mask:
    """How far inside a cover each pixel lies, in picture heights. It reaches in from a side, or is a blot."""
    x, y = np.meshgrid(*(np.linspace(-side / 2, side / 2, side, dtype=np.float32) / size[1] for side in size))
    if rng.random() < 0.65:
        angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.6 else rng.uniform(0, 2 * np.pi)
        inward = x * np.cos(angle) + y * np.sin(angle)
        inside = inward - inward.max() * rng.uniform(-0.4, 0.65)
    else:
        (middle_x, middle_y), radius = rng.uniform(-0.5, 0.5, 2) * (size[0] / size[1], 1), rng.uniform(0.1, 0.5)
        inside = radius - np.hypot((x - middle_x) * rng.uniform(0.6, 1.3), y - middle_y)
    return np.asarray(inside + rng.choice([0, 0, 0.02, 0.05]) * noise(rng, size, size[1] / 3, 1), np.float32)


def cover(rng: Generator, image: Image) -> Mask:
    """A finger, a leaf, tape or mud. It is too near to be in focus."""
    size, tones = size_of(image), [colour(rng, 0, 35, 0.1), colour(rng, 35, 255, 0.03), colour(rng, 20, 230, 0.25)]
    paint = np.full_like(image, [*tones, FINGER_COLOUR * rng.uniform(60, 230)][rng.integers(4)])
    shade(paint, 1 + rng.choice([0, 0.04, 0.12]) * noise(rng, size, size[1] / rng.uniform(1, 4), 1))
    paint = cv2.add(paint, rng.uniform(0, 4) * rng.standard_normal(paint.shape, np.float32), dtype=cv2.CV_8U)
    alpha = 0.5 + 0.5 * np.tanh(_distances(rng, size) / np.exp(rng.uniform(np.log(0.004), np.log(0.07))))
    blend(image, paint, alpha)
    return np.asarray(alpha)


def raindrops(rng: Generator, image: Image) -> Mask:
    """Each drop shows a smeared and displaced view, often paler or upside down."""
    width, height = size_of(image)
    alpha: Mask = np.zeros((height, width), np.float32)
    for _ in range(rng.integers(1, 9)):
        axes = (height * rng.uniform(0.05, 0.18) * rng.uniform(0.8, 1.2, 2)).astype(int).tolist()
        cv2.ellipse(alpha, rng.integers((width, height)).tolist(), axes, 0, 0, 360, 1, -1)
    alpha = cv2.GaussianBlur(alpha, (0, 0), height * rng.uniform(0.002, 0.02))
    coarse = cv2.resize(image, (48, 32), interpolation=cv2.INTER_AREA)
    smeared = cv2.GaussianBlur(coarse[:: rng.choice([1, 1, -1])].astype(np.float32), (0, 0), rng.uniform(0.8, 4))
    view = cv2.convertScaleAbs(cv2.resize(smeared, (width, height)), None, rng.uniform(0.75, 1.1), rng.uniform(0, 45))
    blend(image, view, alpha)
    return alpha


def lost_rows(rng: Generator, image: Image) -> Mask:
    """A driver fills what it did not receive, up to the frame's end or for some rows."""
    first = int(len(image) * rng.uniform(0, 0.9))
    rows = np.s_[first : None if rng.random() < 0.5 else first + int(len(image) * rng.uniform(0.03, 0.3))]
    alpha = np.zeros(image.shape[:2], np.float32)
    image[rows], alpha[rows] = FILL_COLOURS[rng.integers(len(FILL_COLOURS))], 1
    return alpha
