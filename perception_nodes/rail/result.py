"""The railway track in one frame."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from perception_nodes.core.arrays import Array, Image, Mask, Points
from perception_nodes.core.polylines import no_points, to_json
from perception_nodes.core.result import TEXT_COLOUR, WARNING_COLOUR, Result, draw_text
from perception_nodes.rail.class_mask import paint_classes

RAIL, TRACK_AREA, BACKGROUND = 0, 1, 2
Direction = Literal["left", "right", "unknown"]
MIRRORED = {"left": "right", "right": "left", "unknown": "unknown"}
RAIL_COLOUR = (0, 220, 255)
SWITCH_SIGNS = {"left": "< left {:.0%}", "right": "right {:.0%} >", "unknown": "unknown"}


@dataclass
class Switch:
    """A facing switch on the ego track."""

    box: tuple[float, float, float, float]  # These are x0, y0, x1 and y1.
    direction: Direction
    confidence: float  # This is the confidence in the direction.
    toe: tuple[float, float]  # It lies midway between the rails, where the blades begin.
    remaining_share: float = (
        1.0  # Below the picture, the toe is only this share of the way to `toe`. At 0 it is passed.
    )

    @property
    def corners(self) -> Points:
        return np.array(self.box)[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)

    @property
    def colour(self) -> tuple[int, int, int]:
        return WARNING_COLOUR if self.direction == "unknown" else TEXT_COLOUR


@dataclass
class RailResult(Result):
    left_rail: Points = field(default_factory=no_points)  # Both rails run from near to far.
    right_rail: Points = field(default_factory=no_points)
    switches: list[Switch] = field(default_factory=list)
    class_scores: Array | None = field(default=None, repr=False)  # Its axes are class, part of a cell, row and column.
    rows_above_bonnet: int = 0  # The class scores cover this many of the picture's rows.

    def _findings(self) -> dict[str, Any]:
        switches = [
            {"box": [round(x, 2) for x in s.box], "direction": s.direction, "confidence": round(s.confidence, 3)}
            for s in self.switches
        ]
        return {"left_rail": to_json(self.left_rail), "right_rail": to_json(self.right_rail), "switches": switches}

    def mask(self) -> Mask:
        """RAIL, TRACK_AREA or BACKGROUND, for every track in view."""
        mask = np.full((self.height, self.width), BACKGROUND, np.uint8)
        if self.class_scores is not None:
            paint_classes(mask[: self.rows_above_bonnet], self.class_scores)
        return mask

    def outlines(self) -> list[tuple[Points, tuple[int, int, int]]]:
        boxes = [(switch.corners[[0, 1, 2, 3, 0]], switch.colour) for switch in self.switches]
        return [(self.left_rail, RAIL_COLOUR), (self.right_rail, RAIL_COLOUR), *boxes]

    def _draw(self, canvas: Image, scale: float) -> None:
        super()._draw(canvas, scale)
        for switch in self.switches:
            above = switch.toe[0], switch.box[1] - 12 * scale
            draw_text(canvas, SWITCH_SIGNS[switch.direction].format(switch.confidence), above, switch.colour, scale)
