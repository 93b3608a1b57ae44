"""Obstacle edges, and the open sky that a UAV may head for."""

import math
from collections import deque
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from perception_nodes.core import detector
from perception_nodes.core.arrays import Array, Image, Mask, Points, Size, size_of
from perception_nodes.core.images import as_bgr
from perception_nodes.core.labels import GROUND, OBSTACLE, SKY
from perception_nodes.core.polylines import no_points, polygon_mask, rescale
from perception_nodes.core.settings import ModelSettings, setting
from perception_nodes.edges.depth import NO_READINGS, Depth
from perception_nodes.edges.geometry import MAX_OBSTACLES, largest_opening, outlines, outlines_with_least, thin_gaps
from perception_nodes.edges.result import EdgeResult, Obstacle
from perception_nodes.edges.specks import specks, surroundings
from perception_nodes.edges.thinning import suppress_non_maxima
from perception_nodes.edges.threshold import adaptive_threshold
from perception_nodes.edges.wires import continued_wires

MIN_RADIUS = 0.035  # of the diagonal; a narrower strip is as likely a pale roof edge, and no way through
MIN_CERTAINTY = 0.95  # the mean score within a real opening
MIN_CONTEXT = 0.03  # of the picture must be something else, or sky cannot be told from a wall
WIRE_WIDTH = 7  # cells; a depth camera may look past what is thinner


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


class EdgeDetector(detector.Detector[Settings, EdgeResult]):
    task = "edges"
    settings_type = Settings
    result_type = EdgeResult

    def __call__(self, image: Array, stamp: float | None = None, depth: Array | None = None) -> EdgeResult:
        """`depth` is aligned with the picture, at any scale: uint16 millimetres or float metres."""
        self._depth = None
        if depth is not None:
            image = as_bgr(image)
            width, height = self.backend.card.preprocessing.input_size(size_of(image))
            self._depth = Depth.of(depth, size_of(image), (width // 2, height // 2))
        result = super().__call__(image, stamp)
        # In a blind result too: a blank wall is when its distance matters most.
        if depth is not None and depth is not NO_READINGS:
            result.depth, result.free_range = self._depth, float(self.settings.free_range)
        return result

    def _forget(self) -> None:
        self._recent: deque[Mask] = deque()

    def _interpret(self, maps: list[Array], image: Image, small: Image) -> EdgeResult:
        size = size_of(image)
        (edges,), (obstacle, sky, ground) = maps
        settings, solid = self.settings, obstacle >= 0.5
        # The four pixels of a cell are predicted apart; unblurred, their ripple would double the crests.
        strength = cv2.convertScaleAbs(cv2.GaussianBlur(edges, (3, 3), 0), alpha=255)
        context = np.count_nonzero(sky < 0.5) >= MIN_CONTEXT * sky.size
        score = (sky + ground if settings.ground_is_free else sky) * context
        around, open_sky = surroundings(sky), sky >= settings.free_threshold
        stands_out = specks(small, sky, around) & (sky >= 0.5)
        stands_out |= continued_wires(open_sky & ~stands_out, around)
        score[stands_out] = 0
        space = (sky >= 0.5) * np.uint8(SKY * context) + (ground > 0.5) * np.uint8(GROUND)
        if self._depth:
            nearest = self._depth.nearest
            near = nearest < settings.free_range
            known = self._depth.known & ~(thin_gaps(open_sky, WIRE_WIDTH) & (sky < 0.5)) & ~stands_out
            self._depth = Depth(nearest, known)
            score = np.maximum(known, open_sky * score * settings.sky_fills_depth) * ~near
            space[near & (space == SKY)] = OBSTACLE
            found = [*outlines_with_least(near, nearest), *outlines_with_least(solid & ~near, nearest)]
        else:
            found = [(outline, math.inf) for outline in outlines(solid)]
        obstacles = [
            Obstacle(_in_picture(outline, size_of(sky), size), distance if distance < math.inf else math.nan)
            for outline, distance in found[:MAX_OBSTACLES]
        ]
        safe_area = self._safe_area(score, size)
        # Edges are a finding too: indoors there is no sky, and they are all that there is to report.
        measured = any(distance < math.inf for _, distance in found)
        if not len(safe_area) and not measured and strength.max() < 255 * settings.min_strength:
            return EdgeResult(*size, "nothing_found", "no edges and no open sky in view", small_strength=strength)
        return EdgeResult(*size, "ok", "", safe_area, obstacles, strength, partial(find_edges, settings), space)

    def _safe_area(self, score: Mask, size: Size) -> Points:
        settings = self.settings
        self._recent.append(score >= settings.free_threshold)
        while len(self._recent) > settings.settle_frames:
            self._recent.popleft()
        free = np.logical_and.reduce(self._recent).view(np.uint8)
        clearance = cv2.distanceTransform(free, cv2.DIST_L2, 5)
        clear = clearance > settings.margin * np.hypot(*free.shape)
        polygon = largest_opening(clear)
        inside = polygon_mask(polygon, size_of(clear))
        # The picture's border counts as a wall here, since nothing is known beyond it.
        room = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3).max() / np.hypot(*inside.shape)
        if room < MIN_RADIUS or score[inside].mean() < MIN_CERTAINTY:
            return no_points()
        return _in_picture(polygon, size_of(clear), size)


def _in_picture(points: Points, grid: Size, size: Size) -> Points:
    return np.clip(rescale(points, grid, size), 0, np.subtract(size, 1))


Detector = EdgeDetector
