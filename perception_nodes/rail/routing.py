"""Following the track through its facing switches, as far as each of them can be read."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.rail.gauge import fit_gauge
from perception_nodes.rail.geometry import Stretch, TrackMap

MAX_SWITCHES = 4
SUSPICION = 0.06  # the least switch score at which the blades are looked for
# In gauges, the span of both routes.
CLOSE_SPAN = 1.4  # each route is still within a fifth of a gauge of their middle
MAX_SPAN = 2.4  # two routes that overlap span at most two, so more means a third


@dataclass(frozen=True)
class Sighting:
    """What may be a facing switch, on the grid."""

    toe: tuple[float, float]
    gauge: float
    nearest_gauge: float  # where the track comes into view, or leaves the previous switch
    track: Corridor  # one gauge wide, midway between the routes, from the bottom row on
    passed: bool  # the toe is no farther than the bottom row
    certain: bool  # false: it is a switch only if its blades can be read


@dataclass
class Route:
    """`doubt` is each row's score for a switch that has not been read."""

    way: Corridor = field(default_factory=lambda: Corridor(*np.zeros((3, 0))))
    doubt: Array = field(default_factory=lambda: np.zeros(0))
    passed: bool = False  # it begins on a switch

    def extend(self, way: Corridor, doubt: Array | float) -> None:
        self.way += way
        self.doubt = np.concatenate([self.doubt, np.broadcast_to(doubt, len(way))])


@dataclass(frozen=True)
class Router:
    tracks: TrackMap
    forked: Mask
    rails: Array  # the rail class's score, for each part of a cell
    threshold: float
    known_gauge: np.poly1d | None = None  # by row, from earlier frames; for when the toe has passed

    def follow(self, stretch: Stretch, read: Callable[[Sighting], str]) -> Route:
        """`read` gives a switch's direction: left, right or unknown."""
        route = Route()
        for count in range(MAX_SWITCHES):
            scores, toe, certain = self._scan(stretch, after_switch=count > 0)
            route.extend(stretch.way[:toe], scores[:toe])
            if not (both := stretch.way[toe:]):
                break
            route.passed |= not route.way
            single = self._one_gauge_wide(route.way + both, bool(stretch.heads), not route.way)
            middle = float(both.left[0] + both.right[0]) / 2, float(both.rows[0])
            gauge = single.widths[len(route.way) :]
            nearest = float(single.widths[len(route.way) - toe])
            direction = read(Sighting(middle, float(gauge[0]), nearest, single, not route.way, certain))
            span = both.widths / gauge
            if direction == "unknown" and not certain:
                route.extend(both, scores[toe:])
                break
            # If the map shows only one route, it need not be the one that is set.
            if direction == "unknown" or span.max() < CLOSE_SPAN:
                route.extend(single[len(route.way) :].until(span > CLOSE_SPAN), 1)
                break
            # The score begins to rise a little before the toe.
            route.doubt[np.logical_and.accumulate(route.doubt[::-1] >= SUSPICION)[::-1]] = 0
            route.extend(taken := _one_route(both, gauge, direction), 0)
            if len(taken) < len(both) or len(stretch.heads) != 2:
                break
            stretch = self.tracks.branch(stretch, direction == "right")
        return route

    def _scan(self, stretch: Stretch, after_switch: bool) -> tuple[Array, int, bool]:
        """Each row's switch score; the first toe's index, or else the length; and whether a switch surely is there."""
        way = stretch.way
        scores = way.means(self.forked)
        if after_switch and way:
            scores[: 2 + int(way.widths[0] / 8)] = 0  # the last switch's score has yet to fade
        sure = (scores >= self.threshold) | self.tracks.widening(way)
        sure[-1:] |= bool(stretch.heads)
        rising = scores >= max(SUSPICION, 0.6 * min(scores.max(initial=0), self.threshold / 0.6))
        return scores, len(way.until(sure | rising)), bool(sure.any())

    def _one_gauge_wide(self, way: Corridor, divides: bool, passed: bool) -> Corridor:
        if passed and self.known_gauge:
            gauge = np.maximum(self.known_gauge(way.rows), 0.5)
        else:
            gauge = fit_gauge(way, self.tracks.whole(way), divides, self.rails.mean(axis=0))
        return way.widened((gauge - way.widths) / 2)


def _one_route(both: Corridor, gauge: Array, direction: str) -> Corridor:
    """One of two routes that overlap. Its outer rail is the border of both, and the other lies a gauge from that."""
    gauge = np.minimum(gauge, both.widths)
    span = both.widths / gauge
    sides = (both.left, both.left + gauge) if direction == "left" else (both.right - gauge, both.right)
    # Where the span narrows, one route has been lost from the map, and it may be ours.
    return Corridor(both.rows, *sides).until((span > MAX_SPAN) | (span < np.maximum.accumulate(span) - 0.25))
