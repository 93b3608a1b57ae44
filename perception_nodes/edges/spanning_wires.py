"""Wires that run across the way. Such a wire hardly grows before it is reached, and is too thin to have a nearness."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask
from perception_nodes.edges.things import MAX_OBSTACLES, Thing, numbered, parts

MIN_DARKER_GREY_LEVELS = 20
MIN_STRENGTH = 150  # This is of 255. Ground texture has dark streaks too, and the network draws no edge on them.
_ACROSS_PIXELS = np.ones((11, 1), np.uint8)  # Against anything else, a wire is darker than both ends of this.
_BOTH_BORDERS_PIXELS = np.ones((5, 3), np.uint8)
_SPAN, _SAG = np.ones((1, 17), np.uint8), np.ones((5, 1), np.uint8)  # A stretch stays within a box of these cells.
_BREAK_CELLS = np.ones((3, 11), np.uint8)  # A wire may fade for this long, as it does before a dark trunk.
MIN_SPAN_SHARE = 0.3  # A shorter stretch, as a share of the picture's width, is as often a gutter or a branch.
MAX_ON_WIRE_SHARE = 0.7  # A thing that lies on a wire with more of its cells is a piece of that wire.


def spanning_wires(image: Image, strength: Mask, sky_gaps: Mask) -> Mask:
    """Their cells on the grid of `sky_gaps`. The picture and its edge map are twice as fine."""
    darker = cv2.morphologyEx(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.MORPH_BLACKHAT, _ACROSS_PIXELS)
    is_dark = cv2.dilate(darker, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2] >= MIN_DARKER_GREY_LEVELS
    is_edge = cv2.dilate(strength, _BOTH_BORDERS_PIXELS)[::2, ::2] >= MIN_STRENGTH
    thin: Mask = sky_gaps | (is_dark & is_edge)
    stretches = cv2.morphologyEx(cv2.dilate(thin.view(np.uint8), _SAG), cv2.MORPH_OPEN, _SPAN)
    return np.asarray(thin & stretches.view(bool))


def with_wires(things: list[Thing], wires: Mask) -> list[Thing]:
    """Each long wire is one thing, whatever it passes in front of."""
    least = round(MIN_SPAN_SHARE * wires.shape[1])
    if np.count_nonzero(wires) < least:
        return things
    joined = cv2.dilate(wires.view(np.uint8), _BREAK_CELLS)
    found = [
        part._replace(airborne=True, exact=True)
        for part in parts(cv2.erode(joined, _BREAK_CELLS[:1]), least)
        if part.cells.shape[1] >= least
    ]
    on_wire = numbered(found, wires) > 0
    others = [thing for thing in things if on_wire[thing.box][thing.cells].mean() <= MAX_ON_WIRE_SHARE]
    return sorted(found + others, key=lambda thing: -thing.area)[:MAX_OBSTACLES]
