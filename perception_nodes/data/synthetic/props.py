"""Made-up obstacles, as BGRA sprites."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image
from perception_nodes.data.synthetic.paint import colour


def _opaque(bgr: Array) -> tuple[float, ...]:
    return (*map(float, bgr), 255.0)


def _fill(sprite: Array, corners: list[tuple[float, float]], bgr: Array) -> None:
    """Fill a polygon whose corners are shares of the sprite's width and height."""
    points = np.array(corners) * (sprite.shape[1], sprite.shape[0])
    cv2.fillPoly(sprite, [points.astype(np.int32)], _opaque(bgr))


def _box(sprite: Array, x0: float, y0: float, x1: float, y1: float, bgr: Array) -> None:
    _fill(sprite, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)], bgr)


def vehicle(rng: Generator) -> Array:
    """A car or a lorry from behind."""
    lorry = rng.random() < 0.3
    sprite = np.zeros((int(96 * (rng.uniform(1.1, 1.4) if lorry else rng.uniform(0.75, 1))), 96, 4), np.uint8)
    body, dark = colour(rng, 20, 240, float(rng.choice([0.03, 0.35]))), colour(rng, 5, 35, 0.05)
    _box(sprite, 0.04, 0.8, 0.96, 1, dark)
    _box(sprite, 0, 0 if lorry else 0.38, 1, 0.84, body)
    if not lorry:
        _fill(sprite, [(0.02, 0.38), (0.16, 0), (0.84, 0), (0.98, 0.38)], body)
        _fill(sprite, [(0.12, 0.35), (0.2, 0.07), (0.8, 0.07), (0.88, 0.35)], dark * 2)
    _box(sprite, 0, 0.7, 1, 0.84, body * rng.uniform(0.4, 0.9))
    _box(sprite, 0.39, 0.58, 0.61, 0.66, colour(rng, 150, 240, 0.1))
    for x in (0.03, 0.81):
        _box(sprite, x, 0.48, x + 0.16, 0.58, np.array([30, 30, 190]))
    return sprite


def person(rng: Generator) -> Array:
    sprite = np.zeros((96, 32, 4), np.uint8)
    trousers, stride = colour(rng, 15, 140, 0.2), rng.uniform(0, 0.2)
    for side in (-1, 1):
        hip, foot = 0.5 + 0.14 * side, 0.5 + (0.14 + stride) * side
        _fill(sprite, [(hip - 0.15, 0.5), (hip + 0.15, 0.5), (foot + 0.1, 1), (foot - 0.1, 1)], trousers)
    _fill(sprite, [(0.2, 0.16), (0.8, 0.16), (0.95, 0.54), (0.05, 0.54)], colour(rng, 20, 220, 0.4))
    cv2.circle(sprite, (16, 8), 7, _opaque(np.array([0.6, 0.72, 1]) * rng.uniform(60, 220)), -1)
    return sprite


def thing(rng: Generator, texture: Image) -> Array:
    """A crate, a rock or a heap: an obstacle of no kind that a data set would list."""
    size = int(64 * rng.uniform(0.5, 1.8)), 64
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(7, 14)))
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.7, 1.6, (len(angles), 1))
    corners = np.concatenate([np.clip(corners, -1, 1), [[-0.6, 1], [0.6, 1], [0, -1]]])
    alpha = np.zeros(size[::-1], np.uint8)
    cv2.fillConvexPoly(alpha, cv2.convexHull(((corners + 1) / 2 * size).astype(np.int32)), 255)
    # Lit from above, and dark where it meets the ground.
    light = np.linspace(1.2, rng.uniform(0.4, 0.9), size[1])[:, None, None]
    skin = (0.5 * cv2.resize(texture, size) + 0.5 * colour(rng, 10, 250, 0.4)) * light
    return np.dstack([np.clip(skin, 0, 255).astype(np.uint8), alpha])


def carton(rng: Generator) -> Array:
    """A printed carton or a ball, as a BGRA sprite."""
    width, paint = int(64 * rng.uniform(0.6, 1.8)), colour(rng, 40, 240, float(rng.choice([0.05, 0.4])))
    sprite = np.zeros((64, width, 4), np.uint8)
    corner, lift = int(width * rng.uniform(0.6, 1)), int(rng.integers(12))
    if rng.random() < 0.25:
        sprite = np.zeros((64, 64, 4), np.uint8)
        cv2.circle(sprite, (32, 32), 31, (*paint, 255), -1)
    else:
        cv2.fillPoly(sprite, [np.array([[0, 2], [corner, 0], [corner, 63], [0, 63 - lift // 2]])], (*paint, 255))
        side = np.array([[corner, 0], [width - 1, 3], [width - 1, 63 - lift], [corner, 63]])
        cv2.fillPoly(sprite, [side], (*(paint * rng.uniform(0.5, 0.9)), 255))
        cv2.putText(sprite, str(rng.integers(999)), (3, 35), 0, rng.uniform(0.2, 0.5), (*colour(rng, 0, 255, 0.3), 255))
    sprite[..., :3] = sprite[..., :3] * np.linspace(1, rng.uniform(0.5, 1), 64)[:, None, None]
    return sprite if rng.random() < 0.5 else cv2.flip(sprite, 1)
