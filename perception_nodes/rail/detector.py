"""The ego track, up to the first facing switch, and the part of it that is clear."""

from dataclasses import dataclass

import numpy as np

from perception_nodes.core import detector
from perception_nodes.core.arrays import Array, Size, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import rescale
from perception_nodes.core.settings import ModelSettings, setting
from perception_nodes.rail.geometry import follow_track, widening
from perception_nodes.rail.result import RailResult, Switch

MIN_CERTAINTY = 0.85  # the mean score within a real track
OVERHANG = 0.15  # gauges; what stands this close outside a rail is in the way too
STOP_SHORT = 0.2  # gauges; an obstacle's foot scores lower than its body
SAFE_GAUGE = 7.0  # cells; on a narrower track a person or a switch would go unseen


@dataclass(frozen=True)
class Settings(ModelSettings):
    switch_threshold: float = setting(0.5, "A facing switch lies where its score reaches this.", (0.01, 0.9))
    switch_doubt: float = setting(0.2, "The safe area ends where the switch score reaches this.", (0.01, 0.9))
    obstacle_threshold: float = setting(0.25, "The safe area ends where the obstacle score reaches this.", (0.01, 0.9))


class RailDetector(detector.Detector[Settings, RailResult]):
    task = "rail"
    settings_type = Settings
    result_type = RailResult

    def _interpret(self, maps: list[Array], size: Size) -> RailResult:
        classes, (reachable, forked, blocked) = maps
        grid = size_of(reachable)
        whole, divided = follow_track(reachable) or (None, False)
        if not whole or _mean(whole, reachable, axis=None) < MIN_CERTAINTY:
            return RailResult(*size, "nothing_found", "no track leads from the camera")

        # Blades are not read, so the way is only known as far as the first facing switch.
        switch_scores = _mean(whole, forked)
        at_switch = (switch_scores >= self.settings.switch_threshold) | widening(whole, grid[0])
        at_switch[-1] |= divided
        track = whole.until(at_switch)
        switches = [_switch(whole, len(track), grid, size)] if at_switch.any() else []

        swept = track.widened(OVERHANG * track.widths + 1)
        safe = track.until(swept.across(blocked).max(axis=1) >= self.settings.obstacle_threshold, STOP_SHORT)
        # The suspicion of a switch is enough to end the safe area, though not to report one.
        safe = safe.until((safe.widths < SAFE_GAUGE) | (switch_scores[: len(safe)] >= self.settings.switch_doubt))
        # The track may begin above the bottom row because something stands in front of it.
        before = blocked[int(whole.rows[0]) :, max(0, int(whole.left[0])) : int(whole.right[0]) + 1]
        if before.max(initial=0) >= self.settings.obstacle_threshold:
            safe = safe.until(np.ones(len(safe), bool))
        left, right = np.split(track.polygon(grid, size), 2)
        area = safe.polygon(grid, size)
        return RailResult(*size, "ok", "", area, left, right[::-1], switches, classes)


def _mean(track: Corridor, values: Array, axis: int | None = 1) -> Array:
    cells = track.across(np.ones_like(values)).sum(axis=axis)
    return np.asarray(track.across(values).sum(axis=axis) / np.maximum(cells, 1))


def _switch(track: Corridor, index: int, grid: Size, size: Size) -> Switch:
    """A box on the blades, which shrinks with the gauge as they recede."""
    gauge, row = track.widths[index], track.rows[index]
    corners = [[track.left[index] - gauge / 4, row - gauge / 2], [track.right[index] + gauge / 4, row + gauge / 8]]
    x0, y0, x1, y1 = np.clip(rescale(np.array(corners), grid, size), 0, np.subtract(size, 1)).ravel().tolist()
    return Switch((x0, y0, x1, y1), "unknown", 0.0)


Detector = RailDetector
