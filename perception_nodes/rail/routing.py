"""Following the track through its facing switches, as far as each of them can be read."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.rail.geometry import Stretch, TrackMap, row_means

MAX_SWITCHES = 4
MIN_GAUGE_ROWS = 5
CLOSE_SPAN = 1.4  # gauges; each route is then within a fifth of a gauge of their middle
MAX_SPAN = 2.4  # gauges; two routes that overlap are at most two wide, so more means a third


@dataclass(frozen=True)
class Sighting:
    """A facing switch, on the grid."""

    toe: tuple[float, float]
    gauge: float
    track: Corridor | None  # one gauge wide, midway between its routes, from the bottom row on; None if unknown
    passed: bool  # its toe is no farther than the bottom row


@dataclass
class Route:
    """`doubt` is each row's score for a switch that has not been read."""

    way: Corridor = field(default_factory=lambda: Corridor(*np.zeros((3, 0))))
    doubt: Array = field(default_factory=lambda: np.zeros(0))

    def extend(self, way: Corridor, doubt: Array) -> None:
        self.way, self.doubt = self.way + way, np.concatenate([self.doubt, doubt[: len(way)]])


class Router:
    def __init__(self, tracks: TrackMap, forked: Mask, threshold: float, doubt: float) -> None:
        self.tracks, self.forked, self.threshold, self.doubt = tracks, forked, threshold, doubt

    def follow(self, stretch: Stretch, read: Callable[[Sighting], str]) -> Route:
        """`read` gives a switch's direction: left, right or unknown."""
        route = Route()
        for count in range(MAX_SWITCHES + 1):
            scores, toe = self._scan(stretch, after_switch=count > 0)
            route.extend(stretch.way[:toe], scores)
            if toe == len(stretch.way):
                break
            both, branches = stretch.way[toe:], self.tracks.branches(stretch)
            gauge = self._gauge(route.way, both, branches)
            direction = read(_sighting(route.way, both, gauge)) if count < MAX_SWITCHES else "unknown"
            if direction == "unknown" or gauge is None:
                route.extend(_either_route(both, gauge), np.ones(len(both)))
                break
            # The score begins to rise a little before the toe.
            route.doubt[np.logical_and.accumulate(route.doubt[::-1] >= self.doubt)[::-1]] = 0
            taken = _one_route(both, gauge(both.rows), direction)
            route.extend(taken, np.zeros(len(taken)))
            if len(taken) < len(both) or len(branches) != 2:
                break
            stretch = branches[direction == "right"]
        return route

    def _scan(self, stretch: Stretch, after_switch: bool) -> tuple[Array, int]:
        """Each row's switch score, and the index of the first toe, or the length if there is none."""
        way = stretch.way
        scores = row_means(way, self.forked)
        if after_switch and len(way):
            scores[: 2 + int(way.widths[0] / 8)] = 0  # the last switch's score has yet to fade
        at_switch = (scores >= self.threshold) | self.tracks.widening(way)
        at_switch[-1:] |= bool(stretch.heads)
        return scores, len(way.until(at_switch))

    def _gauge(self, before: Corridor, both: Corridor, branches: list[Stretch]) -> np.poly1d | None:
        """The gauge by row, which on flat ground is a straight line, from where there is only one track."""
        single = sum((branch.way[1 : self._scan(branch, True)[1]] for branch in branches), before)
        whole = self.tracks.whole(single)
        if len(set(single.rows[whole])) < MIN_GAUGE_ROWS:
            return None
        line = np.poly1d(np.polyfit(single.rows[whole], single.widths[whole], 1))
        plausible = line[1] > 0.05 and 0.6 * both.widths[0] < line(both.rows[0]) < 1.2 * both.widths[0] + 1
        return line if plausible else None


def _sighting(before: Corridor, both: Corridor, gauge: np.poly1d | None) -> Sighting:
    toe, width = (float(both.left[0] + both.right[0]) / 2, float(both.rows[0])), float(both.widths[0])
    if gauge is None:
        return Sighting(toe, width, None, not len(before))
    way = before + both
    middle, half = (way.left + way.right) / 2, gauge(way.rows) / 2
    track = Corridor(way.rows, middle - half, middle + half).until(half <= 0)
    return Sighting(toe, float(gauge(toe[1])), track, not len(before))


def _either_route(both: Corridor, gauge: np.poly1d | None) -> Corridor:
    """Midway between two routes, for as long as that is close to both of them."""
    if gauge is None:
        return both[:0]
    half = np.minimum(gauge(both.rows), both.widths) / 2
    return both.widened(half - both.widths / 2).until(both.widths > 2 * half * CLOSE_SPAN)


def _one_route(both: Corridor, gauge: Array, direction: str) -> Corridor:
    """One of two routes that overlap. Its outer rail is the border of both, and the other lies a gauge from that."""
    gauge = np.minimum(gauge, both.widths)
    span = both.widths / np.maximum(gauge, 1e-3)
    sides = (both.left, both.left + gauge) if direction == "left" else (both.right - gauge, both.right)
    # Where the span narrows, one route has been lost from the map, and it may be ours.
    return Corridor(both.rows, *sides).until((span > MAX_SPAN) | (span < np.maximum.accumulate(span) - 0.25))
