"""Depth images as REP 118 describes them: uint16 millimetres or float metres, along the optical axis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Size, size_of
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.images import check_size

ENCODINGS = {"16UC1": "u2", "32FC1": "f4"}
SATURATED = 65535  # Some drivers mark a failed reading with this value.
NO_READINGS = np.zeros((0, 0), np.float32)  # This stands for a missing depth image, with which nothing is free.


@dataclass(frozen=True)
class Depth:
    """A depth image on a coarse grid."""

    nearest: Array  # These are metres to each cell's nearest reading: 0 if too near to measure, inf without one.
    known: Mask  # A cell is known if every pixel of it has a reading.

    @classmethod
    def of(cls, depth: Array, picture: Size, grid: Size) -> Depth:
        if depth is NO_READINGS:
            return cls(np.full(grid[::-1], np.inf), np.zeros(grid[::-1], bool))
        check_depth(depth, picture)
        if depth.dtype.kind == "u":
            valid = (depth > 0) & (depth < SATURATED)
            least = least_in_cells(np.where(valid, depth, np.uint16(SATURATED)), grid)
            nearest = np.where(least < SATURATED, least / np.float32(1000), np.float32(np.inf))
        else:
            valid = (depth > 0) | (depth == -np.inf)
            nearest = least_in_cells(np.where(valid, depth, np.inf).astype(np.float32, copy=False), grid).clip(min=0)
        return cls(nearest, least_in_cells(valid.view(np.uint8), grid).view(bool))


def check_depth(depth: Array, picture: Size) -> None:
    if not isinstance(depth, np.ndarray) or depth.ndim != 2 or depth.dtype.name not in ("uint16", "float32", "float64"):
        found = f"{depth.dtype} of shape {depth.shape}" if isinstance(depth, np.ndarray) else type(depth).__name__
        raise BadFrameError(f"expected a depth image of uint16 millimetres or float metres, not {found}")
    width, height = size_of(depth)
    check_size(width, height)
    if abs(width / height * picture[1] / picture[0] - 1) > 0.01:
        raise BadFrameError(
            "the depth image is {}x{}, another shape than the {}x{} image".format(width, height, *picture)
        )


def least_in_cells(values: Mask, grid: Size) -> Mask:
    """Resize so that each cell is at most the least pixel that it touches. A mean or a sample would lose a wire."""
    starts, spans = [], []
    for pixels, cells in zip(values.shape, grid[::-1], strict=True):
        borders = np.arange(cells + 1) * pixels
        starts.append(borders[:-1] // cells)
        spans.append((-(-borders[1:] // cells) - starts[-1]).max())
    least = cv2.erode(values, np.ones(spans, np.uint8), anchor=(0, 0), borderType=cv2.BORDER_REPLICATE)
    return np.asarray(least[starts[0]].take(starts[1], axis=1))


def decode_depth(message: Any) -> Array:
    """Decode a `sensor_msgs/Image`. The result shares the message's memory."""
    encoding = getattr(message, "encoding", "compressed")
    if encoding not in ENCODINGS:
        raise BadFrameError(f"a depth image must be 16UC1 or 32FC1, not {encoding[:40]!r}")
    kind = np.dtype((">" if message.is_bigendian else "<") + ENCODINGS[encoding])
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    if step < width * kind.itemsize or len(message.data) < height * step:
        raise BadFrameError(f"{len(message.data)} bytes at step {step} are no {width}x{height} {encoding} image")
    return np.ndarray((height, width), kind, message.data, strides=(step, kind.itemsize))
