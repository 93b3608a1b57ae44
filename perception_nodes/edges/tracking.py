"""What earlier frames of a flight say about the present one."""

from collections import deque

import numpy as np

from perception_nodes.core.arrays import Mask


class Settling:
    """Free space shrinks at once, and grows only where it has been free for some frames."""

    def __init__(self, frames: int) -> None:
        self._recent: deque[Mask] = deque(maxlen=frames)

    def settled(self, free: Mask) -> Mask:
        self._recent.append(free)
        return np.asarray(np.logical_and.reduce(self._recent))
