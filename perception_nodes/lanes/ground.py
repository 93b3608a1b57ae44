"""A lane result on the ground, as nodes and `perception detect` report it."""

from dataclasses import dataclass
from typing import Any

from perception_nodes.core.camera import Lens
from perception_nodes.core.ground import Ground
from perception_nodes.lanes.metres import LaneMeter, LaneMetres
from perception_nodes.lanes.result import LaneResult


@dataclass
class LaneGround(Ground[LaneResult, LaneMetres]):
    meter: LaneMeter  # It must use the same `check`.

    def _measure(self, lens: Lens) -> LaneMetres | None:
        return self.meter(self.result, lens, self.mounting)

    def to_json(self) -> dict[str, Any] | None:
        if (lane := self.metres) is None:
            return None
        return {
            "valid": True,
            "lateral_offset": round(lane.lateral_offset, 4),
            "heading": round(lane.heading, 5),
            "curvature": round(lane.curvature, 6),
            "lane_width": round(lane.lane_width, 4),
            "camera_pitch": round(lane.mounting.camera_pitch, 5),
        }

    @property
    def caption(self) -> str:
        if (lane := self.metres) is None:
            return super().caption
        side = "left" if lane.lateral_offset > 0 else "right"
        return f"{abs(lane.lateral_offset):.2f} m {side} of centre, {super().caption}"
