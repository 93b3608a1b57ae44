"""Obstacles and their edges, the open sky that a UAV may head for, and advice on a way through."""

import math
from dataclasses import dataclass, replace
from functools import partial

from numpy.typing import ArrayLike

from perception_nodes.core.arrays import Array, Mask, Size, size_of
from perception_nodes.core.backends import NetworkType
from perception_nodes.core.camera import Lens
from perception_nodes.core.detector import Detector, Frame
from perception_nodes.core.images import as_bgr
from perception_nodes.core.limit import Limit
from perception_nodes.core.polylines import into_picture
from perception_nodes.core.result import Status
from perception_nodes.core.settings import ModelSettings, setting
from perception_nodes.edges.avoidance import Avoidance, AvoidanceSettings, Optics
from perception_nodes.edges.depth import NO_READINGS, Depth, wrong_unit
from perception_nodes.edges.heading import STRAIGHT_AHEAD, checked_goal
from perception_nodes.edges.maps import EdgeMaps
from perception_nodes.edges.result import EdgeResult, Obstacle
from perception_nodes.edges.safe_area import (
    beyond_range,
    bright_enough,
    doubting_thin_things,
    has_context,
    safe_opening,
    where_seen,
    why_it_ends,
)
from perception_nodes.edges.things import along_edges, distance, near_first, outline, parts
from perception_nodes.edges.thinning import suppress_non_maxima
from perception_nodes.edges.threshold import adaptive_threshold
from perception_nodes.edges.tracking import Settling
from perception_nodes.edges.wires import continued_wires


@dataclass(frozen=True)
class Settings(AvoidanceSettings, ModelSettings):
    otsu_weight: float = setting(0.5, "Weight of Otsu's threshold in the edge threshold.", (0.0, 2.0))
    peak_weight: float = setting(0.2, "Weight of the strongest edge in the edge threshold.", (0.0, 1.0))
    min_strength: float = setting(0.25, "The least strength that counts as an edge.", (0.01, 1.0))
    free_threshold: float = setting(0.6, "A direction is free where its sky score reaches this.", (0.5, 1.0))
    margin: float = setting(0.007, "The safe area's distance from all else, as a share of the diagonal.", (0.0, 0.5))
    ground_is_free: bool = setting(False, "Count open ground as free too, for level flight.")
    settle_frames: int = setting(3, "Frames for which a direction must be free before it is safe.", (1, 100))
    free_range: float = setting(
        5.0, "With depth: metres beyond which all is free. Keep it within the depth camera's reach.", (0.1, 1000.0)
    )
    depth_reach: float = setting(
        65.0, "With depth: metres that its camera can measure. An image beyond them is in the wrong unit.", (1.0, 1e5)
    )
    sky_fills_depth: bool = setting(False, "With depth: count open sky as free where there is no reading.")


def find_edges(settings: Settings, strength: Mask) -> Mask:
    strong = adaptive_threshold(strength, settings.otsu_weight, settings.peak_weight, settings.min_strength)
    return suppress_non_maxima(strength, strong) > 0


class EdgeDetector(Detector[Settings, EdgeResult]):
    task, settings_type, result_type = "edges", Settings, EdgeResult

    @staticmethod
    def network_type() -> NetworkType:
        from perception_nodes.edges.model.network import Network

        return Network

    def __call__(
        self,
        image: Array,
        stamp: float | None = None,
        depth: Array | None = None,
        *,
        lens: Lens | None = None,
        goal: ArrayLike = STRAIGHT_AHEAD,
    ) -> EdgeResult:
        """`depth` is aligned with the picture, at any scale: uint16 millimetres or float metres.

        `goal` is the direction to head for, as right, down and ahead. Without a `lens`, an ordinary one is assumed.
        """
        image, goal = as_bgr(image), checked_goal(goal)
        size = size_of(image)
        width, height = self.backend.card.preprocessing.input_size(size)
        grid = width // 2, height // 2
        cells = None if depth is None else Depth.of(depth, size, grid)
        fault = "" if depth is None else wrong_unit(depth, self.settings.depth_reach)
        if fault:
            depth, cells = NO_READINGS, Depth.of(NO_READINGS, size, grid)
        result = self._detect(image, stamp, partial(self._interpret, depth=cells, lens=lens, goal=goal))
        if depth is None or depth is NO_READINGS:
            return replace(result, depth=None, depth_fault=fault, reason=result.reason or fault)
        # A blind result gets its depth too: a blank wall is when its distance matters most.
        return replace(result, depth=result.depth or cells, free_range=float(self.settings.free_range))

    def nothing(self, size: Size, status: Status, reason: str) -> EdgeResult:
        return replace(super().nothing(size, status, reason), has_nearness=bool(self.backend.card.network.get("scene")))

    def _start_sequence(self) -> None:
        self._settling = Settling(self.settings.settle_frames)
        self._avoidance = Avoidance(self.settings, self.settings.free_range)

    def _interpret(
        self, frame: Frame, depth: Depth | None = None, lens: Lens | None = None, goal: Array = STRAIGHT_AHEAD
    ) -> EdgeResult:
        maps, settings = EdgeMaps.of(frame), self.settings
        score, depth = self._free_score(maps, depth)
        free, has_nearness = self._settling.settled(score >= settings.free_threshold), "nearness" in frame.outputs
        opening = safe_opening(free, score, settings.margin, corrected=has_nearness)
        cause, cells = why_it_ends(opening, maps.unseen, maps.solid, depth, settings.free_range)
        in_pixels = partial(into_picture, grid=maps.grid, size=frame.size)
        result = EdgeResult(
            *frame.size,
            "ok",
            safe_area=in_pixels(opening),
            limit=Limit.amid(cause, in_pixels(cells)),
            small_strength=maps.strength,
            find_edges=partial(find_edges, settings),
            small_space=maps.space(depth, settings.free_range),
            depth=depth,
            has_nearness=has_nearness,
        )
        if result.has_nearness:
            self._advise(result, frame, maps, Optics.of(lens, frame.size, maps.grid), goal)
        else:
            things = near_first(parts(maps.solid), depth, settings.free_range)
            result.obstacles = [Obstacle(in_pixels(outline(thing)), distance(thing, depth)) for thing in things]
        return result if self._shows_anything(result, maps) else _without_findings(result)

    def _shows_anything(self, result: EdgeResult, maps: EdgeMaps) -> bool:
        """Edges are a finding too: indoors there is no sky, and they are all that there is to report."""
        measured = any(not math.isnan(each.distance) for each in result.obstacles)
        return bool(len(result.safe_area) or measured or maps.strength.max() >= 255 * self.settings.min_strength)

    def _advise(self, result: EdgeResult, frame: Frame, maps: EdgeMaps, optics: Optics, goal: Array) -> None:
        """Add to a result what follows from nearness."""
        layout = maps.layout(frame, result.depth, self.settings.free_range)
        tracks = self._avoidance.track(layout, frame.small, optics, frame.elapsed)
        for thing, track in zip(layout.things, tracks, strict=True):
            cells = outline(thing) if thing.exact else along_edges(outline(thing), maps.strength)
            pixels, metres = into_picture(cells, maps.grid, frame.size), distance(thing, layout.depth)
            result.obstacles.append(Obstacle(pixels, metres, track.id, track.approach.time_to_contact))
        result.small_nearness, result.time_to_contact = layout.nearness, self._avoidance.time_to_contact
        if (cell := self._avoidance.heading(layout, tracks, optics, goal)) is not None:
            x, y = into_picture(cell, maps.grid, frame.size).tolist()
            result.heading = x, y

    def _free_score(self, maps: EdgeMaps, depth: Depth | None) -> tuple[Mask, Depth | None]:
        """How surely each cell is free, and the depth readings that can be trusted."""
        settings, sky = self.settings, maps.sky
        open_sky, hazards = sky.score >= settings.free_threshold, maps.small | continued_wires(sky, maps.strength)
        score = sky.score * bright_enough(sky)
        score = (score + maps.ground if settings.ground_is_free else score) * (~hazards & has_context(sky))
        if depth:
            depth = doubting_thin_things(depth, sky, open_sky, hazards)
            score = beyond_range(depth, settings.free_range, open_sky * score * settings.sky_fills_depth)
        return where_seen(score, maps.unseen), depth


def _without_findings(result: EdgeResult) -> EdgeResult:
    return replace(
        result,
        status="nothing_found",
        reason="no edges and no open sky in view",
        limit=Limit("no_way"),
        obstacles=[],
        small_space=None,
        time_to_contact=None,
        heading=None,
    )
