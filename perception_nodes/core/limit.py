"""Why a safe area ends where it does, or is empty."""

from dataclasses import dataclass
from typing import Any, Literal

from perception_nodes.core.arrays import Points
from perception_nodes.core.polylines import to_json

Cause = Literal["range", "obstacle", "switch", "unseen", "no_way"]


@dataclass(frozen=True)
class Limit:
    cause: Cause
    point: tuple[float, float] | None = None  # It is in pixels of the source image, and None if no place is to blame.

    @classmethod
    def amid(cls, cause: Cause, points: Points) -> "Limit":
        """A limit in the middle of some pixels, or nowhere if there are none."""
        return cls(cause, (float(points[:, 0].mean()), float(points[:, 1].mean())) if len(points) else None)

    def to_json(self) -> dict[str, Any]:
        return {"cause": self.cause, "point": self.point and to_json([self.point])[0]}
