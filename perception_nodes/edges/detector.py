"""Obstacle edges, and the open sky that a UAV may head for."""

import math
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, OBSTACLE, SKY, Array, Image, Mask, Size, size_of
from perception_nodes.core.backends import NetworkType
from perception_nodes.core.detector import Detector, Frame
from perception_nodes.core.images import as_bgr
from perception_nodes.core.limit import Limit
from perception_nodes.core.polylines import into_picture
from perception_nodes.core.settings import ModelSettings, setting
from perception_nodes.edges.depth import NO_READINGS, Depth
from perception_nodes.edges.geometry import MAX_OBSTACLES, outlines, outlines_with_least
from perception_nodes.edges.result import EdgeResult, Obstacle
from perception_nodes.edges.safe_area import (
    Sky,
    beyond_range,
    doubting_thin_things,
    has_context,
    safe_opening,
    small_hazards,
    where_seen,
    why_it_ends,
)
from perception_nodes.edges.thinning import suppress_non_maxima
from perception_nodes.edges.threshold import adaptive_threshold
from perception_nodes.edges.tracking import Settling


@dataclass(frozen=True)
class Settings(ModelSettings):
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

    def __call__(self, image: Array, stamp: float | None = None, depth: Array | None = None) -> EdgeResult:
        """`depth` is aligned with the picture, at any scale: uint16 millimetres or float metres."""
        image = as_bgr(image)
        width, height = self.backend.card.preprocessing.input_size(size_of(image))
        cells = None if depth is None else Depth.of(depth, size_of(image), (width // 2, height // 2))
        result = self._detect(image, stamp, partial(self._interpret, depth=cells))
        if depth is None or depth is NO_READINGS:
            return replace(result, depth=None)
        # A blind result gets its depth too: a blank wall is when its distance matters most.
        return replace(result, depth=result.depth or cells, free_range=float(self.settings.free_range))

    def _start_sequence(self) -> None:
        self._settling = Settling(self.settings.settle_frames)

    def _interpret(self, frame: Frame, depth: Depth | None = None) -> EdgeResult:
        (edges,), (obstacle, sky_score, ground) = frame.outputs["strength"], frame.outputs["space"]
        settings, sky = self.settings, Sky.of(sky_score)
        # A drop in front of the sky looks like a cloud, so no direction is trusted through a wet lens.
        unseen = frame.unseen.on(size_of(ground)) | frame.unseen.is_wet
        score, depth = self._free_score(sky, ground, frame.small, depth, unseen)
        opening = safe_opening(self._settling.settled(score >= settings.free_threshold), score, settings.margin)
        obstacles = self._obstacles(obstacle >= 0.5, depth, frame.size)
        # The four pixels of a cell are predicted apart; unblurred, their ripple would double the crests.
        strength = cv2.convertScaleAbs(cv2.GaussianBlur(edges, (3, 3), 0), alpha=255)
        # Edges are a finding too: indoors there is no sky, and they are all that there is to report.
        measured = any(not math.isnan(each.distance) for each in obstacles)
        if not len(opening) and not measured and strength.max() < 255 * settings.min_strength:
            reason = "no edges and no open sky in view"
            return EdgeResult(*frame.size, "nothing_found", reason, small_strength=strength, depth=depth)
        space = (sky.score >= 0.5) * np.uint8(SKY * has_context(sky)) + (ground > 0.5) * np.uint8(GROUND)
        space[unseen] = OBSTACLE
        if depth:
            space[(depth.nearest < settings.free_range) & (space == SKY)] = OBSTACLE
        area = into_picture(opening, size_of(score), frame.size)
        result = EdgeResult(
            *frame.size, "ok", "", area, obstacles, strength, partial(find_edges, settings), space, depth
        )
        cause, cells = why_it_ends(opening, unseen, obstacle >= 0.5, depth, settings.free_range)
        return replace(result, limit=Limit.amid(cause, into_picture(cells, size_of(score), frame.size)))

    def _free_score(
        self, sky: Sky, ground: Mask, small: Image, depth: Depth | None, unseen: Mask
    ) -> tuple[Mask, Depth | None]:
        """How surely each cell is free, and the depth readings that can be trusted."""
        settings, open_sky = self.settings, sky.score >= self.settings.free_threshold
        hazards = small_hazards(sky, open_sky, small)
        score = (sky.score + ground if settings.ground_is_free else sky.score) * (~hazards & has_context(sky))
        if depth:
            depth = doubting_thin_things(depth, sky, open_sky, hazards)
            score = beyond_range(depth, settings.free_range, open_sky * score * settings.sky_fills_depth)
        return where_seen(score, unseen), depth

    def _obstacles(self, solid: Mask, depth: Depth | None, size: Size) -> list[Obstacle]:
        """With depth, those within `free_range` come first."""
        if depth:
            near = depth.nearest < self.settings.free_range
            found = [*outlines_with_least(near, depth.nearest), *outlines_with_least(solid & ~near, depth.nearest)]
        else:
            found = [(outline, math.inf) for outline in outlines(solid)]
        return [
            Obstacle(into_picture(outline, size_of(solid), size), distance if distance < math.inf else math.nan)
            for outline, distance in found[:MAX_OBSTACLES]
        ]
