"""The lanes in one frame."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from perception_nodes.core.arrays import Mask, Points, Size
from perception_nodes.core.polylines import draw_line, to_json
from perception_nodes.core.result import Result

LINE_WIDTH_SHARE = 1 / 128  # A line in the mask has this share of the picture's width.
COLOURS = {1: (0, 220, 255), 2: (255, 160, 40)}


@dataclass
class Lane:
    points: Points  # They run from near to far.
    position: int  # -1 and +1 bound the ego lane
    confidence: float  # 0 for a line that is only remembered
    id: int = 0  # It stays with the line through a sequence.
    # An edge is the side of a road without paint. The models of 0.1.0 do not tell.
    kind: Literal["marking", "edge"] | None = None


def line_mask(lines: list[Points], size: Size, width: float = LINE_WIDTH_SHARE) -> Mask:
    mask = np.zeros(size[::-1], np.uint8)
    for number, line in enumerate(lines, 1):
        draw_line(mask, line, number, width * size[0])
    return mask


@dataclass
class LaneResult(Result):
    lanes: list[Lane] = field(default_factory=list)  # They go from left to right.
    has_ego_lane: bool = False  # This frame shows one lane between lines -1 and +1, or beside the only one in view.

    @property
    def ego_lines(self) -> list[Lane]:
        """The lines that this frame shows at the sides of the ego lane: none, one or two."""
        return [lane for lane in self.lanes if self.has_ego_lane and abs(lane.position) == 1 and lane.confidence]

    def _findings(self) -> dict[str, Any]:
        lanes = [
            {"points": to_json(x.points), "position": x.position, "confidence": round(x.confidence, 3), "id": x.id}
            | ({"kind": x.kind} if x.kind else {})
            for x in self.lanes
        ]
        return {"lanes": lanes}

    def mask(self) -> Mask:
        """0, or the line's place in `lanes`, counted from 1."""
        return line_mask([lane.points for lane in self.lanes], self.size)

    def outlines(self) -> list[tuple[Points, tuple[int, int, int]]]:
        return [(lane.points, COLOURS[min(abs(lane.position), 2)]) for lane in self.lanes]
