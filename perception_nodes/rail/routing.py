"""Following the track through its facing switches, as far as each of them can be read.

From a switch's toe to its frog the two routes overlap, and the map shows only the span of both.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.rail.gauge import fit_gauge
from perception_nodes.rail.geometry import Stretch, TrackMap

MAX_SWITCHES = 4
MIN_SUSPICION_SCORE = 0.06  # From this switch score on, the blades are looked for.
TOE_SHARE_OF_PEAK = 0.6  # The toe lies where the switch score has risen to this share of its peak.
CLOSE_SPAN_GAUGES = 1.4  # Within this span, each route is less than a fifth of a gauge from the middle of both.
MAX_SPAN_GAUGES = 2.4  # Two routes that overlap span at most two gauges, so more means a third route.
MIN_LEAD_SPANS = 0.4  # A toe lies at least this many rows before its frog, for each cell that both routes span there.
MAX_NARROWING_GAUGES = 0.25
MAX_GAUGE_ERROR_CELLS = 2.5  # The fitted gauge is right at the toe, and up to this much too wide at the frog.
RAIL_MARGIN_SHARE = 0.12  # A rail that is farther inside a track than this share of its width is none of its own.
MIN_RAIL_MARGIN_CELLS = 1.5
INNER_RAIL_ROWS = 3


@dataclass(frozen=True)
class Sighting:
    """What may be a facing switch, on the grid."""

    gauge: float  # This is the gauge at its toe.
    nearest_gauge: float  # This is the gauge where the track comes into view, or leaves the previous switch.
    track: Corridor  # It is one gauge wide and runs midway between the routes, from the bottom row on.
    passed: bool  # The toe is no farther than the bottom row.
    certain: bool  # Otherwise it is a switch only if its blades can be read.
    divides: bool  # The map shows both routes.
    inner_rail_score: float  # The segmentation finds a rail between the outer ones of both routes this surely.


@dataclass
class Route:
    """`doubt` is each row's score for a switch that has not been read."""

    way: Corridor = field(default_factory=lambda: Corridor(*np.zeros((3, 0))))
    doubt: Array = field(default_factory=lambda: np.zeros(0))
    sure: Corridor = field(default_factory=lambda: Corridor(*np.zeros((3, 0))))  # This leaves out a rail's error.
    begins_on_switch: bool = False

    def extend(self, way: Corridor, doubt: Array | float, sure: Corridor | None = None) -> None:
        self.way, self.sure = self.way + way, self.sure + (sure or way)
        self.doubt = np.concatenate([self.doubt, np.broadcast_to(doubt, len(way))])

    def clear_last_doubt(self) -> None:
        """The score begins to rise a little before the toe, which is no cause for doubt once the switch is read."""
        self.doubt[np.logical_and.accumulate(self.doubt[::-1] >= MIN_SUSPICION_SCORE)[::-1]] = 0


@dataclass(frozen=True)
class Router:
    tracks: TrackMap
    forked: Mask
    rails: Mask  # This is the rail class's score.
    threshold: float
    known_gauge: np.poly1d | None = None  # Earlier frames gave it for each row. It serves once the toe has passed.

    def follow(self, stretch: Stretch, read: Callable[[Sighting], str]) -> Route:
        """`read` gives a switch's direction: left, right or unknown."""
        route = Route()
        for count in range(MAX_SWITCHES):
            scores = self._switch_scores(stretch.way, after_switch=count > 0)
            toe, certain = self._find_toe(stretch, scores)
            route.extend(stretch.way[:toe], scores[:toe])
            if not (both := stretch.way[toe:]):
                break
            route.begins_on_switch |= not route.way
            sighting = self._sighting(route.way, stretch, toe, certain)
            direction, midway = read(sighting), sighting.track[len(route.way) :]
            if direction == "unknown" and not certain:
                route.extend(both, scores[toe:])
                break
            if direction == "unknown" or not sighting.divides:
                route.extend(midway.until(both.widths / midway.widths > CLOSE_SPAN_GAUGES), 1)
                break
            route.clear_last_doubt()
            taken = set_route(both, midway.widths, direction)
            route.extend(taken, 0, clear_of_other_route(taken, direction))
            if len(taken) < len(both) or len(stretch.heads) != 2:
                break
            stretch = self.tracks.branch(stretch, direction == "right")
        return route

    def _switch_scores(self, way: Corridor, after_switch: bool) -> Array:
        scores = way.means(self.forked)
        if after_switch and way:
            # The previous switch's score takes a few rows to fade, and more where the track is near.
            scores[: 2 + int(way.widths[0] / 8)] = 0
        return scores

    def _find_toe(self, stretch: Stretch, scores: Array) -> tuple[int, bool]:
        """The index of the first toe, or else the stretch's length; and whether a switch surely is there."""
        sure = (scores >= self.threshold) | self.tracks.widening(stretch.way)
        if stretch.heads:  # Even where the switch score is silent, the routes overlap for some way before they part.
            sure[-max(1, int(MIN_LEAD_SPANS * stretch.way.widths[-1])) :] = True
        rising = scores >= max(MIN_SUSPICION_SCORE, min(TOE_SHARE_OF_PEAK * scores.max(initial=0), self.threshold))
        return len(stretch.way.until(sure | rising)), bool(sure.any())

    def _sighting(self, approach: Corridor, stretch: Stretch, toe: int, certain: bool) -> Sighting:
        both = stretch.way[toe:]
        way = approach + both
        if not approach and self.known_gauge:
            gauge = np.maximum(self.known_gauge(way.rows), 0.5)
        else:
            gauge = fit_gauge(way, self.tracks.whole(way), bool(stretch.heads), self.rails)
        midway = way.widened((gauge - way.widths) / 2)
        at_toe, nearest = midway.widths[[len(approach), len(approach) - toe]].tolist()
        divides = not shows_one_route(both, gauge[len(approach) :])
        return Sighting(at_toe, nearest, midway, not approach, certain, divides, inner_rail_score(both, self.rails))


def inner_rail_score(both: Corridor, rails: Mask) -> float:
    """The rail class's score well inside the span of both routes, on the few rows where it is highest."""
    inside = both.widened(-np.maximum(RAIL_MARGIN_SHARE * both.widths, MIN_RAIL_MARGIN_CELLS))
    return float(np.sort(inside.across(rails).max(axis=1))[-INNER_RAIL_ROWS:].mean())


def shows_one_route(both: Corridor, gauge: Array) -> bool:
    """Where the map shows only one of a switch's routes, that need not be the one that is set."""
    return bool((both.widths / gauge).max() < CLOSE_SPAN_GAUGES)


def set_route(both: Corridor, gauge: Array, direction: str) -> Corridor:
    """One of two routes that overlap. Its outer rail is the border of both, and the other lies a gauge from that."""
    gauge = np.minimum(gauge, both.widths)
    span = both.widths / gauge
    sides = (both.left, both.left + gauge) if direction == "left" else (both.right - gauge, both.right)
    # Where the span narrows, one route has been lost from the map, and it may be ours.
    route_lost = span < np.maximum.accumulate(span) - MAX_NARROWING_GAUGES
    return Corridor(both.rows, *sides).until(route_lost | (span > MAX_SPAN_GAUGES))


def clear_of_other_route(taken: Corridor, direction: str) -> Corridor:
    """The part of the set route that is on it even if its inner rail was placed too far in."""
    error = np.minimum(np.linspace(0, MAX_GAUGE_ERROR_CELLS, len(taken)), taken.widths / 2)
    return Corridor(
        taken.rows, taken.left + error * (direction == "right"), taken.right - error * (direction == "left")
    )
