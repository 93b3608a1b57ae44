"""What one run of the network shows: the route through its switches, and the part of it that is safe."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from perception_nodes.core.arrays import Array, Image, Mask, Size, size_of
from perception_nodes.core.backends import Outputs
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.limit import Cause
from perception_nodes.core.obstacles import Obstacles
from perception_nodes.rail.bed_check import BedCheck
from perception_nodes.rail.geometry import TrackMap
from perception_nodes.rail.result import RAIL
from perception_nodes.rail.routing import Route, Router, Sighting
from perception_nodes.rail.safe_area import STOP_SHORT_GAUGES, has_rails, is_certain, safe_part
from perception_nodes.rail.settings import Settings

MIN_GAUGE_FIT_ROWS = 20


@dataclass(frozen=True)
class RailMaps:
    """The network's outputs by name. `model.targets` says what they mean."""

    classes: Array  # Its axes are class, part of a cell, row and column.
    reachable: Mask
    forked: Mask
    blocked: Mask

    @classmethod
    def of(cls, outputs: Outputs) -> "RailMaps":
        reachable, forked, blocked = outputs["route"]
        return cls(outputs["classes"].reshape(3, -1, *reachable.shape), reachable, forked, blocked)

    @property
    def grid(self) -> Size:
        return size_of(self.reachable)


@dataclass(frozen=True)
class Look:
    """Both tracks are in pixels of the picture that was looked at. They are empty on a switch that cannot be read."""

    track: Corridor
    safe: Corridor
    cause: Cause


@dataclass(frozen=True)
class Caution:
    """How soon a look ends its safe part."""

    switch_doubt: float
    obstacle_threshold: float


class Lookout:
    """It looks at one part of each frame of a sequence."""

    def __init__(self, settings: Settings, check_bed: BedCheck | None, caution: Caution) -> None:
        self._settings, self._check_bed, self._caution = settings, check_bed, caution
        self._obstacles = Obstacles(caution.obstacle_threshold)
        self._gauge: np.poly1d | None = None
        self._is_on_track = False

    def look(
        self,
        image: Image,
        maps: RailMaps,
        unseen: Mask,
        elapsed: float,
        read: Callable[[Sighting], str],
        least_margin_gauges: float = STOP_SHORT_GAUGES,
    ) -> Look | None:
        """None where no track leads from the picture's foot. `read` gives a switch's direction."""
        rails, scores, size = maps.classes[RAIL].mean(axis=0), maps.blocked, size_of(image)
        route = self._route(maps, rails, read)
        self._is_on_track = route is not None
        if route and self._check_bed:
            scores = self._check_bed(image, route.way, scores)
        blocked = self._obstacles.update(scores, elapsed)
        if not route:
            return None
        if len(route.way) < 2:
            return Look(route.way[:0], route.way[:0], "switch")
        safe, cause = safe_part(
            route, maps.reachable, rails, blocked, unseen, self._caution.switch_doubt, least_margin_gauges
        )
        return Look(route.way.rescaled(maps.grid, size), safe.rescaled(maps.grid, size), cause)

    def _route(self, maps: RailMaps, rails: Mask, read: Callable[[Sighting], str]) -> Route | None:
        tracks = TrackMap(maps.reachable)
        if not (first := tracks.first()) or not has_rails(first.way, rails):
            return None
        # A train that was on its track a frame ago has come to a switch, and not to a road.
        if not is_certain(first.way, maps.reachable, not self._is_on_track and bool(tracks.widening(first.way).any())):
            return None
        route = Router(tracks, maps.forked, rails, self._settings.switch_threshold, self._gauge).follow(first, read)
        if (whole := tracks.whole(route.way)).sum() >= MIN_GAUGE_FIT_ROWS and not route.begins_on_switch:
            self._gauge = np.poly1d(np.polyfit(route.way.rows[whole], route.way.widths[whole], 1))
        return route
