"""Lane lines, and the ego lane up to the first obstruction."""

from dataclasses import dataclass, replace

import numpy as np

from perception_nodes.core.arrays import size_of
from perception_nodes.core.backends import NetworkType
from perception_nodes.core.detector import Frame
from perception_nodes.core.ground_detector import GroundDetector, GroundSettings
from perception_nodes.core.obstacle_memory import ObstacleMemory
from perception_nodes.core.polylines import into_picture
from perception_nodes.core.settings import setting
from perception_nodes.lanes.geometry import positions
from perception_nodes.lanes.maps import LaneMaps
from perception_nodes.lanes.result import LaneResult
from perception_nodes.lanes.safe_area import MIN_EGO_SHARE, between_seen_lines, safe_part
from perception_nodes.lanes.tracing import trace_lines
from perception_nodes.lanes.tracking import LaneTracker

MAX_LINES = 6


@dataclass(frozen=True)
class Settings(GroundSettings):
    min_confidence: float = setting(0.55, "Lines below this confidence count as not seen.", (0.05, 1.0))
    obstacle_threshold: float = setting(0.25, "The safe area ends where the obstacle score reaches this.", (0.01, 0.9))


class LaneDetector(GroundDetector[Settings, LaneResult]):
    task, settings_type, result_type = "lanes", Settings, LaneResult

    @staticmethod
    def network_type() -> NetworkType:
        from perception_nodes.lanes.model.network import Network

        return Network

    def _start_sequence(self) -> None:
        self._tracker: LaneTracker | None = None
        self._obstacles = ObstacleMemory()

    def _interpret(self, frame: Frame) -> LaneResult:
        maps = LaneMaps.of(frame.outputs)
        grid = size_of(maps.line)
        self._tracker = self._tracker or LaneTracker(grid)
        blocked = self._obstacles.update(maps.blocked >= self.settings.obstacle_threshold, frame.elapsed)
        seen = trace_lines(replace(maps, line=maps.line * ~frame.unseen.on(grid)), self.settings.min_confidence)[
            :MAX_LINES
        ]
        lines = list(filter(self._tracker.confirmed, self._tracker.lines(seen, frame.elapsed)))[:MAX_LINES]
        if not lines:
            return LaneResult(*frame.size, "nothing_found", "no lane line in view")
        for line, position in zip(lines, positions([line.points for line in lines], grid), strict=True):
            line.position = position
        lines.sort(key=lambda line: line.position)
        in_picture = [replace(line, points=into_picture(line.points, grid, frame.size)) for line in lines]
        result = LaneResult(*frame.size, "ok", lanes=in_picture)
        if lane := between_seen_lines(lines, grid[1]):
            ego_shares = lane.means(maps.ego)
            safe, cause = safe_part(lane, ego_shares, blocked, frame.unseen.in_the_way(grid))
            result.has_ego_lane = bool(safe or np.average(ego_shares, weights=lane.widths) >= MIN_EGO_SHARE)
            result.safe_area = safe.polygon(grid, frame.size)
            result.limit = (safe or lane).limit(cause, len(safe), grid, frame.size)
        return result
