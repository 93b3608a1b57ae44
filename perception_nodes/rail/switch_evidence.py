"""Adding up what the frames of a sequence show of one switch's direction."""

import math

from perception_nodes.core.arrays import Array

MAX_FRAME_LOG_ODDS = 6.0
KEPT_SHARE, ADDED_SHARE = 0.6, 0.6  # Neighbouring frames err alike, so all of them together count 1.5 times one.
CONTRADICTION_LOG_ODDS = 1.0
HOLD_SECONDS = 4.0  # In this time, the evidence on blades that have passed out of view falls to 1 / e.


def log_odds(left: float, right: float) -> float:
    """Positive for right. The rest of the probability is that no blades are in view, and it counts against both."""
    best = min(max(left, right, 0.5), 1 - 1e-9)
    return math.copysign(min(MAX_FRAME_LOG_ODDS, math.log(best / (1 - best))), right - left)


class Evidence:
    def __init__(self) -> None:
        self._odds: float | None = None

    def weigh(self, probabilities: Array, passed: bool, elapsed: float) -> float:
        """The log-odds of right, from a reading that came `elapsed` seconds after the earlier ones."""
        now, before = log_odds(*probabilities[:2].tolist()), self._odds
        if before is None:
            self._odds = now
            return now
        if passed and abs(before) > CONTRADICTION_LOG_ODDS and (now * before < 0 or abs(now) < abs(before)):
            # What shows of passed blades may cast doubt on the earlier frames, but it cannot overrule them.
            faded = abs(before) * math.exp(-elapsed / HOLD_SECONDS)
            self._odds = math.copysign(max(faded, 2 * CONTRADICTION_LOG_ODDS), before)
        else:
            self._odds = KEPT_SHARE * before + ADDED_SHARE * now
        if now * before < 0 and min(abs(now), abs(before)) > CONTRADICTION_LOG_ODDS:
            return 0.0  # One of the two is wrong, or the blades are moving.
        return max(now, self._odds, key=abs)
