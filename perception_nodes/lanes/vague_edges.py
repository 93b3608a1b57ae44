"""The side of a trail has no exact place, so the network gives it a low, broad ridge that cannot be traced."""

from dataclasses import replace

import cv2
import numpy as np

from perception_nodes.lanes.maps import LaneMaps

VAGUE_SCORES = 0.04, 0.6  # A vague ridge's height lies between these.
FALLING_EGO_SCORES = 0.03, 0.97
MIN_VAGUE_CELLS = 40
_AROUND = np.ones((5, 5), np.uint8)
MAX_BLOCKED_SCORE = 0.9
MIN_EGO_SLOPE = 0.02  # For each cell.


def with_sharp_edges(maps: LaneMaps) -> LaneMaps:
    """Where the network sees a vague edge, the line is put where its ego map falls through a half."""
    if maps.edge is None:
        return maps
    vague = maps.edge > 0.5
    # Behind an obstacle the ego map means nothing.
    vague &= cv2.inRange(maps.ego, *FALLING_EGO_SCORES).astype(bool) & (maps.blocked < MAX_BLOCKED_SCORE)
    vague &= cv2.inRange(cv2.dilate(maps.line, _AROUND), *VAGUE_SCORES).astype(bool)
    if np.count_nonzero(vague) < MIN_VAGUE_CELLS:
        return maps
    ego = cv2.blur(maps.ego, (3, 3))
    x, y = (cv2.Sobel(ego, -1, *order, scale=1 / 8)[vague] for order in ((1, 0), (0, 1)))
    slope_squared = x * x + y * y + 1e-9
    steps = (0.5 - ego[vague]) / slope_squared
    line, vectors = maps.line.copy(), maps.vectors.copy()
    line[vague] = np.exp(-0.5 * steps * steps * slope_squared) * (slope_squared > MIN_EGO_SLOPE**2) * maps.edge[vague]
    vectors[:, vague] = steps * x, steps * y, (y * y - x * x) / slope_squared, -2 * x * y / slope_squared
    return replace(maps, line=line, vectors=vectors)
