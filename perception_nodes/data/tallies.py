"""What the tasks' metrics share.

A frame is scored into named tallies, which add up over frames. Most are a pair (part, whole), whose
quotient is the figure. Adding up is also what lets the report resample frames for its intervals.
"""

from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from perception_nodes.core.arrays import OBSTACLE, Array, Mask, Size
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import from_json, polygon_mask

Tallies = dict[str, Array]
Scored = TypeVar("Scored", contravariant=True)
MIN_USEFUL_COVERAGE = 0.5  # A safe area that covers less of what is clear is a false stop.
BOTH_SIDES_MEANINGS = {
    "obstacles_overrun": "Share of obstructed frames whose safe area overlaps the obstacle. Lower is better.",
    "false_stops": "Share of frames whose safe area covers under half of what is clear. Lower is better.",
    "collapses_a_minute": "How often in a minute of a sequence a false stop begins. Lower is better.",
}
SAFE_WAY_MEANINGS = {
    "safe_precision": "Share of the safe area that lies on the true way, short of any labelled obstacle.",
    "safe_coverage": "Share of the true way, up to the first labelled obstacle, that is in the safe area.",
    **BOTH_SIDES_MEANINGS,
}


@dataclass(frozen=True)
class Output:
    """What a detector or a node gave for one frame: the result's JSON, and its mono8 maps by name."""

    record: dict[str, Any]
    maps: dict[str, Mask]

    def safe_mask(self, size: Size) -> Mask:
        return polygon_mask(from_json(self.record["safe_area"]), size)


class Metrics(Protocol[Scored]):
    """A task's `metrics` module."""

    HEADLINES: tuple[str, ...]  # Frames are ranked by the first of these figures that their labels give.
    MEANINGS: dict[str, str]

    def score(self, output: Output, label: Scored) -> Tallies: ...
    def summarise(self, totals: Tallies) -> dict[str, float]: ...


def ratio(part: Any, whole: Any = 1) -> Array:
    return np.array([part, whole], np.float64)


def share(found: Mask, within: Mask) -> Array:
    """The tally of how much of `within` is `found`."""
    return ratio(np.count_nonzero(found & within), np.count_nonzero(within))


def iou(first: Mask, second: Mask) -> Array:
    both = np.count_nonzero(first & second)
    return ratio(both, np.count_nonzero(first) + np.count_nonzero(second) - both)


def per_frame(tally: Array) -> Array:
    """Give a frame one vote, whatever its size, and none if it has nothing to measure."""
    return ratio(tally[0] / tally[1]) if tally[1] else ratio(0, 0)


def false_stop(coverage: Array) -> Array:
    """A frame's vote, from the tally of how much of what is clear it calls safe."""
    return ratio(coverage[0] < MIN_USEFUL_COVERAGE * coverage[1], coverage[1] > 0)


def quotients(totals: Tallies) -> dict[str, float]:
    """The figure of each pair that has something in it."""
    return {name: float(pair[0] / pair[1]) for name, pair in totals.items() if pair.shape == (2,) and pair[1]}


def safe_way_tallies(safe: Mask, way: Corridor | None, space: Mask) -> Tallies:
    """Score a safe area against the true way, which ends at the first labelled obstacle."""
    truth = np.zeros_like(safe)
    overruns = ratio(0, 0)
    if way:
        obstacle = space == OBSTACLE
        # A few pixels brushing the border do not block the way.
        blocked = way.across(obstacle).sum(axis=1) > 0.05 * way.widths + 1
        truth = way.until(blocked).coverage((safe.shape[1], safe.shape[0])) >= 0.5
        if blocked.any():
            overlap = way.across(obstacle & safe)[blocked].sum()
            overruns = ratio(overlap > 0.02 * way.across(obstacle)[blocked].sum())
    coverage = share(safe, truth)
    both_sides = {"obstacles_overrun": overruns, "false_stops": false_stop(coverage)}
    return {"safe_precision": share(truth, safe), "safe_coverage": coverage, **both_sides}
