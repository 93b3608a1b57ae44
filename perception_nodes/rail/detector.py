"""The track that the train will take, and the part of it that is clear."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from perception_nodes.core.arrays import size_of
from perception_nodes.core.backends import NetworkType
from perception_nodes.core.detector import Frame
from perception_nodes.core.ground_detector import GroundDetector, GroundSettings
from perception_nodes.core.obstacle_memory import ObstacleMemory
from perception_nodes.core.settings import setting
from perception_nodes.rail.geometry import TrackMap
from perception_nodes.rail.result import RAIL, RailResult, Switch
from perception_nodes.rail.routing import Router, Sighting
from perception_nodes.rail.safe_area import has_rails, is_certain, safe_part
from perception_nodes.rail.switch_reader import SwitchReader
from perception_nodes.rail.tracking import Evidence

MIN_GAUGE_FIT_ROWS = 20


@dataclass(frozen=True)
class Settings(GroundSettings):
    switch_model: str = setting("", "Model file of the switch classifier; empty for the shipped weights.")
    switch_threshold: float = setting(0.5, "A facing switch lies where its score reaches this.", (0.01, 0.9))
    switch_doubt: float = setting(0.2, "The safe area ends where an unread switch's score reaches this.", (0.01, 0.9))
    switch_confidence: float = setting(0.95, "Below this confidence a switch's direction is unknown.", (0.6, 1.0))
    obstacle_threshold: float = setting(0.25, "The safe area ends where the obstacle score reaches this.", (0.01, 0.9))


class RailDetector(GroundDetector[Settings, RailResult]):
    task, settings_type, result_type = "rail", Settings, RailResult

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._reader = SwitchReader(self.settings, self.settings.switch_model, self.settings.switch_confidence)

    @staticmethod
    def network_type() -> NetworkType:
        from perception_nodes.rail.model.network import Network

        return Network

    def _start_sequence(self) -> None:
        self._evidence, self._obstacles = Evidence(), ObstacleMemory()
        self._gauge: np.poly1d | None = None

    def _interpret(self, frame: Frame) -> RailResult:
        reachable, forked, blocked = frame.outputs["route"]
        classes = frame.outputs["classes"].reshape(3, -1, *reachable.shape)
        settings, grid, switches = self.settings, size_of(reachable), list[Switch]()
        tracks = TrackMap(reachable * ~frame.unseen.on(grid))
        rails = classes[RAIL].mean(axis=0)
        blocked = self._obstacles.update(blocked >= settings.obstacle_threshold, frame.elapsed)
        self._evidence.next_frame(frame.elapsed)
        if not (first := tracks.first()) or not is_certain(first.way, reachable) or not has_rails(first.way, rails):
            return RailResult(*frame.size, "nothing_found", "no track leads from the camera")

        def read(sighting: Sighting) -> str:
            self.stopwatch.lap("geometry")
            switch = self._reader.read(sighting, frame.image, grid, self._evidence)
            self.stopwatch.lap("network")
            # Blades alone are easily imagined, so a faint sign of a switch also needs a second route.
            if sighting.certain or (switch.direction != "unknown" and sighting.divides):
                switches.append(switch)
            return switch.direction

        route = Router(tracks, forked, rails, settings.switch_threshold, self._gauge).follow(first, read)
        if (whole := tracks.whole(route.way)).sum() >= MIN_GAUGE_FIT_ROWS and not route.begins_on_switch:
            self._gauge = np.poly1d(np.polyfit(route.way.rows[whole], route.way.widths[whole], 1))
        left, right = np.split(route.way.polygon(grid, frame.size), 2)
        if not len(left):
            reason, limit = (
                "the track begins on a switch that cannot be read",
                first.way.limit("switch", 0, grid, frame.size),
            )
            return RailResult(*frame.size, "nothing_found", reason, limit=limit)
        safe, cause = safe_part(route, reachable, blocked, frame.unseen.in_the_way(grid), settings.switch_doubt)
        area, limit = safe.polygon(grid, frame.size), route.way.limit(cause, len(safe), grid, frame.size)
        return RailResult(*frame.size, "ok", "", area, left, right[::-1], switches, classes, frame.size[1], limit=limit)
