"""Polylines and polygons in pixels."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from perception_nodes.core.arrays import Array, Mask, Points, Size

SHIFT = 4  # OpenCV draws with this many bits below the pixel


def no_points() -> Points:
    return np.zeros((0, 2))


def rescale(points: Points, source: Size, target: Size) -> Points:
    """The same places in a resized picture."""
    return (points + 0.5) * (target[0] / source[0], target[1] / source[1]) - 0.5


def into_picture(points: Points, grid: Size, size: Size) -> Points:
    """Points of a network's grid as pixels of the picture. None lies outside it."""
    return np.clip(rescale(points, grid, size), 0, np.subtract(size, 1))


def x_at(line: Points, rows: Array) -> Array:
    """Where a line that runs from near to far crosses each row; NaN beyond its ends."""
    if len(line) < 2:
        return np.full(len(rows), np.nan)
    # A far end that dips behind a crest crosses rows twice; the nearer crossing counts.
    rising = np.concatenate([[True], line[1:, 1] < np.minimum.accumulate(line[:-1, 1])])
    x, y = line[rising][::-1].T
    return np.asarray(np.interp(rows, y, x, left=np.nan, right=np.nan))


def between(left: Points, right: Points) -> Points:
    """The polygon that two lines enclose."""
    return np.concatenate([left, right[::-1]])


def fixed_point(points: Points) -> Array:
    return np.asarray(np.round(np.clip(points, -30_000, 30_000) * 2**SHIFT), np.int32)


def polygon_mask(polygon: Points, size: Size) -> Mask:
    mask = np.zeros(size[::-1], np.uint8)
    if len(polygon) >= 3:
        cv2.fillPoly(mask, [fixed_point(polygon)], 1, shift=SHIFT)
    return mask.view(bool)


def draw_line(
    canvas: Array, line: Points, colour: int | tuple[int, ...], thickness: float, closed: bool = False
) -> None:
    # Masks hold class numbers, which must not be blended.
    kind = cv2.LINE_AA if canvas.ndim == 3 else cv2.LINE_8
    if len(line) >= 2:
        cv2.polylines(canvas, [fixed_point(line)], closed, colour, max(1, round(thickness)), kind, SHIFT)


def smooth(values: Array, weights: Array, stiffness: float) -> Array:
    """Whittaker's smoother on third differences, so that parabolas pass unchanged."""
    return np.linalg.solve(np.diag(weights) + stiffness * _roughness(len(values)), (values.T * weights).T)


@lru_cache(maxsize=128)
def _roughness(count: int) -> Array:
    bend = np.diff(np.eye(count), 3, axis=0)
    return np.asarray(bend.T @ bend)


def to_json(points: ArrayLike) -> list[list[float]]:
    rounded: list[list[float]] = np.round(np.asarray(points, np.float64), 2).tolist()
    return rounded


def from_json(points: object) -> Points:
    """Points from a results or label file. Raises ValueError on anything else."""
    array = np.array(points, np.float64)
    if array.size == 0:
        return no_points()
    if array.ndim != 2 or array.shape[1] != 2 or not np.isfinite(array).all():
        raise ValueError("points must be a list of [x, y] numbers")
    return array


def densify(line: Points, spacing: float) -> Points:
    """Add points, so that none is more than `spacing` from the next."""
    if len(line) < 2:
        return line
    pieces = np.maximum(1, np.ceil(np.linalg.norm(np.diff(line, axis=0), axis=1) / spacing))
    knots = np.concatenate([[0], np.cumsum(pieces)])
    return np.column_stack([np.interp(np.arange(knots[-1] + 1), knots, values) for values in line.T])
