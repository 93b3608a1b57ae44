"""Lane lines, and the ego lane up to the first obstruction."""

from dataclasses import dataclass

import numpy as np

from perception_nodes.core import detector
from perception_nodes.core.arrays import Array, Image, Mask, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import no_points, rescale
from perception_nodes.core.runs import row_runs
from perception_nodes.core.settings import ModelSettings, setting
from perception_nodes.lanes.geometry import ego_lane, extend, positions
from perception_nodes.lanes.result import Lane, LaneResult
from perception_nodes.lanes.steadying import FRAME, REMEMBER, Steadier
from perception_nodes.lanes.tracing import trace_lines
from perception_nodes.lanes.tracking import LaneTracker

MAX_LINES = 6
MIN_SAFE_ROWS = 3
BONNET = 0.5  # the share of a lane's rows within which the safe area must begin
AGREEMENT = 0.65  # the share of a lane's cells that the network must take for the ego lane


@dataclass(frozen=True)
class Settings(ModelSettings):
    min_confidence: float = setting(0.55, "Lines below this confidence count as not seen.", (0.05, 1.0))
    obstacle_threshold: float = setting(0.25, "The safe area ends where the obstacle score reaches this.", (0.01, 0.9))


class LaneDetector(detector.Detector[Settings, LaneResult]):
    task = "lanes"
    settings_type = Settings
    result_type = LaneResult

    def _forget(self) -> None:
        self._tracker, self._steadier = LaneTracker(), Steadier()
        self._clear_for: Array = np.array(np.inf)  # seconds since each cell was obstructed

    def _interpret(self, maps: list[Array], image: Image, small: Image) -> LaneResult:
        size = size_of(image)
        (line, ego, blocked), (offset, slope) = maps
        grid, elapsed = size_of(line), self._elapsed or FRAME
        # An obstacle that one frame misses still blocks the way.
        self._clear_for = np.where(blocked >= self.settings.obstacle_threshold, 0, self._clear_for + elapsed)
        traces = trace_lines(line, offset, slope, self.settings.min_confidence)[:MAX_LINES]
        seen = [Lane(trace.points, 0, trace.confidence) for trace in traces]
        self._tracker.identify(seen, *grid)
        steady = self._steadier.update(seen, elapsed, grid)[:MAX_LINES]
        if not steady:
            return LaneResult(*size, "nothing_found", "no lane line in view")
        places = positions([each.points for each in steady])
        lanes = [
            Lane(np.clip(rescale(each.points, grid, size), 0, np.subtract(size, 1)), place, each.confidence, each.id)
            for each, place in zip(steady, places, strict=True)
        ]
        result = LaneResult(*size, "ok", lanes=sorted(lanes, key=lambda lane: lane.position))
        # A remembered line must not bound the safe area.
        sides = [each.points for each, place in zip(steady, places, strict=True) if abs(place) == 1 and each.confidence]
        if len(sides) == 2 and (lane := ego_lane(sides, len(ego))) and len(lane) >= MIN_SAFE_ROWS:
            # Were a line missed, the next two would span two lanes; the network's own ego lane must agree.
            agreed = lane.means(ego)
            safe = _clear_part(lane, agreed >= AGREEMENT, self._clear_for <= REMEMBER)
            result.has_ego_lane = bool(safe or agreed @ lane.widths >= AGREEMENT * lane.widths.sum())
            result.safe_area = safe.polygon(grid, size) if safe else no_points()
        return result


def _clear_part(lane: Corridor, agreed: Array, blocked: Mask) -> Corridor | None:
    """The longest stretch of rows that are `agreed` to be the ego lane, up to the first obstruction."""
    # Lines may start above the bottom row, and what stands before their start blocks the way too.
    left, right = (extend(side, len(blocked)) for side in lane.sides)
    approach = Corridor.of(left, right, len(blocked))
    obstructed = approach.across(blocked).any(axis=1)
    stop = ~agreed | (lane.rows <= approach.rows[obstructed].max(initial=-np.inf) + 1)
    # The network's ego lane fades where the lane begins, and lines may run on over a bonnet.
    runs = [run for run in row_runs(agreed[None])[0] if run[0] <= BONNET * len(lane)]
    first, _ = max(runs, key=lambda run: run[1] - run[0], default=(0, 0))
    lane = lane[first:].until(stop[first:])
    return lane if len(lane) >= MIN_SAFE_ROWS else None


Detector = LaneDetector
