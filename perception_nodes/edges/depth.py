"""Depth images as REP 118 describes them: uint16 millimetres or float metres, along the optical axis."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Size, size_of
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.images import check_size, decode_image
from perception_nodes.core.liveness import Arrival, Liveness

ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
# A compressedDepth image begins with an enum, and the two numbers that turn its values back into metres.
COMPRESSED_HEADER = struct.Struct("<iff")
MIN_MILLIMETRES = 30  # No depth camera measures anything nearer.
STRAY_PERCENT = 10  # This many of the readings may be wrong, as they are around a hole.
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


def wrong_unit(depth: Array, reach: float) -> str:
    """Why the readings cannot be in their encoding's unit, or "". No depth camera sees farther than `reach` metres."""
    sample = depth[::3, ::3] if depth.size > 10_000 else depth
    readings = sample[(sample > 0) & (sample < (SATURATED if depth.dtype.kind == "u" else np.inf))]
    if not len(readings):
        return ""
    near, far = np.percentile(readings[:: 1 + len(readings) // 2000], [STRAY_PERCENT, 100 - STRAY_PERCENT])
    if depth.dtype.kind == "u":
        return f"the depth is within {far:.0f} mm; are metres sent as 16UC1?" if far < MIN_MILLIMETRES else ""
    cause = f"the depth starts at {near:.0f} m, beyond depth_reach; are millimetres sent as 32FC1?"
    return cause if near > reach else ""


def staleness(liveness: Liveness, depth: Array, stamp: float, arrival: Arrival) -> str:
    """Why a depth image does not show the present, or "".

    One without a measurement, as of the open sky, repeats exactly though its camera is live. Only its stamp is judged.
    """
    sample = depth[::4, ::4]
    return liveness.fault(depth if np.any((sample > 0) & (sample < SATURATED)) else None, stamp, arrival)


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
    """Decode a `sensor_msgs/Image`, whose memory the result shares, or a compressedDepth `CompressedImage`."""
    if not hasattr(message, "encoding"):
        return _decompress(message.format, bytes(message.data))
    encoding = message.encoding
    if encoding not in ENCODINGS:
        raise BadFrameError(f"a depth image must be 16UC1, mono16 or 32FC1, not {encoding[:40]!r}")
    kind = np.dtype((">" if message.is_bigendian else "<") + ENCODINGS[encoding])
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    if step < width * kind.itemsize or len(message.data) < height * step:
        raise BadFrameError(f"{len(message.data)} bytes at step {step} are no {width}x{height} {encoding} image")
    return np.ndarray((height, width), kind, message.data, strides=(step, kind.itemsize))


def _decompress(description: str, data: bytes) -> Array:
    encoding, _, transport = (part.strip() for part in description.partition(";"))
    if encoding not in ENCODINGS or transport not in ("", "compressedDepth", "compressedDepth png"):
        raise BadFrameError(f"compressed depth must be compressedDepth in the png format, not {description[:60]!r}")
    values = decode_image(data[COMPRESSED_HEADER.size :], cv2.IMREAD_UNCHANGED)
    if values.dtype != np.uint16 or values.ndim != 2:
        raise BadFrameError("a compressedDepth image must hold one channel of 16 bits")
    if encoding != "32FC1":
        return values
    _, scale, offset = COMPRESSED_HEADER.unpack_from(data)
    # Inverse depth was rounded down, so the next value up gives a depth that is never too far.
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values > 0, np.float32(scale) / (values + np.float32(1 - offset)), np.float32("nan"))
