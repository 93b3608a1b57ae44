"""Photometric augmentation: another exposure, sensor and lens."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image, size_of

NOISE_MARGIN_PIXELS = 64


@lru_cache(maxsize=4)
def _noise(height: int, width: int) -> Array:
    """Drawing noise would be the slowest step here, so each picture gets a window of one field, of spread 32."""
    field = np.random.default_rng(0).normal(0, 32, (height + NOISE_MARGIN_PIXELS, width + NOISE_MARGIN_PIXELS, 3))
    return np.asarray(field.round().clip(-127, 127), np.int8)


def vary(rng: Generator, image: Image) -> Image:
    """All of it is done in 8 bits, which is thirty times as fast as in floating point."""

    def draw(low: float, high: float, chance: float = 1.0) -> float:
        return rng.uniform(low, high) if rng.random() < chance else 0.0

    grey, same = np.full((3, 3), 1 / 3), np.eye(3)
    hue = same + draw(-0.5, 0.5, 0.4) * (np.roll(same, 1, 0) - np.roll(same, -1, 0))
    saturation = draw(0.5, 1.5, 0.88)  # The rest turn grey.
    image = cv2.transform(image, grey + saturation * hue @ (same - grey))

    if rng.random() < 0.4:  # The light is uneven, and 128 stands for a gain of 1.
        gains = np.clip(128 * np.exp(rng.normal(0, draw(0, 0.25), (3, 4, 1))), 0, 255).astype(np.uint8)
        image = cv2.multiply(image, cv2.resize(gains.repeat(3, 2), size_of(image)), scale=1 / 128)
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(draw(-0.45, 0.45, 0.7))
    levels = levels * np.exp(draw(-0.6, 0.35, 0.7) + rng.uniform(-0.1, 0.1, 3) * (rng.random() < 0.6))
    levels += (draw(0.3, 0.9) - levels) * draw(0, 0.45, 0.2)  # This is haze and flare.
    image = cv2.LUT(image, np.clip(255 * levels + 0.5, 0, 255).astype(np.uint8)[None])

    if softness := draw(-0.8, 1, 0.4) / 5:  # Below zero it sharpens.
        kernel = np.array([[0, softness, 0], [softness, 1 - 4 * softness, softness], [0, softness, 0]])
        image = cv2.filter2D(image, -1, kernel)
    if spread := 255 * draw(0, 0.18, 0.5) ** 2:
        (height, width, _), (top, left) = image.shape, rng.integers(NOISE_MARGIN_PIXELS, size=2)
        window = _noise(height, width)[top : top + height, left : left + width]
        image = cv2.addWeighted(image, 1, window, spread / 32, 0, dtype=cv2.CV_8U)
    return image
