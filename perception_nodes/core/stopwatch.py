"""The time that each stage of a frame takes."""

import time
from collections import defaultdict


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        """Add the time since the previous lap to a stage."""
        earlier, self._last = self._last, time.perf_counter()
        self.seconds[stage] += self._last - earlier
