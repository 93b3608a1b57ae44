"""The patch that shows a switch's blades, straightened and at one scale whatever its distance."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Size
from perception_nodes.core.corridor import Corridor

CLASSES = ("left", "right", "none")  # The last means that no facing switch's blades are in the patch.
SIZE = (96, 64)
WIDTH_GAUGES = 1.8
# By similar triangles the gauge in pixels gives the distance. The patch spans these multiples of the gauge at the toe.
NEAR_GAUGES, FAR_GAUGES = 1.3, 0.55
MIN_GAUGE_PIXELS = 18  # Below this, the gap at an open blade is under two pixels wide.


def cut_patch(image: Image, track: Corridor, toe_gauge: float, size: Size = SIZE) -> Image:
    """`track` is in the picture's pixels, runs midway between the switch's routes and narrows with each row."""
    # The patch is sampled finer and then averaged, against aliasing.
    finer = int(np.clip(np.round(toe_gauge * WIDTH_GAUGES / size[0]), 1, 4))
    gauges = toe_gauge * FAR_GAUGES * (NEAR_GAUGES / FAR_GAUGES) ** np.linspace(0, 1, size[1] * finer)
    widths, middles = np.maximum.accumulate(track.widths[::-1]), (track.left + track.right)[::-1] / 2
    # What lies beyond either end of the track is black.
    rows = np.interp(gauges, widths, track.rows[::-1], left=-9, right=-9)
    across = (np.arange(size[0] * finer, dtype=np.float32) + 0.5) / (size[0] * finer) - 0.5
    middle, span, y = np.array([np.interp(gauges, widths, middles), WIDTH_GAUGES * gauges, rows], np.float32)[..., None]
    patch = cv2.remap(image, middle + span * across, y.repeat(len(across), 1), cv2.INTER_LINEAR)
    return cv2.resize(patch, size, interpolation=cv2.INTER_AREA)
