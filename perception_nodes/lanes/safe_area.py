"""The rules that make a lane safe: both its lines are seen, it is one lane, and nothing stands in it."""

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.limit import Cause
from perception_nodes.core.runs import row_runs
from perception_nodes.lanes.geometry import ego_lane, extend
from perception_nodes.lanes.result import Lane

MIN_SAFE_ROWS = 3
MAX_BONNET_SHARE = 0.5  # The safe area must begin within this share of the lane's rows.
MIN_EGO_SHARE = 0.65  # The network must take this share of a row's cells for the ego lane.


def between_seen_lines(lanes: list[Lane], height: int) -> Corridor | None:
    """The lane between lines -1 and +1. A line that is only remembered must not bound a safe area."""
    lane = ego_lane([line.points for line in lanes if abs(line.position) == 1 and line.confidence], height)
    return lane if lane and len(lane) >= MIN_SAFE_ROWS else None


def where_it_is_one_lane(lane: Corridor, ego_shares: Array) -> Corridor:
    """The longest stretch that the network's own ego map agrees with.

    Were a line missed, the next two would span two lanes, of which the map would cover half. The stretch need not
    begin on the first row, because the map fades where the lane begins, and lines may run on over a bonnet.
    """
    runs = [run for run in row_runs(ego_shares[None] >= MIN_EGO_SHARE)[0] if run[0] <= MAX_BONNET_SHARE * len(lane)]
    return lane[slice(*max(runs, key=lambda run: run[1] - run[0], default=(0, 0)))]


def obstacle_row(lane: Corridor, blocked: Mask) -> float:
    """The row of the nearest obstacle's foot. What stands before the lines begin blocks the way too."""
    left, right = (extend(side, len(blocked)) for side in lane.sides)
    approach = Corridor.of(left, right, len(blocked))
    return float(approach.rows[approach.across(blocked).any(axis=1)].max(initial=-np.inf))


def safe_part(lane: Corridor, ego_shares: Array, blocked: Mask, unseen: Mask) -> tuple[Corridor, Cause]:
    """What every rule leaves of a lane, and which of them ends it. Of two that end it alike, the first is named."""
    one_lane = where_it_is_one_lane(lane, ego_shares)
    parts: dict[Cause, Corridor] = {
        "range": one_lane,
        "unseen": one_lane.until(one_lane.rows <= obstacle_row(lane, unseen) + 1),
        "obstacle": one_lane.until(one_lane.rows <= obstacle_row(lane, blocked) + 1),
    }
    cause = min(parts, key=lambda cause: len(parts[cause]))
    if len(parts[cause]) >= MIN_SAFE_ROWS:
        return parts[cause], cause
    return one_lane[:0], "no_way" if cause == "range" else cause
