"""The obstacle edges and open sky in one frame."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask, Points
from perception_nodes.core.polylines import to_json
from perception_nodes.core.result import Result


@dataclass
class Obstacle:
    outline: Points


@dataclass
class EdgeResult(Result):
    obstacles: list[Obstacle] = field(default_factory=list)
    # At the network's resolution. Edges are only thinned when somebody asks for them.
    small_strength: Mask | None = field(default=None, repr=False)
    find_edges: Callable[[Mask], Mask] | None = field(default=None, repr=False)

    maps = ("mask", "strength")

    def _findings(self) -> dict[str, Any]:
        return {"obstacles": [{"outline": to_json(obstacle.outline)} for obstacle in self.obstacles]}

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
