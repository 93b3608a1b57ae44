"""Wires that run across the way. Such a wire hardly grows before it is reached, and is too thin to have a nearness."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask
from perception_nodes.edges.geometry import thin_gaps

WIRE_CELLS = 5  # Against the sky, a wire is thinner than this.
MIN_DARKER_GREY_LEVELS = 20
MIN_STRENGTH = 150  # This is of 255. Ground texture has dark streaks too, and the network draws no edge on them.
_ACROSS_PIXELS = np.ones((11, 1), np.uint8)  # Against anything else, a wire is darker than both ends of this.
_BOTH_BORDERS_PIXELS = np.ones((5, 3), np.uint8)
_SPAN, _SAG = np.ones((1, 17), np.uint8), np.ones((5, 1), np.uint8)  # A stretch stays within a box of these cells.


def spanning_wires(image: Image, strength: Mask, sky: Mask) -> Mask:
    """Their cells on the grid of `sky`. The picture and its edge map are twice as fine."""
    darker = cv2.morphologyEx(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.MORPH_BLACKHAT, _ACROSS_PIXELS)
    is_dark = cv2.dilate(darker, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2] >= MIN_DARKER_GREY_LEVELS
    is_edge = cv2.dilate(strength, _BOTH_BORDERS_PIXELS)[::2, ::2] >= MIN_STRENGTH
    thin: Mask = thin_gaps(sky, WIRE_CELLS) | (is_dark & is_edge)
    stretches = cv2.morphologyEx(cv2.dilate(thin.view(np.uint8), _SAG), cv2.MORPH_OPEN, _SPAN)
    return np.asarray(thin & stretches.view(bool))
