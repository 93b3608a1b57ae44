"""A wire can fade into a sky of its own brightness. So each straight stretch that shows is taken to go on.

Maps here have a cell for each 2 x 2 pixels of the network's input.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.edges.safe_area import Sky

WIRE_CELLS = np.ones((7, 7), np.uint8)  # A wire is thinner than this, with its blur.
MIN_SKY_SCORE_AT_WIRE, MIN_SCORE_DIP = 0.9, 0.07
MIN_GREY_LEVELS_ON_SKY, MIN_GREY_LEVELS_ON_LAND = 8, 25
MIN_CELLS_ON_SKY, MIN_CELLS_ON_LAND, MAX_GAP_CELLS = 20, 48, 4
MIN_STRENGTH_ON_LAND = 130  # This is of 255.
SEARCHED_LAND_CELLS = 70  # Land that is farther than this from the sky is not searched.
SKYLINE_CELLS = 6  # A stretch that ends this near to the sky has reached it.
REACH_LENGTHS = 5.0  # A stretch goes on this far.
RISE_RADIANS, FALL_RADIANS = 0.18, 0.07  # It widens too, and most upwards: a sagging wire lies above its tangent.


def continued_wires(sky: Sky, strength: Mask) -> Mask:
    """The cells that a wire may cross unseen. `strength` is the edge map, which is twice as fine."""
    wires = np.zeros(sky.score.shape, np.uint8)
    for start, end in (*_on_sky(sky), *_rising_from_land(sky, strength)):
        onward = REACH_LENGTHS * (end - start)
        upward = onward[::-1] * (1, -1) * np.copysign(1, onward[0])
        wedge = [start, end, end + onward + RISE_RADIANS * upward, end + onward - FALL_RADIANS * upward, end]
        cv2.fillPoly(wires, [np.round(wedge).astype(np.int32)], 1)
    return wires.view(bool)


def _on_sky(sky: Sky) -> Iterator[Array]:
    """Each stretch against the sky, once in either direction."""
    around = cv2.morphologyEx(sky.score, cv2.MORPH_CLOSE, WIRE_CELLS)
    dipped = (around > MIN_SKY_SCORE_AT_WIRE) & (around - sky.score > MIN_SCORE_DIP)
    # The score also dips a little on a streak of cloud, where the picture shows nothing sharp.
    shown = cv2.dilate(sky.contrast, np.ones((3, 3), np.uint8)) >= MIN_GREY_LEVELS_ON_SKY
    for ends in _stretches(dipped & (shown | (sky.score < 0.5)), MIN_CELLS_ON_SKY):
        yield from (ends, ends[::-1])


def _rising_from_land(sky: Sky, strength: Mask) -> Iterator[Array]:
    """A pale wire may show only against the land. Unlike a road or a furrow, it is still sharp at the skyline."""
    is_sky = (sky.score >= 0.5).view(np.uint8)
    if not is_sky.any():
        return
    near_sky, at_skyline = (
        cv2.dilate(is_sky, np.ones((2 * cells + 1,) * 2, np.uint8)).view(bool)
        for cells in (SEARCHED_LAND_CELLS, SKYLINE_CELLS)
    )
    strongest = cv2.dilate(strength, np.ones((3, 3), np.uint8))[::2, ::2]
    thin = (strongest >= MIN_STRENGTH_ON_LAND) & (sky.contrast >= MIN_GREY_LEVELS_ON_LAND) & near_sky
    for ends in _stretches(thin & ~is_sky.view(bool), MIN_CELLS_ON_LAND):
        first, second = at_skyline[ends[:, 1], ends[:, 0]]
        if first != second:  # With both ends there, it is the skyline itself.
            yield ends if second else ends[::-1]


def _stretches(thin: Mask, least_cells: int) -> Array:
    """The two ends of each straight stretch."""
    found = None
    if np.count_nonzero(thin) >= least_cells:
        # Without thickening, the steps of a shallow slope would pass for level lines.
        thick = cv2.dilate(thin.view(np.uint8), np.ones((2, 2), np.uint8))
        found = cv2.HoughLinesP(thick, 1, np.pi / 180, least_cells, None, least_cells, MAX_GAP_CELLS)
    return np.zeros((0, 2, 2), int) if found is None else found.reshape(-1, 2, 2)
