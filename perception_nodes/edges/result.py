"""The obstacle edges and open sky in one frame."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import cv2
import numpy as np

from perception_nodes.core.arrays import OBSTACLE, Image, Mask, Points
from perception_nodes.core.polylines import to_json
from perception_nodes.core.result import TEXT_COLOUR, WARNING_COLOUR, Result, draw_text
from perception_nodes.edges.depth import Depth, least_in_cells
from perception_nodes.edges.nearness import as_grey

OBSTACLE_COLOUR, CLOSING_COLOUR, HEADING_COLOUR = (255, 120, 255), WARNING_COLOUR, (255, 255, 0)
EDGE_COLOUR = (0, 220, 255)
SOON_SECONDS = 4.0  # An obstacle that would be reached sooner is drawn in the colour of a warning.
MAX_CAPTIONS = 8
INSET_SHARE = 0.25  # The overlay shows nearness in a corner, at this share of its size.


@dataclass
class Obstacle:
    outline: Points
    distance: float = math.nan  # These are metres to its nearest part along the optical axis, or NaN without depth.
    id: int | None = None  # It is kept through a sequence. A model without nearness gives none.
    time_to_contact: float | None = None  # These are seconds at the present speed; None if unknown or not closing.

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = {"outline": to_json(self.outline)}
        if not math.isnan(self.distance):
            record["distance"] = round(self.distance, 3)
        if self.id is not None:
            record |= {"id": self.id, "time_to_contact": _rounded(self.time_to_contact)}
        return record

    @property
    def colour(self) -> tuple[int, int, int]:
        return CLOSING_COLOUR if _is_soon(self.time_to_contact) else OBSTACLE_COLOUR

    @property
    def caption(self) -> str:
        """Its id, distance and time to contact, as far as they are known."""
        words = [] if self.id is None else [f"#{self.id}"]
        words += [] if math.isnan(self.distance) else [f"{self.distance:.1f} m"]
        return " ".join(words + ([f"{self.time_to_contact:.1f} s"] if self.time_to_contact else []))


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 2)


def _is_soon(seconds: float | None) -> bool:
    return seconds is not None and seconds < SOON_SECONDS


@dataclass
class EdgeResult(Result):
    obstacles: list[Obstacle] = field(default_factory=list)
    # At the network's resolution. Edges are only thinned when somebody asks for them.
    small_strength: Mask | None = field(default=None, repr=False)
    find_edges: Callable[[Mask], Mask] | None = field(default=None, repr=False)
    small_space: Mask | None = field(default=None, repr=False)
    depth: Depth | None = field(default=None, repr=False)
    free_range: float = math.nan  # The safe area is clear for this many metres. It is NaN without depth.
    depth_fault: str = ""  # This says why the depth image that was given counts as having no readings.
    has_nearness: bool = False  # Without it, as with a model file of 0.1.0, what follows is absent.
    small_nearness: Mask | None = field(default=None, repr=False)  # This is its logarithm.
    time_to_contact: float | None = None  # This is for whatever lies on the flight path, straight ahead.
    heading: tuple[float, float] | None = None  # It is the most open direction near the goal: advice, and not safe.

    maps: ClassVar[tuple[str, ...]] = ("mask", "strength", "space", "nearness")

    def __post_init__(self) -> None:
        if not self.has_nearness:
            self.maps = tuple(name for name in self.maps if name != "nearness")  # type: ignore[misc]

    def _findings(self) -> dict[str, Any]:
        findings: dict[str, Any] = {"obstacles": [obstacle.to_json() for obstacle in self.obstacles]}
        if self.has_nearness:
            heading = self.heading and to_json(np.array([self.heading]))[0]
            findings |= {"time_to_contact": _rounded(self.time_to_contact), "heading": heading}
        return findings

    def nearness(self) -> Mask:
        """From 0 for the frame's farthest to 255 for its nearest, and no distance. Without a picture it is all 0."""
        if self.small_nearness is None:
            return np.zeros((self.height, self.width), np.uint8)
        return cv2.resize(as_grey(self.small_nearness), self.size)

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
        return [(np.vstack([each.outline, each.outline[:1]]), each.colour) for each in self.obstacles]

    def _draw(self, canvas: Image, scale: float) -> None:
        # Edges are few, so listing them is far quicker than indexing with the mask.
        canvas[np.divmod(np.flatnonzero(self.mask() > 0), self.width)] = EDGE_COLOUR
        super()._draw(canvas, scale)
        if self.small_nearness is not None:
            self._draw_advice(canvas, self.small_nearness, scale)

    def _draw_advice(self, canvas: Image, nearness: Mask, scale: float) -> None:
        width, height = (max(1, round(INSET_SHARE * side)) for side in self.size)
        canvas[-height:, -width:] = cv2.applyColorMap(
            cv2.resize(as_grey(nearness), (width, height)), cv2.COLORMAP_MAGMA
        )
        for each in self.obstacles[:MAX_CAPTIONS]:
            draw_text(
                canvas, each.caption, (each.outline[:, 0].mean(), each.outline[:, 1].max()), each.colour, scale * 0.8
            )
        if self.heading:
            x, y = map(round, self.heading)
            cv2.circle(canvas, (x, y), round(12 * scale), HEADING_COLOUR, max(1, round(2 * scale)), cv2.LINE_AA)
        colour = WARNING_COLOUR if _is_soon(self.time_to_contact) or not self.heading else TEXT_COLOUR
        if self.caption:
            draw_text(canvas, self.caption, (self.width / 2, 0), colour, scale)

    @property
    def caption(self) -> str:
        """What a pilot should know about the flight path."""
        words = [f"contact in {self.time_to_contact:.1f} s"] if self.time_to_contact else []
        return ", ".join(words + ["no heading"] * (self.has_nearness and not self.heading))
