"""Painting on a uint8 canvas, in place."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image, Mask, Size, size_of


def colour(rng: Generator, darkest: float, lightest: float, tint: float) -> Array:
    return np.asarray(np.clip(rng.uniform(darkest, lightest) * (1 + tint * rng.normal(size=3)), 0, 255))


def noise(rng: Generator, size: Size, cell: float, octaves: int = 4) -> Mask:
    """Cloudy noise of about unit spread, whose largest features are `cell` pixels wide."""
    total = np.zeros(size[::-1], np.float32)
    for octave in range(octaves):
        step = max(1.0, cell / 2**octave)
        coarse = rng.standard_normal((int(size[1] / step) + 2, int(size[0] / step) + 2), np.float32)
        total += cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC) * 0.55**octave
    return total


def blend(canvas: Image, paint: Array, alpha: Mask) -> None:
    """Lay a colour, or an image of the canvas's size, over the canvas."""
    alpha = alpha.astype(np.float32, copy=False)
    x, y, width, height = cv2.boundingRect((alpha > 0.004).view(np.uint8))
    if width == 0:
        return
    area = np.s_[y : y + height, x : x + width]
    layer = paint[area] if paint.ndim == 3 else cv2.repeat(paint.astype(np.uint8)[None, None], height, width)
    canvas[area] = cv2.blendLinear(layer, canvas[area], alpha[area], 1 - alpha[area])


def shade(canvas: Image, gain: Mask) -> None:
    full = np.ascontiguousarray(np.broadcast_to(gain, canvas.shape[:2]), np.float32)
    canvas[:] = cv2.multiply(canvas, cv2.merge([full] * 3), dtype=cv2.CV_8U)


def paste(canvas: Image, sprite: Array, foot: tuple[float, float], height: float) -> Mask:
    """Stand a BGRA sprite with the middle of its lower edge at `foot`. Returns what it covers."""
    covered = np.zeros(canvas.shape[:2], bool)
    size = max(1, round(height * sprite.shape[1] / sprite.shape[0])), max(1, round(height))
    left, top = round(foot[0] - size[0] / 2), round(foot[1]) - size[1] + 1
    x0, y0 = max(left, 0), max(top, 0)
    x1, y1 = min(left + size[0], canvas.shape[1]), min(top + size[1], canvas.shape[0])
    if x1 > x0 and y1 > y0:
        method = cv2.INTER_AREA if size[1] < len(sprite) else cv2.INTER_LINEAR
        part = cv2.resize(sprite, size, interpolation=method)[y0 - top : y1 - top, x0 - left : x1 - left]
        blend(canvas[y0:y1, x0:x1], np.ascontiguousarray(part[..., :3]), part[..., 3] / np.float32(255))
        covered[y0:y1, x0:x1] = part[..., 3] > 100
    return covered


def through_lens(rng: Generator, canvas: Image, frame_width: float | None = None) -> Image:
    """The softness and compression of a real camera. Give `frame_width` where the canvas is only a part of a frame."""
    soft = cv2.GaussianBlur(canvas, (5, 5), rng.uniform(0.3, 0.9) * (frame_width or size_of(canvas)[0]) / 640)
    encoded = cv2.imencode(".jpg", soft, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
