"""Small and thin things in the sky, such as a far aircraft, that the network's score alone would let pass."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask

AROUND = np.ones((5, 5), np.uint8)
MIN_CONTRAST = 14  # grey levels
ABOVE_NOISE = 5.0  # times the sky's mean contrast
OPEN = 0.95  # the score of plain sky
DIP = 0.12  # in the sky score, below that of the cells around


def surroundings(sky: Mask) -> Mask:
    """The sky's score with whatever is small or thin left out."""
    return cv2.morphologyEx(sky, cv2.MORPH_CLOSE, AROUND)


def specks(image: Image, sky: Mask, around: Mask) -> Mask:
    """The cells of the map `sky`, which has half the picture's size, that stand out from its `surroundings`."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    # Either is blind to a step, such as a cloud's border.
    contrast = cv2.max(*(cv2.morphologyEx(grey, kind, AROUND) for kind in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT)))
    contrast = cv2.dilate(contrast, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2]
    noise = cv2.mean(contrast, (sky > OPEN).view(np.uint8))[0]
    dips = (around > OPEN) & (around - sky > DIP)
    return np.asarray(dips | (contrast > max(MIN_CONTRAST, ABOVE_NOISE * noise)))
