"""Telling a live camera from one that is frozen or late, though its frames keep coming."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass

from perception_nodes.core.arrays import Array

MAX_BUFFERS = 8  # A stalled driver may go round a ring of this many old frames.
SAMPLED_ROWS = 48  # Sensor noise changes every live picture, so a few thousand pixels are enough to compare.
# No queue holds a frame this long. Stamps that far off come from another clock, as those of an old bag do.
OTHER_CLOCK_SECONDS = 300.0


@dataclass(frozen=True)
class Arrival:
    """When a frame came, and what may be expected of its source."""

    steady: float  # These are the seconds of a clock that never stops or jumps.
    clock: float | None  # This is the time on the clock that should have stamped the frame; None if there is none.
    patience: float  # A frame may be this many seconds old, and the camera may bring nothing new for as long.
    noiseless: bool = False  # A simulator draws a still scene the same way each time, which no real sensor does.


class _Novelty:
    """How long ago a value came that was not among the latest few."""

    def __init__(self) -> None:
        self._recent: deque[Hashable] = deque(maxlen=MAX_BUFFERS)
        self._renewed = 0.0

    def seconds_without(self, value: Hashable, now: float) -> float:
        if value not in self._recent:
            self._recent.append(value)
            self._renewed = now
        return now - self._renewed


class Liveness:
    """Judges the frames of one camera, of any kind, in their order of arrival."""

    def __init__(self) -> None:
        self._pictures, self._stamps = _Novelty(), _Novelty()
        self._age: float | None = None
        self._other_clock = False

    def fault(self, picture: Array | None, stamp: float, arrival: Arrival) -> str:
        """Why this frame does not show the present, or "" if it does.

        Without a `picture`, only the stamp is judged. A `stamp` of 0 is that of a driver which sets none.
        """
        same_stamp = self._stamps.seconds_without(stamp, arrival.steady) if stamp else 0.0
        same_picture = 0.0 if picture is None else self._pictures.seconds_without(_digest(picture), arrival.steady)
        delay = self._delay(stamp, arrival.clock)
        if same_picture > arrival.patience and not arrival.noiseless:
            return f"the camera is frozen: no new picture for {same_picture:.1f} s"
        if same_stamp > arrival.patience:
            return f"the camera is frozen: no new stamp for {same_stamp:.1f} s"
        if delay > arrival.patience:
            return f"the camera is late: its frame is {delay:.1f} s old, or its clock is that far behind"
        return ""

    def _delay(self, stamp: float, clock: float | None) -> float:
        """The frame's age, or 0 where its stamp does not tell."""
        if not stamp or clock is None:
            return 0.0
        previous, self._age = self._age, clock - stamp
        # The verdict stands until the stamps jump, so that a delay which creeps up never passes for another clock.
        if previous is None or abs(self._age - previous) > OTHER_CLOCK_SECONDS or abs(self._age) < OTHER_CLOCK_SECONDS:
            self._other_clock = abs(self._age) >= OTHER_CLOCK_SECONDS
        return 0.0 if self._other_clock else self._age


def _digest(picture: Array) -> int:
    step = max(1, len(picture) // SAMPLED_ROWS)
    return hash(picture[::step, ::step].tobytes())
