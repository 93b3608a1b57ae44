"""Where a wire goes on after it has faded into a sky of its own brightness."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Mask
from perception_nodes.edges.geometry import thin_gaps
from perception_nodes.edges.specks import AROUND, OPEN

MIN_LENGTH = 20  # cells
MAX_GAP = 4  # cells


def continued_wires(free: Mask, around: Mask) -> Mask:
    """Each thin, straight stretch across the `free` sky, continued by its own length at both ends.

    `around` is the sky's `surroundings`.
    """
    thin = (thin_gaps(free, len(AROUND)) & (around > OPEN)).view(np.uint8)
    thick = cv2.dilate(thin, np.ones((2, 2), np.uint8))  # or the steps of a shallow slope would pass for level lines
    found = cv2.HoughLinesP(thick, 1, np.pi / 180, MIN_LENGTH, minLineLength=MIN_LENGTH, maxLineGap=MAX_GAP)
    wires = np.zeros_like(thin)
    if found is not None:
        ends = found.reshape(-1, 2, 2)
        cv2.polylines(wires, list(2 * ends - ends[:, ::-1]), False, 1)
    return wires.view(bool)
