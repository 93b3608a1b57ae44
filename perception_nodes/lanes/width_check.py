"""Telling one wide lane from two whose dividing line has gone, where the network itself is fooled.

A vehicle keeps near the middle of its lane. With a line missing, the next one is three times as far away as that on
the other side. Distances here are in camera heights, which is what a straight line's slope in the picture measures.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from perception_nodes.core.arrays import Mask, Size
from perception_nodes.core.corridor import Corridor
from perception_nodes.lanes.ego import Sides
from perception_nodes.lanes.geometry import AT_BORDER_SHARE, extend, near_slope
from perception_nodes.lanes.result import Lane
from perception_nodes.lanes.tracing import values_at

MAX_LOPSIDED = 1.75  # One side may be this many times as far as the other without raising any doubt.
DOUBTED_NEIGHBOUR_WIDTHS = 1.12, 2.2  # A neighbour that is narrower still is a gutter or a cycle lane.
MAX_USUAL_NEIGHBOUR_WIDTHS = 1.3
MAX_CAMERA_HEIGHTS = 2.8
MAX_LANE_CAMERA_HEIGHTS = 3.8  # Few cameras see a wider lane, so it is doubted even from its middle.
DOUBLE_WIDTHS = 1.7, 2.4  # Such a lane is two if it is this many times as wide as its neighbour.
MIN_EGO_IN_FAR_HALF, MIN_EGO_UP_TO_GUESSED_LINE = 0.88, 0.98
MIN_PAINT_CONFIDENCE = 0.8
MAX_SHOULDER_CAMERA_HEIGHTS = 1.0
ASTRIDE_CAMERA_HEIGHTS = 0.25  # A vehicle that is nearer to a line stands astride it.
MIN_ROWS_AT_BORDER_SHARE = 0.7
MIN_RISE_SHARE = 0.06  # A line that rises by less than this share of the picture's height tells no distance.


def slopes_of(lines: list[Lane], grid: Size, size: Size) -> dict[int, float]:
    """How far to the right of the vehicle each line is that runs ahead, by its position. `size` is the picture's."""
    stretch = size[0] / grid[0] * grid[1] / size[1]
    return {line.position: stretch * near_slope(line.points, grid[1]) for line in lines if _runs_ahead(line, grid)}


def is_like_a_neighbour(sides: Sides, slopes: dict[int, float]) -> bool:
    """A lane that is no wider than the one beside it is one lane, wherever the vehicle is in it."""
    width = slopes.get(1, np.nan) - slopes.get(-1, np.nan)
    # A very wide neighbour may have lost a line too.
    usual = min(MAX_USUAL_NEIGHBOUR_WIDTHS * _widest_neighbour(slopes), MAX_LANE_CAMERA_HEIGHTS)
    return len(sides.lines) == 2 and width < usual


def _widest_neighbour(slopes: dict[int, float]) -> float:
    return max(
        (slopes[right] - slopes[left] for left, right in pairwise(sorted(slopes)) if right - left == 1), default=0
    )


def one_lane_of(sides: Sides, slopes: dict[int, float], ego: Mask) -> Sides:
    """The same sides, or if they may hold two lanes, the vehicle's half. No sides, if they may hold no lane at all."""
    # A line that bends out of the picture may be any distance away.
    distances = {
        side.position: side.position * slopes[side.position] if side.position in slopes else np.inf
        for side in sides.lines
    }
    # Between two edges no line is missing.
    if all(side.kind == "edge" for side in sides.lines) or np.isinf([*distances.values()]).all():
        return sides
    *near, far = sorted(distances, key=lambda side: distances[side])
    neighbour = _widest_neighbour(slopes)
    if not sides.left or not sides.right:
        return sides if _one_line_is_enough(far, distances[far], neighbour, ego) else Sides(None, None)
    near_line, far_line = (sides.left, sides.right)[::far]
    pair = _Pair(near_line, far_line, distances[near[0]], distances[far])
    if not pair.is_lopsided and pair.width <= MAX_LANE_CAMERA_HEIGHTS:
        return sides
    lane = Corridor.of(extend(sides.left.points, len(ego)), extend(sides.right.points, len(ego)), len(ego))
    if len(lane) < 2:
        return sides
    middle, far_half = (
        np.column_stack([lane.left + share * lane.widths, lane.rows]) for share in (0.5, 0.5 + 0.2 * far)
    )
    # The far end may be hidden by traffic, and the near end by a bonnet.
    far_ego = float(np.percentile(values_at(ego, far_half), 60))
    if pair.may_be_off_road(far_ego):
        return Sides(None, None)
    if not pair.may_be_two_lanes(far_ego, neighbour):
        return sides
    # Astride the line that has gone, either half may be the vehicle's.
    if (pair.to_far - pair.to_near) / 2 < ASTRIDE_CAMERA_HEIGHTS:
        return Sides(None, None)
    halfway = replace(far_line, points=middle)
    return Sides(halfway, near_line) if far < 0 else Sides(near_line, halfway)


def _one_line_is_enough(side: int, distance: float, neighbour: float, ego: Mask) -> bool:
    # The other line should be in view if much of the lane is clear of the border.
    is_ego = ego >= 0.5
    at_border = is_ego[:, 0 if side > 0 else -1].sum() >= MIN_ROWS_AT_BORDER_SHARE * is_ego.any(axis=1).sum()
    # Astride its only line, the vehicle may have the lane on either side.
    return bool(at_border and distance >= ASTRIDE_CAMERA_HEIGHTS and not _is_too_far(distance, neighbour))


def _is_too_far(distance: float, neighbour: float) -> bool:
    least, most = np.multiply(DOUBTED_NEIGHBOUR_WIDTHS, neighbour)
    return bool(distance > MAX_CAMERA_HEIGHTS or least < distance < most)


@dataclass(frozen=True)
class _Pair:
    """Both lines of a lane, and how far each is from the vehicle. `far_ego` is the ego map in the lane's far half."""

    near: Lane
    far: Lane
    to_near: float
    to_far: float

    @property
    def width(self) -> float:
        return self.to_near + self.to_far

    @property
    def is_lopsided(self) -> bool:
        return self.to_far >= MAX_LOPSIDED * max(self.to_near, 1e-3)

    @property
    def far_is_guessed(self) -> bool:
        return self.far.kind == "marking" and self.far.confidence < MIN_PAINT_CONFIDENCE

    def may_be_off_road(self, far_ego: float) -> bool:
        """Close beside its only sure line, the vehicle may as well stand on the other side of it from the road."""
        hugs_line = self.is_lopsided and self.to_near < MAX_SHOULDER_CAMERA_HEIGHTS
        return hugs_line and self.far_is_guessed and far_ego < MIN_EGO_UP_TO_GUESSED_LINE

    def may_be_two_lanes(self, far_ego: float, neighbour: float) -> bool:
        """It needs both distances, so it never holds in a bend that takes a line out of the picture."""
        # Almost astride the line that has gone, the vehicle is near the middle of both lanes.
        least, most = np.multiply(DOUBLE_WIDTHS, neighbour)
        is_double = max(least, MAX_LANE_CAMERA_HEIGHTS) < self.width < most
        # A shoulder may lie between the lane and the road's edge, and the network may guess a faint line on it.
        to_edge = self.near.kind == "marking" and (self.far.kind == "edge" or self.far_is_guessed)
        is_astray = self.is_lopsided and (to_edge or _is_too_far(self.to_far, neighbour))
        return bool(np.isfinite(self.width) and (far_ego < MIN_EGO_IN_FAR_HALF or is_double or is_astray))


def _runs_ahead(line: Lane, grid: Size) -> bool:
    """In a tight bend a line leaves the picture at its side, and its slope says nothing of its distance."""
    (_, near), (x, far) = line.points[0].tolist(), line.points[-1].tolist()
    return bool(near - far > MIN_RISE_SHARE * grid[1] and AT_BORDER_SHARE < x / grid[0] < 1 - AT_BORDER_SHARE)
