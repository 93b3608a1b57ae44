"""The rules that make a track safe. Each gives the part of the route that it allows, and the shortest counts."""

import numpy as np

from perception_nodes.core.arrays import Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.limit import Cause
from perception_nodes.rail.routing import RAIL_MARGIN_SHARE, Route

MIN_TRACK_SCORE, MIN_WIDENING_TRACK_SCORE = 0.85, 0.93
MIN_RAIL_SCORE = 0.33
RAIL_SEARCH_CELLS = np.arange(-2, 3)
OVERHANG_GAUGES = 0.15  # What stands this close outside a rail is in the way too.
STOP_SHORT_GAUGES = 0.2  # An obstacle's foot scores lower than its body, so the safe area ends this far before it.
# The network may find a body and miss its legs. So over these heights of a thing, the margin grows to their length.
BODY_GAUGES, LEGS_GAUGES = (0.35, 0.6), 0.7
MIN_STOP_SHORT_ROWS = 4  # Far ahead, a few rows span many metres of track.
MIN_GAUGE_CELLS = 7.0
MIN_FOOT_ROWS, MAX_FOOT_GAUGES = 4, 1.2


def is_certain(track: Corridor, reachable: Mask, may_be_road: bool) -> bool:
    """A real track scores high throughout, and a road or a furrow only just passes for one.

    Only a switch makes a track widen with distance, so one that does `may_be_road`, and must score higher still.
    """
    least = MIN_WIDENING_TRACK_SCORE if may_be_road else MIN_TRACK_SCORE
    return bool(np.average(track.means(reachable), weights=track.widths) >= least)


def has_rails(track: Corridor, rails: Mask) -> bool:
    """The segmentation must find a rail along each border. A border outside the picture cannot be judged."""
    for border in track.left, track.right:
        inside = (border >= 0) & (border < rails.shape[1])
        columns = np.clip(border[inside, None].round() + RAIL_SEARCH_CELLS, 0, rails.shape[1] - 1).astype(int)
        if inside.any() and rails[track.rows[inside, None].astype(int), columns].max(axis=1).mean() < MIN_RAIL_SCORE:
            return False
    return True


def swept(track: Corridor) -> Corridor:
    """The way that a train needs, on the grid."""
    return track.widened(OVERHANG_GAUGES * track.widths + 1)


def before_obstacle(track: Corridor, blocked: Mask, least_margin: float) -> Corridor:
    stop = swept(track).across(blocked).max(axis=1)
    if not stop.any():
        return track
    first = int(stop.argmax())
    # Only a tall thing can have legs, so a speck of ballast keeps the least margin.
    height = len(track[first:].until(~stop[first:])) / track.widths[first]
    margin = max(least_margin, float(np.interp(height, BODY_GAUGES, (STOP_SHORT_GAUGES, LEGS_GAUGES))))
    return track.until(stop, margin)[: max(0, first - MIN_STOP_SHORT_ROWS)]


def unless_approach_is_blocked(track: Corridor, blocked: Mask) -> Corridor:
    """The track may begin above the bottom row because something stands in front of it."""
    approach = blocked[int(track.rows[0]) :, max(0, int(track.left[0])) : int(track.right[0]) + 1]
    return track[:0] if approach.any() else track


def before_gap(track: Corridor, reachable: Mask) -> Corridor:
    """The rails are drawn across a short gap in the map, but something may lie there."""
    return track.until(track.means(reachable) < 0.5, STOP_SHORT_GAUGES)


def before_unread_switch(route: Route, max_doubt: float) -> Corridor:
    """The suspicion of a switch is enough to end the safe area, though not to report one."""
    return route.way.until(route.doubt >= max_doubt)


def unless_two_tracks_at_foot(track: Corridor, rails: Mask) -> Corridor:
    """Near a frog the map may span two tracks at the picture's foot, and nothing tells which is the train's.

    It is then wider there than the far gauge lets expect, and has a rail inside it.
    """
    foot, far = track[: max(MIN_FOOT_ROWS, len(track) // 8)], track[len(track) // 2 :]
    if len(far) < MIN_FOOT_ROWS:
        return track
    expected = np.polyval(np.polyfit(far.rows, far.widths, 1), foot.rows)
    if foot.widths.mean() <= MAX_FOOT_GAUGES * expected.mean():
        return track
    inside = foot.widened(-RAIL_MARGIN_SHARE * foot.widths - 1).across(rails).max(axis=1)
    return track[:0] if inside.mean() >= MIN_RAIL_SCORE else track


def before_lost_switch(track: Corridor, gauge: float) -> Corridor:
    """Where earlier frames showed a switch and this one does not, the track beyond it may be either route."""
    return track.until(track.widths < gauge)


def within_sight(track: Corridor) -> Corridor:
    """Where the track is only a few cells wide, a person or a switch on it would go unseen."""
    return track.until(track.widths < MIN_GAUGE_CELLS)


def before(track: Corridor, things: Mask, least_margin: float = STOP_SHORT_GAUGES) -> Corridor:
    return min(before_obstacle(track, things, least_margin), unless_approach_is_blocked(track, things), key=len)


def safe_part(
    route: Route, reachable: Mask, rails: Mask, blocked: Mask, unseen: Mask, switch_doubt: float, least_margin: float
) -> tuple[Corridor, Cause]:
    """What every rule leaves of a route, and which of them ends it. Of two that end it alike, the first is named.

    At least `least_margin` gauges of the way are left free before any obstacle.
    """
    track = route.way
    parts: dict[Cause, Corridor] = {
        "range": within_sight(route.sure),
        "unseen": before(track, unseen),
        "obstacle": min(before(track, blocked, least_margin), before_gap(track, reachable), key=len),
        "switch": min(before_unread_switch(route, switch_doubt), unless_two_tracks_at_foot(track, rails), key=len),
    }
    cause = min(parts, key=lambda cause: len(parts[cause]))
    return route.sure[: len(parts[cause])], cause
