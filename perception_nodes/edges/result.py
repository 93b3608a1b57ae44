"""The obstacle edges and open sky in one frame."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from perception_nodes.core.arrays import OBSTACLE, Image, Mask, Points
from perception_nodes.core.polylines import to_json
from perception_nodes.core.result import Result
from perception_nodes.edges.depth import Depth, least_in_cells


@dataclass
class Obstacle:
    outline: Points
    distance: float = math.nan  # These are metres to its nearest part along the optical axis, or NaN without depth.


@dataclass
class EdgeResult(Result):
    obstacles: list[Obstacle] = field(default_factory=list)
    # At the network's resolution. Edges are only thinned when somebody asks for them.
    small_strength: Mask | None = field(default=None, repr=False)
    find_edges: Callable[[Mask], Mask] | None = field(default=None, repr=False)
    small_space: Mask | None = field(default=None, repr=False)
    depth: Depth | None = field(default=None, repr=False)
    free_range: float = math.nan  # The safe area is clear for this many metres. It is NaN without depth.

    maps = ("mask", "strength", "space")

    def _findings(self) -> dict[str, Any]:
        obstacles: list[dict[str, Any]] = [{"outline": to_json(obstacle.outline)} for obstacle in self.obstacles]
        for record, obstacle in zip(obstacles, self.obstacles, strict=True):
            if not math.isnan(obstacle.distance):
                record["distance"] = round(obstacle.distance, 3)
        return {"obstacles": obstacles}

    def space(self) -> Mask:
        """SKY, open GROUND, or OBSTACLE, which also stands for all that is unknown."""
        if self.small_space is None:
            return np.full((self.height, self.width), OBSTACLE, np.uint8)
        if self.width < self.small_space.shape[1] or self.height < self.small_space.shape[0]:
            return least_in_cells(self.small_space, self.size)
        return cv2.resize(self.small_space, self.size, interpolation=cv2.INTER_NEAREST)

    def strength(self) -> Mask:
        """Edge strength from 0 to 255, before thinning and thresholding."""
        if self.small_strength is None:
            return np.zeros((self.height, self.width), np.uint8)
        return cv2.resize(self.small_strength, self.size)

    def mask(self) -> Mask:
        """255 on an edge, else 0."""
        if self.status != "ok" or self.small_strength is None or self.find_edges is None:
            return np.zeros((self.height, self.width), np.uint8)
        edges = self.find_edges(self.small_strength).view(np.uint8) * np.uint8(255)
        shrinks = self.width < edges.shape[1] or self.height < edges.shape[0]
        enlarged = cv2.resize(edges, self.size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
        return cv2.threshold(enlarged, 64 if shrinks else 112, 255, cv2.THRESH_BINARY)[1]

    def outlines(self) -> list[tuple[Points, tuple[int, int, int]]]:
        return [(np.vstack([each.outline, each.outline[:1]]), (60, 60, 255)) for each in self.obstacles]

    def _draw(self, canvas: Image, scale: float) -> None:
        super()._draw(canvas, scale / 2)
        canvas[self.mask() > 0] = 0, 220, 255
