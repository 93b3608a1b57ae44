"""Telling a picture that shows nothing from one that shows no lanes, and a grey one from a coloured one."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask

# Grey levels. "Darkest" and "brightest" leave out a thousandth of the pixels, such as hot ones.
DARK = 20
WASHED_OUT = 235
FLAT = 12
MIN_DETAIL_SHARE = 0.035  # The finest detail must have this share of the picture's contrast.
OUTLIERS = 0.001
MIN_COLOUR_SPREAD = 1.0  # The differences between the channels vary by less than this in a grey picture.


def _extremes(grey: Mask) -> tuple[int, int]:
    below = np.cumsum(cv2.calcHist([grey], [0], None, [256], [0, 256])) / grey.size
    darkest, brightest = np.searchsorted(below, [OUTLIERS, 1 - OUTLIERS])
    return int(darkest), int(brightest)


def lacks_colour(image: Image) -> bool:
    """A camera may send grey as three channels, with a tint, or only at night."""
    return bool(np.diff(image[::16, ::16].reshape(-1, 3).astype(np.float32)).std(axis=0).max() < MIN_COLOUR_SPREAD)


def blindness(image: Image) -> str:
    """Why nothing can be seen in a picture of network size, or "" if it is usable."""
    # Halving averages sensor noise away, which would pass for detail.
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), None, fx=0.5, fy=0.5)
    darkest, brightest = _extremes(grey)
    if brightest < DARK:
        return "the picture is dark"
    if darkest > WASHED_OUT:
        return "the picture is washed out"
    if brightest - darkest < FLAT:
        return "the picture is blank; the lens may be covered"
    if _extremes(cv2.absdiff(grey, cv2.blur(grey, (3, 3))))[1] < MIN_DETAIL_SHARE * (brightest - darkest):
        return "the picture is badly blurred"
    return ""
