"""The rules that make a lane safe: lines bound it, it is one lane, nothing stands in it, and all of it is seen.

Each works on masks of the network's grid, so a lane may bend any way. A higher row is farther away, whichever way the
lane runs, so a rule ends the area at a row.
"""

from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points, Size, size_of
from perception_nodes.core.limit import Cause, Limit
from perception_nodes.core.polylines import into_picture, no_points, rescale
from perception_nodes.core.runs import row_runs
from perception_nodes.lanes.ego import Sides
from perception_nodes.lanes.geometry import lane_mask
from perception_nodes.lanes.tracing import values_at

MIN_SAFE_ROWS = 3
MIN_EGO_SCORE = 0.5
MIN_EGO_SCORE_BESIDE_RIM = 0.9
EGO_ON_RIM_AND_PAINT = 0.33, 0.44
MIN_EGO_SHARE = 0.75  # The network must take this share of a row's cells for the ego lane.
MIN_EGO_SHARE_IF_ONE = 0.45
# These shares of a lane's width, at each side, may hold a wing mirror or a hedge without ending the safe area.
MARGIN_SHARE = 0.04
EDGE_MARGIN_SHARE = 0.2
BONNET_RIM_ROWS = 4  # A bonnet is curved, so this many rows show both it and the road.
MAX_EGO_ON_BONNET = 0.2
MAX_HIDDEN_SHARE = 0.4
FINE = 4  # The outline is drawn on a grid that is this much finer than the network's.
_SQUARE, _BESIDE_LINE = np.ones((3, 3), np.uint8), np.ones((3, 5), np.uint8)


@dataclass(frozen=True)
class SafeArea:
    polygon: Points
    limit: Limit
    is_ego_lane: bool  # The lines bound one lane, even if something stands in it.


def safe_area(sides: Sides, own: Sides, is_one: bool, ego: Mask, blocked: Mask, unseen: Mask, size: Size) -> SafeArea:
    """What every rule leaves of a lane, and which of them ends it. Of two that end it alike, the first is named.

    Only the part between the `own` sides is offered, but the rules hold for the whole lane. `is_one` says that its
    width or its past already shows it to be one lane.
    """
    grid = size_of(ego)
    core = lane = core_of(sides, grid)
    is_ego = ego >= MIN_EGO_SCORE
    first, last = rows_of_one_lane(core, is_ego | blocked, is_ego, MIN_EGO_SHARE_IF_ONE if is_one else MIN_EGO_SHARE)
    if first >= 0 and not begins_at_vehicle(core, ego, first):
        first = last = -1
    if first >= 0:
        core = driven_cells(core, sides, is_ego, first)
    ends: dict[Cause, int] = {"obstacle": row_before(core, blocked), "unseen": row_before(core, unseen), "range": last}
    cause = max(ends, key=lambda cause: ends[cause])
    polygon = no_points()
    if first - ends[cause] + 1 >= MIN_SAFE_ROWS:
        free = np.where(blocked | unseen, np.float32(0), off_the_rim(ego, lane, sides))
        polygon = outline(own, free, first, ends[cause], size)
    if not len(polygon) and (cause == "range" or (first < 0 and not ends[cause] > 0.5 * grid[1])):
        return SafeArea(polygon, Limit("no_way"), False)
    row = min(ends[cause], grid[1] - 1)
    columns = np.flatnonzero(core[row])
    where = into_picture(np.column_stack([columns, np.full(len(columns), row)]), grid, size)
    return SafeArea(
        polygon, Limit.amid(cause, where), first >= 0 and (len(polygon) > 0 or in_plain_view(sides, blocked))
    )


def in_plain_view(sides: Sides, blocked: Mask) -> bool:
    """The network draws lines on behind traffic. Where most of one is such a guess, it gives no metres."""
    hidden = (values_at(blocked.view(np.uint8), line).mean() for line in sides.points if line is not None)
    return all(share <= MAX_HIDDEN_SHARE for share in hidden)


def core_of(sides: Sides, grid: Size) -> Mask:
    """The lane less its margins. Without a line on one side it reaches the picture's border there."""
    lane = lane_mask(*sides.points, grid)
    from_left = lane.cumsum(axis=1, dtype=np.int16)
    left, right = (MARGIN_SHARE if line else 0 for line in (sides.left, sides.right))
    widths = from_left[:, -1:]
    # Where a line runs across the picture, the cells on it are margin too.
    inside = cv2.erode(lane, _SQUARE[:, :1]).view(bool)
    return np.asarray(inside & (from_left > 0.5 + left * widths) & (from_left < 0.5 + (1 - right) * widths))


def rows_of_one_lane(core: Mask, may_be_ego: Mask, is_ego: Mask, min_share: float) -> tuple[int, int]:
    """The nearest and the farthest row of the first stretch that the network's own ego map agrees with.

    Were a line missed, the lane would reach to the next line or to the picture's border, and the map would cover only
    a part of it. The stretch need not begin on the lowest row, which may show a bonnet. Without one, both are -1.
    """
    cells, agreed = _three_rows(core), _three_rows(core & may_be_ego)
    good = (agreed >= min_share * cells) & core.any(axis=1)
    runs = [(top, end) for top, end in row_runs(good[None])[0] if end - top >= MIN_SAFE_ROWS and is_ego[top:end].any()]
    return (runs[-1][1] - 1, runs[-1][0]) if runs else (-1, -1)


def begins_at_vehicle(core: Mask, ego: Mask, nearest_row: int) -> bool:
    """Whether all below a stretch can be a bonnet. Where the ego map shows some lane there, the stretch would float."""
    # A bonnet is domed, so the lane may show on both sides of it.
    below, columns = nearest_row + 1 + BONNET_RIM_ROWS, np.flatnonzero(core[nearest_row])
    middle = ego[below:, columns[len(columns) // 3] : columns[-1 - len(columns) // 3] + 1]
    return bool(middle.sum() <= MAX_EGO_ON_BONNET * middle.size)


def driven_cells(core: Mask, sides: Sides, is_ego: Mask, nearest_row: int) -> Mask:
    """The cells in which a hazard ends the safe area. One beside them is only left out of it."""
    # Plants line a trail, and its sides are vague. So there the margin is measured in the ego map.
    driven = core.copy()
    for side, order in (sides.left or sides.right, 1), (sides.right or sides.left, -1):
        if side and side.kind == "edge":
            outside = np.cumsum((is_ego & core)[:, ::order], axis=1, dtype=np.float32)
            driven[:, ::order] &= outside >= EDGE_MARGIN_SHARE * outside[:, -1:]
    # Over the bonnet the vehicle drives straight to where the lane begins.
    rim = max(0, nearest_row - BONNET_RIM_ROWS)
    if nearest_row < len(core) - MIN_SAFE_ROWS:
        driven[rim:] = core[rim:] & driven[rim]
    return driven


def _three_rows(cells: Mask) -> Array:
    """Counts over each row and its neighbours. One row alone may lie on broad tape, where the lane turns."""
    return np.convolve(cells.sum(axis=1), (1, 1, 1), "same")


def row_before(core: Mask, hazard: Mask) -> int:
    """The last row in front of the nearest hazard in the lane, with one to spare. It is -2 without any."""
    rows = np.flatnonzero((core & hazard).any(axis=1))
    return int(rows[-1]) + 2 if len(rows) else -2


def off_the_rim(ego: Mask, core: Mask, sides: Sides) -> Mask:
    """Paint belongs half to the lane, but tape may be a mat's rim. The ego map then ends short of its middle.

    Beside such a line, the map must be surer than elsewhere.
    """
    on_line = min(median(values_at(ego, line.points[: len(line.points) // 2]).tolist()) for line in sides.lines)
    needed = float(np.interp(on_line, EGO_ON_RIM_AND_PAINT, (MIN_EGO_SCORE_BESIDE_RIM, MIN_EGO_SCORE)))
    if needed == MIN_EGO_SCORE:
        return ego
    return np.where(cv2.erode(core.view(np.uint8), _BESIDE_LINE), ego, ego * (MIN_EGO_SCORE / needed))


def outline(sides: Sides, ego: Mask, nearest_row: int, farthest_row: int, size: Size) -> Points:
    """The part between two rows that is both between the lines and in the ego map, and connected to its near end."""
    grid = size_of(ego)
    fine = FINE * grid[0], FINE * grid[1]
    left, right = (None if line is None else rescale(line, grid, fine) for line in sides.points)
    rows = np.s_[FINE * farthest_row : FINE * (nearest_row + 1)]
    area: Mask = lane_mask(left, right, fine)[rows] & (
        cv2.resize(cv2.convertScaleAbs(ego, alpha=255), fine)[rows] >= int(256 * MIN_EGO_SCORE)
    )
    # Without its necks of a pixel or two, an outline cannot touch itself.
    area = cv2.morphologyEx(area, cv2.MORPH_OPEN, _SQUARE)
    contours = cv2.findContours(area, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(0, FINE * farthest_row))[0]
    at_start = [each for each in contours if each[:, 0, 1].max() >= FINE * (nearest_row + 1 - MIN_SAFE_ROWS)]
    if not at_start:
        return no_points()
    corners = cv2.approxPolyDP(max(at_start, key=cv2.contourArea), 0.9, True)[:, 0]
    if np.ptp(corners[:, 1]) < FINE * (MIN_SAFE_ROWS - 1) or len({*map(tuple, corners.tolist())}) < max(
        3, len(corners)
    ):
        return no_points()
    # The outermost pixels stand for the picture's border.
    return np.asarray(corners * np.subtract(size, 1) / np.subtract(fine, 1))
