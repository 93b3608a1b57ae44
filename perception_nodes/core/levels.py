"""From 16 bits to 8.

Cameras put 10 or 12 bits at either end of 16, and a thermal one fills a narrow band in the middle. So a picture's
own darkest and brightest parts set the levels. These are averages over many pixels, which move smoothly
with the scene, and so the brightness does not jump from frame to frame.
"""

import math

import cv2
import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.errors import BadFrameError

SAMPLED_PIXELS = 10_000
# The ends are the means between these shares of the pixels, from either end. Hot pixels lie farther out.
END_SHARES = 0.003, 0.02
# A lamp or an engine must not darken all else. Values count only up to a margin around the bulk of the picture.
BULK_SHARE = 0.9
MARGIN_BULKS, MARGIN_GRAINS = 0.3, 50  # It is the larger of these. The second keeps paint apart from a plain floor.
GRAIN_DISTANCE_PIXELS = 3  # The grain is the usual difference between two pixels this far apart.
# The noise behind a lens cap spans 5 grains. It must stay blank, so the contrast fades between these spans.
BLANK_GRAINS, CLEAR_GRAINS = 6, 16
DARK_GREY, LIGHT_GREY = 30, 230  # The ends get these levels, which leaves room for the detail in a dark road.


def to_8_bits(values: Array) -> Array:
    """The result is the same for any gain and offset of the camera."""
    if values.dtype != np.uint16:
        raise BadFrameError(f"the pixels are {values.dtype}, not 8 or 16 bits")
    stride = max(1, math.isqrt(values.shape[0] * values.shape[1] // SAMPLED_PIXELS))
    grain = _grain(values, stride)
    dark, light = _ends(np.sort(values[::stride, ::stride], axis=None), grain)
    span = max(light - dark, 1.0)
    contrast = np.interp(span / max(grain, 1.0), [BLANK_GRAINS, CLEAR_GRAINS], [0, 1]) ** 2
    gain = (LIGHT_GREY - DARK_GREY) * contrast / span
    offset = (LIGHT_GREY + DARK_GREY - gain * (light + dark)) / 2
    return cv2.addWeighted(values, gain, values, 0, offset, dtype=cv2.CV_8U)


def _grain(values: Array, stride: int) -> float:
    left, right = values[::stride, :-GRAIN_DISTANCE_PIXELS:stride], values[::stride, GRAIN_DISTANCE_PIXELS::stride]
    return float(np.median(np.abs(left.astype(np.float32) - right))) if left.size else 0.0


def _ends(ordered: Array, grain: float) -> tuple[float, float]:
    """The values of the dark and of the light end."""
    outside = int(len(ordered) * (1 - BULK_SHARE) / 2)
    low, high = float(ordered[outside]), float(ordered[-1 - outside])
    # A drawn floor has neither grain nor a spread, and then the lines on it are all there is.
    margin = max(MARGIN_BULKS * (high - low), MARGIN_GRAINS * grain) or math.inf
    end = slice(int(END_SHARES[0] * len(ordered)), int(END_SHARES[1] * len(ordered)) + 1)
    dark, light = (np.clip(side[end].astype(float), low - margin, high + margin) for side in (ordered, ordered[::-1]))
    return float(dark.mean()), float(light.mean())
