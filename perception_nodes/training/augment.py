"""Geometric augmentation: another camera, mounted another way."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.images import resize
from perception_nodes.data.labels import L
from perception_nodes.data.warp import AffineWarp, WarpRange


def _centred(linear: Array, centre: Array, size: Size) -> AffineWarp:
    """The view that puts the source's `centre` in the middle of a picture of `size`."""
    return AffineWarp(np.column_stack([linear, np.subtract(size, 1) / 2 - linear @ centre]), size)


def resizing_warp(source: Size, size: Size) -> AffineWarp:
    return _centred(np.diag(np.divide(size, source)), np.subtract(source, 1) / 2, size)


def shrink(image: Image, label: L, width: int) -> tuple[Image, L]:
    """Limit a frame's width, so that warping it does not alias and caching it is cheap."""
    source = size_of(image)
    if source[0] <= width:
        return image, label
    size = width, max(1, round(source[1] * width / source[0]))
    return resize(image, size), label.warped(resizing_warp(source, size))


def random_warp(rng: Generator, source: Size, limits: WarpRange) -> AffineWarp:
    gentle = rng.random() < 0.3
    kept = rng.uniform(*((0.9, 1.03) if gentle else limits.crop), 2) * source
    if limits.keep_aspect:
        zoom = np.sqrt(np.prod(kept) / np.prod(limits.size))
        kept = zoom * np.array(limits.size) * rng.uniform(0.9, 1.1, 2)
    # The crop stays within the picture as far as it fits, and favours the bottom, where the way starts.
    slack = (source - kept) / 2
    place = rng.uniform(-1, 1), (rng.uniform(-1, 1) if limits.keep_aspect else rng.triangular(-1, 1, 1))
    centre = np.subtract(source, 1) / 2 + slack * place
    roll = rng.triangular(-1, 0, 1) * limits.roll * (0.25 if gentle else 1)
    # Shear is what a sideways shift of the camera does to the ground.
    shear = np.array([[rng.choice([-1, 1]), 0 if gentle else rng.normal(0, 0.1)], [0, 1]])
    turn = cv2.getRotationMatrix2D((0, 0), roll, 1)[:, :2]
    return _centred(np.diag(limits.size / kept) @ turn @ shear, centre, limits.size)
