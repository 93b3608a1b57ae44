"""Lane lines, and the ego lane up to the first obstruction."""

from dataclasses import dataclass, replace

from perception_nodes.core.arrays import size_of
from perception_nodes.core.backends import NetworkType
from perception_nodes.core.detector import Frame
from perception_nodes.core.ground_detector import GroundDetector, GroundSettings
from perception_nodes.core.obstacles import Obstacles
from perception_nodes.core.polylines import into_picture
from perception_nodes.core.settings import setting
from perception_nodes.lanes.ego import LaneMemory, number_lines
from perception_nodes.lanes.maps import LaneMaps
from perception_nodes.lanes.result import LaneResult
from perception_nodes.lanes.safe_area import safe_area
from perception_nodes.lanes.tracing import trace_lines
from perception_nodes.lanes.tracking import LaneTracker
from perception_nodes.lanes.width_check import is_like_a_neighbour, one_lane_of, slopes_of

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
        self._obstacles, self._lane_memory = Obstacles(self.settings.obstacle_threshold), LaneMemory()

    def _interpret(self, frame: Frame) -> LaneResult:
        maps = LaneMaps.of(frame.outputs)
        grid = size_of(maps.line)
        self._tracker = self._tracker or LaneTracker(grid)
        blocked = self._obstacles.update(maps.blocked, frame.elapsed)
        if (unseen := frame.unseen.on(grid)).any():
            maps = replace(maps, line=maps.line * ~unseen, ego=maps.ego * ~unseen)
        seen = trace_lines(maps, self.settings.min_confidence)
        lines = self._tracker.lines(seen[:MAX_LINES], frame.elapsed)[:MAX_LINES]
        sides = number_lines(lines, maps.ego, self._tracker.confirmed)
        if not lines:
            return LaneResult(*frame.size, "nothing_found", "no lane line in view")
        in_picture = [replace(line, points=into_picture(line.points, grid, frame.size)) for line in lines]
        result = LaneResult(*frame.size, "ok", lanes=in_picture)
        if self._lane_memory.doubts(sides, lines, maps.ego, frame.elapsed):
            return result
        slopes = slopes_of(lines, grid, frame.size)
        is_one = self._lane_memory.knows(sides) or is_like_a_neighbour(sides, slopes)
        own = sides if is_one else one_lane_of(sides, slopes, maps.ego)
        safe = safe_area(sides, own, is_one, maps.ego, blocked, frame.unseen.in_the_way(grid), frame.size)
        result.safe_area, result.limit = safe.polygon, safe.limit
        if own is sides:
            self._lane_memory.accept(sides, safe.is_ego_lane)
            result.has_ego_lane = safe.is_ego_lane
        return result
