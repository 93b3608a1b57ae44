"""Following each facing switch through a sequence, from first sight until it is passed.

A switch's distance is one over the gauge at its toe, in pixels. That is proportional to metres, so it falls evenly
while the train keeps its speed.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from perception_nodes.core.arrays import Array, Size
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.sequence import USUAL_FRAME_SECONDS
from perception_nodes.rail.result import Direction, Switch
from perception_nodes.rail.routing import Sighting
from perception_nodes.rail.safe_area import MIN_RAIL_SCORE
from perception_nodes.rail.switch_evidence import Evidence
from perception_nodes.rail.switch_patches import MIN_GAUGE_PIXELS

MAX_UNSEEN_SECONDS = 0.35  # After longer, a switch in the same place may be the next one.
GAUGE_GROWTH = (0.7, 1.6)  # From one sighting to the next, the gauge at a switch's toe changes by such a factor.
MIN_ESTABLISHING_SIGHTINGS = 2
SMOOTHING_SECONDS = 0.15
FROG_SECONDS = 0.7  # A frog can still be in view this long after the maps last showed the train on its switch.
MIN_BLADES_ALONE_CONFIDENCE = 0.995  # Blades are sometimes imagined on plain track, where the maps show no fork.
BOX_GAUGES = np.array([[-0.75, -0.5], [0.75, 0.125]])  # These are two corners of a switch's box, from its toe.


@dataclass
class TrackedSwitch:
    gauge: float  # This is the gauge where it was last sighted.
    distance: float
    speed: float = 0.0  # The distance falls by this much in a second.
    evidence: Evidence = field(default_factory=Evidence)
    odds: float = 0.0  # These are the log-odds of right.
    unseen_seconds: float = 0.0
    passed: bool = False  # Its toe has gone below the picture, and the train is on it or about to be.
    in_maps: bool = False  # The maps have surely shown it, with both its routes.
    plain_sightings: int = 0  # In this many frames its blades were read, or the maps left no doubt of it.
    doubted_seconds: float = math.inf  # The last of those frames came this long ago.
    has_trackwork: bool = False  # Its blades were read, or an inner rail was found. Until then it is not reported.
    may_be_frog: bool = False  # It came into sight while the train was on another switch.

    @property
    def established(self) -> bool:
        """One plain sighting may be a trailing switch or guard rails, and counts for its own frame alone."""
        return self.plain_sightings >= MIN_ESTABLISHING_SIGHTINGS

    @property
    def confirmed(self) -> bool:
        return self.doubted_seconds <= MAX_UNSEEN_SECONDS * self.established


class SwitchTracker:
    def __init__(self, min_confidence: float) -> None:
        self._min_confidence = min_confidence
        self._switches: list[TrackedSwitch] = []
        self._seconds_off_switch = math.inf

    @property
    def _is_on_switch(self) -> bool:
        return self._seconds_off_switch < FROG_SECONDS

    def next_frame(self, elapsed: float) -> None:
        elapsed = elapsed or USUAL_FRAME_SECONDS
        self._seconds_off_switch += elapsed
        for switch in self._switches:
            switch.unseen_seconds += elapsed
            switch.doubted_seconds += elapsed
            switch.distance = max(0.0, switch.distance - max(0.0, switch.speed) * elapsed)
        self._switches = [switch for switch in self._switches if switch.unseen_seconds <= MAX_UNSEEN_SECONDS]

    def sight(self, sighting: Sighting, gauge: float, probabilities: Array) -> TrackedSwitch:
        """The switch that has this gauge in pixels at its toe, with this frame's reading of its blades added."""
        alike = [s for s in self._switches if s.unseen_seconds and GAUGE_GROWTH[0] < gauge / s.gauge < GAUGE_GROWTH[1]]
        switch = min(alike, key=lambda s: abs(math.log(gauge / s.gauge)), default=None)
        if switch is None:
            switch = TrackedSwitch(gauge, 1 / gauge, may_be_frog=self._is_on_switch)
            self._switches.append(switch)
        elif not sighting.passed and not switch.passed:
            _correct(switch, 1 / gauge)
        switch.passed |= sighting.passed
        switch.odds = switch.evidence.weigh(probabilities, switch.passed, switch.unseen_seconds)
        switch.gauge, switch.unseen_seconds = gauge, 0.0
        in_maps = sighting.certain and sighting.divides
        switch.in_maps = in_maps or (switch.in_maps and switch.established)
        # Where the track is too narrow for its blades to show, its far tip easily passes for a fork.
        plain_in_maps = in_maps and gauge >= MIN_GAUGE_PIXELS and not switch.may_be_frog
        is_read = self.direction(switch) != "unknown"
        switch.has_trackwork |= is_read or sighting.inner_rail_score >= MIN_RAIL_SCORE
        if plain_in_maps or is_read:
            switch.plain_sightings, switch.doubted_seconds = switch.plain_sightings + 1, 0.0
        if switch.passed and switch.confirmed:
            self._seconds_off_switch = 0.0
        return switch

    def direction(self, switch: TrackedSwitch) -> Direction:
        if switch.may_be_frog and self._is_on_switch:  # A frog's wing rails look like blades.
            return "unknown"
        if _confidence(switch) < max(self._min_confidence, 0 if switch.in_maps else MIN_BLADES_ALONE_CONFIDENCE):
            return "unknown"
        return "right" if switch.odds > 0 else "left"

    def sighted_any(self) -> bool:
        """Whether this frame has shown a switch so far."""
        return any(switch.confirmed and not switch.unseen_seconds for switch in self._switches)

    def lost_gauge(self) -> float:
        """The gauge at the nearest switch ahead that this frame does not show, or 0."""
        lost = [s for s in self._switches if s.confirmed and s.unseen_seconds and not s.passed]
        return max((s.gauge for s in lost), default=0.0)

    def switches(self, track: Corridor, size: Size) -> list[Switch]:
        """The confirmed switches, the nearest first, each placed on a track that is given in pixels."""
        found, gauges = [], np.minimum.accumulate(track.widths)
        for switch in sorted(self._switches, key=lambda switch: switch.distance):
            if not (switch.confirmed and switch.has_trackwork) or (switch.passed and switch.unseen_seconds):
                continue
            # A toe that has gone below the picture is shown on its lowest row.
            remaining = min(1.0, switch.distance * gauges[0])
            gauge = gauges[0] if remaining < 1 else 1 / switch.distance
            toe = [np.interp(-gauge, -gauges, values) for values in ((track.left + track.right) / 2, track.rows)]
            corners = np.clip([*(toe + gauge * BOX_GAUGES), toe], 0, np.subtract(size, 1))
            x0, y0, x1, y1, x, y = corners.ravel().tolist()
            direction = self.direction(switch)
            confidence = 0.0 if direction == "unknown" else _confidence(switch)
            found.append(Switch((x0, y0, x1, y1), direction, confidence, (x, y), float(remaining)))
        return found


def _confidence(switch: TrackedSwitch) -> float:
    return 1 / (1 + math.exp(-abs(switch.odds)))


def _correct(switch: TrackedSwitch, measured: float) -> None:
    """An alpha-beta filter, since the maps place a toe only roughly."""
    alpha = 1 - math.exp(-switch.unseen_seconds / SMOOTHING_SECONDS)
    innovation = measured - switch.distance
    switch.distance += alpha * innovation
    switch.speed -= alpha**2 / (2 - alpha) * innovation / switch.unseen_seconds
