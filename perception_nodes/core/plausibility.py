"""Holding a mounting against what the pictures show. No check depends on the size of a vehicle or a lane."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.camera import Mounting
from perception_nodes.core.parallels import estimate_pitch

WIDEST_SEARCH_RADIANS = 0.5
USUAL_DIVE_RADIANS = 0.06  # Braking and slopes explain this much, however little of it the user has corrected.
PITCH_NOISE_RADIANS = 0.01
REMEMBERED_FRAMES = 30


class MountingCheck:
    """Serves one camera. It remembers, since a wrong mounting stays wrong in frames whose lines cannot tell."""

    def __init__(self) -> None:
        self.fault = ""  # This says why the latest frame got no metres.
        self.doubt = ""  # This says what is amiss although it got them.
        self._errors: deque[float] = deque(maxlen=REMEMBERED_FRAMES)

    def corrected(self, mounting: Mounting, lines: tuple[Array, Array] | None) -> tuple[Mounting | None, float]:
        """The mounting with the pitch that two parallel lines of rays show, and the metres between them or NaN.

        There is no mounting where these `lines`, or most earlier ones, show a pitch too far off to be corrected.
        """
        self.fault = self.doubt = ""
        free = replace(mounting, max_pitch_change=WIDEST_SEARCH_RADIANS)
        shown, spacing = estimate_pitch(free, *lines) if lines else (mounting, math.nan)
        error = 0.0 if math.isnan(spacing) else shown.camera_pitch - mounting.camera_pitch
        if not math.isnan(spacing):
            self._errors.append(error)
        limit = mounting.max_pitch_change
        worst = max(error, float(np.median(self._errors or 0)), key=abs)
        if limit and abs(worst) > max(limit, USUAL_DIVE_RADIANS) + PITCH_NOISE_RADIANS:
            self.fault = _diagnosis(mounting.camera_pitch, mounting.camera_pitch + worst)
            return None, math.nan
        return replace(mounting, camera_pitch=mounting.camera_pitch + min(max(error, -limit), limit)), spacing


def _diagnosis(given: float, shown: float) -> str:
    if abs(given + shown) < 2 * PITCH_NOISE_RADIANS:
        cause = "is its sign wrong? It is positive looking down"
    elif abs(given) > 0.3 and abs(math.radians(given) - shown) < 2 * PITCH_NOISE_RADIANS:
        cause = "is it in degrees?"
    else:
        cause = "it is set wrongly, the camera has moved, or the ground is not flat"
    return f"camera_pitch is {given:.3f} rad, but the lines show {shown:.3f}, beyond max_pitch_change; {cause}"
