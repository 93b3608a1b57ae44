"""Telling the vehicle's own bonnet from something that has arrived in front of it.

In one picture, a beam across the foot looks like a bonnet: the way begins beyond it. But a bonnet has always been
there. So the foot of each picture is compared with that of earlier ones in which the way was open.
"""

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Points
from perception_nodes.core.detector import Frame
from perception_nodes.core.images import resize
from perception_nodes.core.limit import Limit

# The shares are of the picture's height.
START_JITTER_SHARE = 0.03  # The place where a way begins varies by this much from frame to frame.
FOOT_SHARE = 0.1  # This much beyond the bonnet is right in front of the vehicle.
LOOK_SIZE = 48, 64
MIN_CHANGE_GREY_LEVELS = 10.0
USUAL_SHARE = 0.05  # Each picture with an open way moves the usual look by this share.


class Bonnet:
    def __init__(self, max_share: float) -> None:
        self._max_share = max_share
        self._share = 0.0
        # Each look is a small picture: the last, the last with an open way, and the last since then with an obstacle.
        self._last: Image | None = None
        self._open: Image | None = None
        self._blocked: Image | None = None
        self._usual = np.zeros((*LOOK_SIZE[::-1], 3), np.float32)  # This is a running mean of those with an open way.

    def objection(self, frame: Frame, safe_area: Points, limit: Limit) -> Limit | None:
        """Why a safe area is not connected to the vehicle, or None if it is."""
        look = resize(frame.small, LOOK_SIZE)
        if frame.is_first and not self._resumes(frame, look):
            self._open = self._blocked = None
        self._last = look
        if not len(safe_area):
            self._blocked = look if limit.cause == "obstacle" else self._blocked
            return None
        near = safe_area[safe_area[:, 1] >= safe_area[:, 1].max() - START_JITTER_SHARE * frame.size[1]]
        gap = 1 - (near[:, 1].max() + 1) / frame.size[1]
        if self._something_arrived(look, gap, near[:, 0] / frame.size[0]):
            return Limit.amid("obstacle", near)
        if gap > self._max_share + START_JITTER_SHARE:
            return Limit.amid("no_way", near)
        cv2.accumulateWeighted(look, self._usual, 1.0 if self._open is None else USUAL_SHARE)
        self._open, self._blocked, self._share = look, None, gap
        return None

    def _resumes(self, frame: Frame, look: Image) -> bool:
        """A beam does not go away because the camera paused, or was blind for a frame."""
        return frame.stamp is not None and self._last is not None and _change(look, self._last) < MIN_CHANGE_GREY_LEVELS

    def _something_arrived(self, look: Image, gap: float, columns: Points) -> bool:
        """The foot has changed, and either the way now begins beyond it, or an obstacle looked just like this."""
        if self._open is None:
            return False
        width, height = LOOK_SIZE
        top, bottom = (round(height * (1 - share)) for share in (max(gap, self._share + FOOT_SHARE), self._share))
        foot = np.s_[top:bottom, int(width * columns.min()) : int(width * columns.max()) + 1]
        # The last open way may have led over a crossing, so the usual ground is no change either.
        for before in self._open, cv2.convertScaleAbs(self._usual):
            # A thin beam changes few rows, so the row that changed most counts.
            if max(map(_change, look[foot], before[foot])) < MIN_CHANGE_GREY_LEVELS:
                return False
        still_there = self._blocked is not None and _change(look[foot], self._blocked[foot]) < MIN_CHANGE_GREY_LEVELS
        return still_there or gap > self._share + START_JITTER_SHARE


def _change(first: Image, second: Image) -> float:
    """The mean difference in grey levels."""
    return float(cv2.norm(first, second, cv2.NORM_L1) / first.size)
