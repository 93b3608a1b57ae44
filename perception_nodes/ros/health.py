"""What a node says about itself on `/diagnostics`."""

import time
from statistics import median

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from perception_nodes.core.result import Result

LEVELS = {
    "ok": DiagnosticStatus.OK,
    "nothing_found": DiagnosticStatus.OK,
    "blind": DiagnosticStatus.WARN,
    "bad_frame": DiagnosticStatus.ERROR,
    "stale": DiagnosticStatus.ERROR,
}


class Health:
    def __init__(self) -> None:
        self._level, self._message = DiagnosticStatus.WARN, "waiting for the first frame"
        self._frames = self._bad_frames = 0
        self._since = time.monotonic()
        self._timings: list[tuple[float, float]] = []
        self.concern = ""  # This says what is amiss beside the frames.
        self.caution = ""  # This is a lesser trouble, which is only shown while there is no other.

    def note(self, level: bytes, message: str) -> None:
        self._level, self._message = level, message

    def note_result(self, result: Result) -> None:
        self.note(LEVELS[result.status], f"{result.status}: {result.reason}" if result.reason else result.status)

    def note_frame(self, result: Result, took: float, age: float) -> None:
        self.note_result(result)
        self._frames += 1
        self._bad_frames += result.status == "bad_frame"
        self._timings.append((took, age))
        if self.concern and self._level != DiagnosticStatus.ERROR:
            self.note(DiagnosticStatus.ERROR, self.concern)

    def status(self, name: str, topic: str, facts: dict[str, object]) -> DiagnosticStatus:
        """Rates and times are those since the previous call."""
        now = time.monotonic()
        values = {"rate_hz": f"{len(self._timings) / (now - self._since):.1f}", "frames": self._frames}
        if self._timings:
            took, age = (1000 * median(column) for column in zip(*self._timings, strict=True))
            values |= {"processing_ms": f"{took:.1f}", "age_ms": f"{age:.1f}"}
        values |= {"bad_frames": self._bad_frames, **facts}
        self._since, self._timings = now, []
        pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        level, message = self._level, self._message
        if self.caution and level == DiagnosticStatus.OK:
            level, message = DiagnosticStatus.WARN, self.caution
        return DiagnosticStatus(level=level, name=name, message=message, hardware_id=topic, values=pairs)
