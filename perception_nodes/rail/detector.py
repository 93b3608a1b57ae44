"""The track that the train will take, and the part of it that is clear."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from perception_nodes.core import detector
from perception_nodes.core.arrays import Array, Image, Mask, Size, size_of
from perception_nodes.core.backends import open_backend
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import rescale
from perception_nodes.core.settings import ModelSettings, setting
from perception_nodes.rail import switches
from perception_nodes.rail.geometry import TrackMap
from perception_nodes.rail.result import RAIL, RailResult, Switch
from perception_nodes.rail.routing import Route, Router, Sighting
from perception_nodes.rail.switches.evidence import Evidence
from perception_nodes.rail.switches.patches import MIN_GAUGE, cut_patch

MIN_CERTAINTY = 0.85  # the mean score within a real track
OVERHANG = 0.15  # gauges; what stands this close outside a rail is in the way too
STOP_SHORT = 0.2  # gauges; an obstacle's foot scores lower than its body
LOOKS = (1.25, 1.0, 1.6, 0.78, 2.0)  # multiples of the gauge at the toe, which the maps tend to place too far
BLADES_FOUND = 0.02  # the probability of none
GAUGE_ROWS = 20  # that it takes to learn the gauge on each row
SAFE_GAUGE = 7.0  # cells; on a narrower track a person or a switch would go unseen


@dataclass(frozen=True)
class Settings(ModelSettings):
    switch_model: str = setting("", "Model file of the switch classifier; empty for the shipped weights.")
    switch_threshold: float = setting(0.5, "A facing switch lies where its score reaches this.", (0.01, 0.9))
    switch_doubt: float = setting(0.2, "The safe area ends where an unread switch's score reaches this.", (0.01, 0.9))
    switch_confidence: float = setting(0.95, "Below this confidence a switch's direction is unknown.", (0.6, 1.0))
    obstacle_threshold: float = setting(0.25, "The safe area ends where the obstacle score reaches this.", (0.01, 0.9))


class RailDetector(detector.Detector[Settings, RailResult]):
    task = "rail"
    settings_type = Settings
    result_type = RailResult

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        own = replace(self.settings, model=self.settings.switch_model)
        self.classifier = open_backend("switches", switches.__name__, own)

    def _forget(self) -> None:
        self._evidence = Evidence()
        self._gauge: np.poly1d | None = None

    def _interpret(self, maps: list[Array], image: Image, small: Image) -> RailResult:
        size = size_of(image)
        classes, (reachable, forked, blocked) = maps
        classes = classes.reshape(3, -1, *reachable.shape)
        grid, tracks, found = size_of(reachable), TrackMap(reachable), list[Switch]()
        self._evidence.next_frame(self._elapsed)
        first = tracks.first()
        if not first or np.average(first.way.means(reachable), weights=first.way.widths) < MIN_CERTAINTY:
            return RailResult(*size, "nothing_found", "no track leads from the camera")

        def read(sighting: Sighting) -> str:
            switch = self._read(sighting, image, grid)
            if sighting.certain or switch.direction != "unknown":
                found.append(switch)
            return switch.direction

        route = Router(tracks, forked, classes[RAIL], self.settings.switch_threshold, self._gauge).follow(first, read)
        if (whole := tracks.whole(route.way)).sum() >= GAUGE_ROWS and not route.passed:
            self._gauge = np.poly1d(np.polyfit(route.way.rows[whole], route.way.widths[whole], 1))
        left, right = np.split(route.way.polygon(grid, size), 2)
        area = self._clear_part(route, reachable, blocked).polygon(grid, size)
        return RailResult(*size, "ok", "", area, left, right[::-1], found, classes)

    def _read(self, sighting: Sighting, image: Image, grid: Size) -> Switch:
        size = size_of(image)
        gauge, probabilities = sighting.gauge * size[0] / grid[0], np.zeros(3)
        if gauge >= MIN_GAUGE:
            left, right = (rescale(side, grid, size) for side in sighting.track.sides)
            track = Corridor(left[:, 1], left[:, 0], right[:, 0])
            probabilities = self._classify(image, track, gauge, sighting.nearest_gauge / sighting.gauge)
        odds = self._evidence.weigh(gauge, sighting.passed, probabilities)
        confidence = 1 / (1 + math.exp(-abs(odds)))

        # The box on the blades shrinks with the gauge as they recede.
        toe = rescale(np.array(sighting.toe), grid, size)
        corners = toe + gauge * np.array([[-0.75, -0.5], [0.75, 0.125], [0, 0]])
        x0, y0, x1, y1, x, y = np.clip(corners, 0, np.subtract(size, 1)).ravel().tolist()
        if confidence < self.settings.switch_confidence:
            return Switch((x0, y0, x1, y1), "unknown", 0.0, (x, y))
        return Switch((x0, y0, x1, y1), "right" if odds > 0 else "left", confidence, (x, y))

    def _classify(self, image: Image, track: Corridor, gauge: float, nearest: float) -> Array:
        """The toe's place is only roughly known, so look farther and nearer too, until blades are in the patch.

        No look goes beyond `nearest` times the gauge, where it could find the previous switch's blades.
        """
        readings, size = [], self.classifier.card.preprocessing.size
        for scale in dict.fromkeys(min(look, nearest) for look in LOOKS):
            readings += self.classifier(cut_patch(image, track, gauge * scale, size))
            if readings[-1][2] < BLADES_FOUND:
                break
        return min(readings, key=lambda reading: reading[2])

    def _clear_part(self, route: Route, reachable: Mask, blocked: Mask) -> Corridor:
        track, threshold = route.way, self.settings.obstacle_threshold
        if not track:
            return track
        swept = track.widened(OVERHANG * track.widths + 1)
        # The rails are drawn across a short gap in the map, but something may lie there.
        obstructed = (swept.across(blocked).max(axis=1) >= threshold) | (track.means(reachable) < 0.5)
        # The track may begin above the bottom row because something stands in front of it.
        before = blocked[int(track.rows[0]) :, max(0, int(track.left[0])) : int(track.right[0]) + 1]
        obstructed[0] |= before.max(initial=0) >= threshold
        safe = track.until(obstructed, STOP_SHORT)
        # The suspicion of a switch is enough to end the safe area, though not to report one.
        return safe.until((safe.widths < SAFE_GAUGE) | (route.doubt[: len(safe)] >= self.settings.switch_doubt))


Detector = RailDetector
