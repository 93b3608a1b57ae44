"""From a network's obstacle score to the cells that end a safe area, in one frame and through a sequence."""

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.sequence import USUAL_FRAME_SECONDS

FOOT_SHARE = 0.4  # Below a blocked cell, this share of the threshold is enough.
REMEMBER_SECONDS = 0.16
SURE_THRESHOLDS = 2.0  # A score of this many times the threshold is remembered from its first frame on.


class Obstacles:
    """An obstacle that one frame misses is still there. A faint speck that only one frame shows was none."""

    def __init__(self, threshold: float) -> None:
        self._threshold, self._foot_score = threshold, FOOT_SHARE * threshold
        self._sure_score, self._now = min(SURE_THRESHOLDS * threshold, 0.9), 0.0
        # For each cell, they hold when it was last blocked, and when that was last confirmed.
        self._times: Array | None = None

    def update(self, score: Mask, elapsed: float) -> Mask:
        """The cells that are blocked, or just were: either surely, or for the second time."""
        blocked = self._down_to_the_foot(score)
        self._now += elapsed or USUAL_FRAME_SECONDS
        if self._times is None:
            self._times = np.full((2, *blocked.shape), -np.inf)
        (seen, confirmed), recently = self._times, self._now - REMEMBER_SECONDS
        np.copyto(confirmed, self._now, where=blocked & ((score >= self._sure_score) | (seen >= recently)))
        np.copyto(seen, self._now, where=blocked)
        return np.asarray(blocked | (confirmed >= recently))

    def _down_to_the_foot(self, score: Mask) -> Mask:
        """A network is least sure of a foot, and may find a body and not its legs. So there a weaker score counts."""
        blocked, faint, rows = score >= self._threshold, score >= self._foot_score, 1
        # Each round reaches twice as far down, and `faint` then holds where that many rows in a row are.
        while rows < len(score):
            blocked[rows:] |= blocked[:-rows] & faint[rows:]
            faint[rows:] &= faint[:-rows]
            rows *= 2
        return blocked
