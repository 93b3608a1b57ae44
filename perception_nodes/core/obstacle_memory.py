"""An obstacle that one frame misses is still there."""

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.sequence import USUAL_FRAME_SECONDS

REMEMBER_SECONDS = 0.16


class ObstacleMemory:
    def __init__(self) -> None:
        self._clear_seconds: Array = np.array(np.inf, np.float32)

    def update(self, blocked: Mask, elapsed: float) -> Mask:
        """The cells that are blocked, or just were."""
        self._clear_seconds = np.where(blocked, 0, self._clear_seconds + np.float32(elapsed or USUAL_FRAME_SECONDS))
        return self._clear_seconds <= REMEMBER_SECONDS
