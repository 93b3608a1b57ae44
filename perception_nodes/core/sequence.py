"""Which frames follow each other, so that one may be tracked into the next."""

SECOND = 10**9  # A second has this many nanoseconds, the unit of stamps in messages and label files.
MAX_GAP_SECONDS = 1.0
USUAL_FRAME_SECONDS = 1 / 30  # This much is taken to have passed where a camera's stamps stand still.


def continues(elapsed_seconds: float) -> bool:
    """Whether a frame that is stamped this long after the previous one belongs to its sequence."""
    return 0 <= elapsed_seconds <= MAX_GAP_SECONDS


def seconds(nanoseconds: int) -> float:
    return nanoseconds // SECOND + 1e-9 * (nanoseconds % SECOND)
