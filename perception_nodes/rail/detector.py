"""The track that the train will take, and the part of it that is clear."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from perception_nodes.core.arrays import Image, Size, size_of
from perception_nodes.core.backends import NetworkType
from perception_nodes.core.detector import Frame
from perception_nodes.core.ground_detector import GroundDetector
from perception_nodes.core.limit import Limit
from perception_nodes.rail.bed_check import BedCheck
from perception_nodes.rail.far_look import FarLook
from perception_nodes.rail.look import Caution, Look, Lookout, RailMaps
from perception_nodes.rail.result import RailResult
from perception_nodes.rail.routing import Sighting
from perception_nodes.rail.safe_area import before_lost_switch
from perception_nodes.rail.settings import Settings
from perception_nodes.rail.switch_reader import SwitchReader
from perception_nodes.rail.tracking import SwitchTracker


class RailDetector(GroundDetector[Settings, RailResult]):
    task, settings_type, result_type = "rail", Settings, RailResult

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._reader = SwitchReader(replace(self.settings, model=self.settings.switch_model))
        self._check_bed = BedCheck() if self.settings.bed_check else None
        self._check_far_bed = BedCheck(far=True) if self.settings.bed_check and self.settings.far_look else None

    @staticmethod
    def network_type() -> NetworkType:
        from perception_nodes.rail.model.network import Network

        return Network

    def _start_sequence(self) -> None:
        caution = Caution(self.settings.switch_doubt, self.settings.obstacle_threshold)
        self._near = Lookout(self.settings, self._check_bed, caution)
        self._far = self._check_far_bed and FarLook(self.settings, self.backend, self._check_far_bed, self._read)
        self._tracker = SwitchTracker(self.settings.switch_confidence)

    def _interpret(self, frame: Frame) -> RailResult:
        maps, size = RailMaps.of(frame.outputs), frame.size
        maps = replace(maps, reachable=maps.reachable * ~frame.unseen.on(maps.grid))
        self._tracker.next_frame(frame.elapsed)
        read = partial(self._read, frame.image, maps.grid)
        if not (look := self._near.look(frame.image, maps, frame.unseen.in_the_way(maps.grid), frame.elapsed, read)):
            return RailResult(*size, "nothing_found", "no track leads from the camera")
        if not len(look.track.outline(size)):
            reason = "the track begins on a switch that cannot be read"
            return RailResult(*size, "nothing_found", reason, limit=Limit("switch"))
        # The far end of plain track often passes for a fork, and the far look can tell. But a switch that the
        # first look has sighted would be counted twice, or be half out of the window.
        if self._far and look.cause in ("range", "switch") and not self._tracker.sighted_any():
            look = self._far(look, frame, self.stopwatch)
        if len(sure := before_lost_switch(look.safe, self._tracker.lost_gauge())) < len(look.safe):
            look = Look(look.track, sure, "switch")
        left, right = np.split(look.track.outline(size), 2)
        far_corners = np.array((look.safe or look.track[:1]).sides)[:, -1]
        limit = Limit.amid(look.cause, np.clip(far_corners, 0, np.subtract(size, 1)))
        switches, area = self._tracker.switches(look.track, size), look.safe.outline(size)
        return RailResult(*size, "ok", "", area, left, right[::-1], switches, maps.classes, size[1], limit=limit)

    def _read(self, image: Image, grid: Size, sighting: Sighting) -> str:
        """The direction of a switch, as this frame and the earlier ones show it."""
        self.stopwatch.lap("geometry")
        gauge = sighting.gauge * size_of(image)[0] / grid[0]
        track = sighting.track.rescaled(grid, size_of(image))
        probabilities = self._reader.read(image, track, gauge, sighting.nearest_gauge / sighting.gauge)
        self.stopwatch.lap("network")
        return self._tracker.direction(self._tracker.sight(sighting, gauge, probabilities))
