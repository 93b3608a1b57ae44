"""Telling one wide lane from two whose dividing line has gone, where the network itself is fooled.

A vehicle keeps near the middle of its lane. With a line missing, the next one is three times as far away as that on
the other side. Distances here are in camera heights, which is what a straight line's slope in the picture measures.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from perception_nodes.core.arrays import Mask, Size, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.lanes.ego import Sides
from perception_nodes.lanes.geometry import AT_BORDER_SHARE, extend, near_slope
from perception_nodes.lanes.result import Lane
from perception_nodes.lanes.tracing import values_at

MAX_LOPSIDED = 1.75  # One side may be this many times as far as the other without raising any doubt.
MAX_LOPSIDED_TO_EDGE = 2.3  # Beyond this, a shoulder is likely to lie between the lane and the road's edge.
DOUBTED_NEIGHBOUR_WIDTHS = 1.12, 2.2  # A neighbour that is narrower still is a gutter or a cycle lane.
MAX_USUAL_NEIGHBOUR_WIDTHS = 1.3  # A lane that is no wider than this is one, wherever the vehicle is in it.
MAX_CAMERA_HEIGHTS = 2.8
MIN_EGO_IN_FAR_HALF = 0.88
MIN_RISE_SHARE = 0.06  # A line that rises by less than this share of the picture's height tells no distance.


def one_lane_of(sides: Sides, lines: list[Lane], ego: Mask, size: Size) -> Sides:
    """The same sides, or if they may hold two lanes, the vehicle's half. `size` is the picture's."""
    grid = size_of(ego)
    stretch = size[0] / grid[0] * grid[1] / size[1]
    slopes = {line.position: stretch * near_slope(line.points, grid[1]) for line in lines if _runs_ahead(line, grid)}
    distances = {side.position: side.position * slopes.get(side.position, np.nan) for side in sides.lines}
    # Between two edges no line is missing.
    if all(side.kind == "edge" for side in sides.lines) or np.isnan([*distances.values()]).any():
        return sides
    *near, far = sorted(distances, key=lambda side: distances[side])
    neighbours = [slopes[right] - slopes[left] for left, right in pairwise(sorted(slopes)) if right - left == 1]
    least, most = DOUBTED_NEIGHBOUR_WIDTHS
    too_far = distances[far] > MAX_CAMERA_HEIGHTS or (
        neighbours and least < distances[far] / max(*neighbours, 1e-3) < most
    )
    if not sides.left or not sides.right:
        # If the line beyond the missing one is in view, so should that one be.
        return Sides(None, None) if too_far or -2 * far in slopes else sides
    lopsided = distances[far] / max(distances[near[0]], 1e-3)
    like_a_neighbour = sum(distances.values()) < MAX_USUAL_NEIGHBOUR_WIDTHS * max(neighbours, default=0)
    if lopsided < MAX_LOPSIDED or like_a_neighbour:
        return sides
    lane = Corridor.of(extend(sides.left.points, grid[1]), extend(sides.right.points, grid[1]), grid[1])
    if len(lane) < 2:
        return sides
    middle, far_half = (
        np.column_stack([lane.left + share * lane.widths, lane.rows]) for share in (0.5, 0.5 + 0.2 * far)
    )
    to_edge = (sides.left.kind, sides.right.kind)[::far] == ("marking", "edge") and lopsided > MAX_LOPSIDED_TO_EDGE
    # The far end may be hidden by traffic, and the near end by a bonnet.
    unsure = np.percentile(values_at(ego, far_half), 60) < MIN_EGO_IN_FAR_HALF
    if not (too_far or to_edge or unsure):
        return sides
    if far < 0:
        return Sides(replace(sides.left, points=middle), sides.right)
    return Sides(sides.left, replace(sides.right, points=middle))


def _runs_ahead(line: Lane, grid: Size) -> bool:
    """In a tight bend a line leaves the picture at its side, and its slope says nothing of its distance."""
    (_, near), (x, far) = line.points[0].tolist(), line.points[-1].tolist()
    return bool(near - far > MIN_RISE_SHARE * grid[1] and AT_BORDER_SHARE < x / grid[0] < 1 - AT_BORDER_SHARE)
