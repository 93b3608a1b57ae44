"""An obstacle that one frame misses is still there. A faint speck that only one frame shows was none."""

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.sequence import USUAL_FRAME_SECONDS

REMEMBER_SECONDS = 0.16
SURE_THRESHOLDS = 2.0  # A score of this many times the threshold is remembered from its first frame on.


class ObstacleMemory:
    def __init__(self, threshold: float) -> None:
        self._sure_score, self._now = min(SURE_THRESHOLDS * threshold, 0.9), 0.0
        # For each cell, they hold when it was last blocked, and when that was last confirmed.
        self._times: Array | None = None

    def update(self, blocked: Mask, score: Mask, elapsed: float) -> Mask:
        """The cells that are blocked, or just were: either surely, or for the second time."""
        self._now += elapsed or USUAL_FRAME_SECONDS
        if self._times is None:
            self._times = np.full((2, *blocked.shape), -np.inf)
        (seen, confirmed), recently = self._times, self._now - REMEMBER_SECONDS
        np.copyto(confirmed, self._now, where=blocked & ((score >= self._sure_score) | (seen >= recently)))
        np.copyto(seen, self._now, where=blocked)
        return np.asarray(blocked | (confirmed >= recently))
