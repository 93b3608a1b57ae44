"""What a node says about itself, in its log and on `/diagnostics`."""

import time
import traceback
from statistics import median

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from perception_nodes.core.errors import first_line
from perception_nodes.core.result import Result
from perception_nodes.ros.calibration_input import CalibrationInput
from perception_nodes.ros.camera_input import CameraInput

DIAGNOSTICS_PERIOD_SECONDS = 1.0
CAMERA_PATIENCE_SECONDS = 3.0  # After this long, a camera that has yet to send is worth a warning.
LOG_PERIOD_SECONDS = 5.0
LEVELS = {
    "ok": DiagnosticStatus.OK,
    "nothing_found": DiagnosticStatus.OK,
    "blind": DiagnosticStatus.WARN,
    "bad_frame": DiagnosticStatus.ERROR,
    "stale": DiagnosticStatus.ERROR,
}


class Health:
    def __init__(self, node: Node, calibration: CalibrationInput, unknown_parameters: list[str]) -> None:
        self._node, self._calibration, self._unknown = node, calibration, unknown_parameters
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._level, self._message = DiagnosticStatus.WARN, "not active"
        self._frames = self._bad_frames = 0
        self._heard = self._reported = time.monotonic()
        self._ever_heard = self._urgent = False
        self._timings: list[tuple[float, float]] = []
        self.concern = ""  # This says what is amiss beside the frames.

    @property
    def silence(self) -> float:
        """The seconds since the latest frame, or since the node began to wait for its first."""
        return time.monotonic() - self._heard

    def note(self, level: bytes, message: str) -> None:
        self._level, self._message = level, message

    def note_waiting(self) -> None:
        self._heard, self._ever_heard = time.monotonic(), False
        self.note(DiagnosticStatus.WARN, "waiting for the first frame")

    def note_withdrawal(self, result: Result) -> None:
        self._note_result(result)
        self._urgent = True

    def note_frame(self, result: Result, took: float, age: float) -> None:
        self._heard, self._ever_heard = time.monotonic(), True
        self._note_result(result)
        self._frames += 1
        self._timings.append((took, age))
        if result.status == "bad_frame":
            self._bad_frames += 1
            self._node.get_logger().warning(f"bad frame: {result.reason}", throttle_duration_sec=LOG_PERIOD_SECONDS)
        if self.concern and self._level != DiagnosticStatus.ERROR:
            self.note(DiagnosticStatus.ERROR, self.concern)

    def note_bug(self, error: Exception) -> str:
        """Log the error that is being handled, with its traceback, and give the reason for a result."""
        reason = f"internal error: {type(error).__name__}: {first_line(error)}"
        self._node.get_logger().error(f"{reason}\n{traceback.format_exc()}", throttle_duration_sec=LOG_PERIOD_SECONDS)
        return reason

    def _note_result(self, result: Result) -> None:
        self.note(LEVELS[result.status], f"{result.status}: {result.reason}" if result.reason else result.status)

    def report(self, camera: CameraInput | None, stale_after: float) -> None:
        """Publish the diagnostics, if they are due."""
        if time.monotonic() - self._reported < DIAGNOSTICS_PERIOD_SECONDS and not self._urgent:
            return
        if camera and self.silence > (stale_after if self._ever_heard else CAMERA_PATIENCE_SECONDS):
            cause = camera.explain_silence()
            self._node.get_logger().warning(cause, throttle_duration_sec=2 * LOG_PERIOD_SECONDS)
            self.note(DiagnosticStatus.ERROR, f"stale: {cause}" if self._ever_heard else cause)
        missing, caution = self._calibration.report()
        status = DiagnosticStatus(level=self._level, name=self._node.resolve_topic_name("~"), message=self._message)
        if caution and self._level == DiagnosticStatus.OK:
            status.level, status.message = DiagnosticStatus.WARN, caution
        status.hardware_id = camera.topic if camera else ""
        status.values = [KeyValue(key=key, value=str(x)) for key, x in self._values(camera, missing).items()]
        header = Header(stamp=self._node.get_clock().now().to_msg())
        self._publisher.publish(DiagnosticArray(header=header, status=[status]))
        self._reported, self._urgent, self._timings = time.monotonic(), False, []

    def _values(self, camera: CameraInput | None, missing: str) -> dict[str, object]:
        """Rates and times are those since the previous report."""
        rate = len(self._timings) / (time.monotonic() - self._reported)
        values: dict[str, object] = {"rate_hz": f"{rate:.1f}", "frames": self._frames}
        if self._timings:
            took, age = (1000 * median(column) for column in zip(*self._timings, strict=True))
            values |= {"processing_ms": f"{took:.1f}", "age_ms": f"{age:.1f}"}
        dropped = camera.dropped if camera and camera.dropped is not None else "unknown"
        values |= {"bad_frames": self._bad_frames, "dropped_frames": dropped, "metric_outputs": missing or "ok"}
        return values | ({"unknown_parameters": ", ".join(self._unknown)} if self._unknown else {})
