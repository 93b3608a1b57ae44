"""A rail result on the ground, as nodes and `perception detect` report it."""

import math
from dataclasses import dataclass
from typing import Any

from perception_nodes.core.camera import Lens
from perception_nodes.core.ground import Ground, length_text
from perception_nodes.rail.metres import TrackMetres, TrackSettings, measure
from perception_nodes.rail.result import RailResult


@dataclass
class RailGround(Ground[RailResult, TrackMetres]):
    settings: TrackSettings

    def _measure(self, lens: Lens) -> TrackMetres | None:
        return measure(self.result, lens, self.mounting, self.settings, self.check)

    def to_json(self) -> dict[str, Any] | None:
        if (track := self.metres) is None:
            return None
        return {
            "valid": True,
            "left_rail": track.left_rail.round(3).tolist(),
            "right_rail": track.right_rail.round(3).tolist(),
            "visible_distance": round(track.visible_distance, 3),
            "safe_distance": round(track.safe_distance, 3),
            # JSON has no infinity.
            "switch_distances": [round(x, 3) if math.isfinite(x) else None for x in track.switch_distances],
        }

    @property
    def clear_distance(self) -> float:
        """Here it runs along the track."""
        return self.metres.safe_distance if self.metres else super().clear_distance

    @property
    def caption(self) -> str:
        distances = self.metres.switch_distances if self.metres else []
        switches = zip(self.result.switches, distances, strict=False)
        ahead = [f"switch {each.direction} in {length_text(x)}" for each, x in switches if math.isfinite(x)]
        return ", ".join([super().caption, *ahead[:1]])
