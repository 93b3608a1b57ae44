"""Adding up what the frames of a sequence show of each switch."""

import math
from dataclasses import dataclass

from perception_nodes.core.arrays import Array

MAX_FRAME_LOG_ODDS = 6.0
KEPT_SHARE, ADDED_SHARE = 0.6, 0.6  # Neighbouring frames err alike, so all of them together count 1.5 times one.
CONTRADICTION_LOG_ODDS = 1.0
HOLD_SECONDS = 4.0  # In this time, the evidence on blades that have passed out of view falls to 1 / e.
MAX_UNSEEN_SECONDS = 0.35  # After longer, a switch in the same place may be the next one.
GAUGE_GROWTH = (0.7, 1.6)  # From one sighting to the next, the gauge at a switch's toe changes by such a factor.


def log_odds(left: float, right: float) -> float:
    """Positive for right. The rest of the probability is that no blades are in view, and it counts against both."""
    best = min(max(left, right, 0.5), 1 - 1e-9)
    return math.copysign(min(MAX_FRAME_LOG_ODDS, math.log(best / (1 - best))), right - left)


@dataclass
class _Known:
    gauge: float
    odds: float
    unseen: float = 0.0


class Evidence:
    def __init__(self) -> None:
        self._known: list[_Known] = []

    def next_frame(self, elapsed: float) -> None:
        for known in self._known:
            known.unseen += max(elapsed, 1e-6)
        self._known = [known for known in self._known if known.unseen <= MAX_UNSEEN_SECONDS]

    def weigh(self, gauge: float, passed: bool, probabilities: Array) -> float:
        """The log-odds of right for a switch, from this frame's reading and the earlier ones."""
        now = log_odds(*probabilities[:2].tolist())
        alike = [k for k in self._known if k.unseen and GAUGE_GROWTH[0] < gauge / k.gauge < GAUGE_GROWTH[1]]
        known = min(alike, key=lambda k: abs(math.log(gauge / k.gauge)), default=None)
        if known is None:
            self._known.append(_Known(gauge, now))
            return now
        before = known.odds
        if passed and abs(before) > CONTRADICTION_LOG_ODDS and (now * before < 0 or abs(now) < abs(before)):
            # What shows of passed blades may cast doubt on the earlier frames, but it cannot overrule them.
            known.odds = math.copysign(
                max(abs(before) * math.exp(-known.unseen / HOLD_SECONDS), 2 * CONTRADICTION_LOG_ODDS), before
            )
        else:
            known.odds = KEPT_SHARE * before + ADDED_SHARE * now
        known.gauge, known.unseen = gauge, 0.0
        if now * before < 0 and min(abs(now), abs(before)) > CONTRADICTION_LOG_ODDS:
            return 0.0  # One of the two is wrong, or the blades are moving.
        return max(now, known.odds, key=abs)
