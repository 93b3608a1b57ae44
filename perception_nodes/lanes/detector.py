"""Lane lines, and the ego lane up to the first obstruction."""

from dataclasses import dataclass

import numpy as np

from perception_nodes.core import detector
from perception_nodes.core.arrays import Array, Mask, Points, Size, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import no_points, rescale
from perception_nodes.core.settings import ModelSettings, setting
from perception_nodes.lanes.geometry import ego_lane, extend, positions
from perception_nodes.lanes.result import Lane, LaneResult
from perception_nodes.lanes.tracing import trace_lines
from perception_nodes.lanes.tracking import LaneTracker

MAX_LINES = 6
MIN_SAFE_ROWS = 3


@dataclass(frozen=True)
class Settings(ModelSettings):
    min_confidence: float = setting(0.55, "Lines below this confidence are dropped.", (0.05, 1.0))
    obstacle_threshold: float = setting(0.25, "The safe area ends where the obstacle score reaches this.", (0.01, 0.9))


class LaneDetector(detector.Detector[Settings, LaneResult]):
    task = "lanes"
    settings_type = Settings
    result_type = LaneResult

    def _forget(self) -> None:
        self._tracker = LaneTracker()

    def _interpret(self, maps: list[Array], size: Size) -> LaneResult:
        (line, ego, blocked), (offset, slope) = maps
        grid = size_of(line)
        traces = trace_lines(line, offset, slope, self.settings.min_confidence)[:MAX_LINES]
        lines = [trace.points for trace in traces]
        lanes = [
            Lane(np.clip(rescale(trace.points, grid, size), 0, np.subtract(size, 1)), position, trace.confidence)
            for trace, position in zip(traces, positions(lines), strict=True)
        ]
        lanes.sort(key=lambda lane: lane.position)
        self._tracker.identify(lanes, *size)
        if not lanes:
            return LaneResult(*size, "nothing_found", "no lane line in view")
        safe = self._safe_lane(lines, ego, blocked)
        return LaneResult(*size, "ok", safe_area=safe.polygon(grid, size) if safe else no_points(), lanes=lanes)

    def _safe_lane(self, lines: list[Points], ego: Mask, blocked: Mask) -> Corridor | None:
        lane = ego_lane(lines, len(ego))
        if not lane or len(lane) < MIN_SAFE_ROWS:
            return None
        # Lines may start above the bottom row, and what stands before their start blocks the way too.
        left, right = (extend(side, len(ego)) for side in lane.sides)
        approach = Corridor.of(left, right, len(ego))
        obstructed = approach.across(blocked).max(axis=1) >= self.settings.obstacle_threshold
        lane = lane.until(lane.rows <= approach.rows[obstructed].max(initial=-np.inf) + 1)
        # Were a line missed, the next two would span two lanes; the network's own ego lane must agree.
        cells = lane.across(np.ones_like(ego)).sum(axis=1)
        agreed = lane.across(ego).sum(axis=1) >= 0.65 * cells
        # Its score fades where the lane begins, as at a bonnet.
        first = int(agreed[:MIN_SAFE_ROWS].argmax()) if len(lane) else 0
        lane = Corridor(lane.rows[first:], lane.left[first:], lane.right[first:]).until(~agreed[first:])
        return lane if len(lane) >= MIN_SAFE_ROWS else None


Detector = LaneDetector
