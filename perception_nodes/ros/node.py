"""The base of the three nodes: a camera in, a detector, results out."""

import time
import traceback
from abc import abstractmethod
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar, Generic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_msgs.msg import Header

from perception_nodes.core.arrays import Image, Size, size_of
from perception_nodes.core.calibration import View, is_rectified
from perception_nodes.core.camera import Lens
from perception_nodes.core.detector import Detector, R, S
from perception_nodes.core.encodings import decode_message
from perception_nodes.core.errors import BadFrameError, first_line
from perception_nodes.core.liveness import Liveness
from perception_nodes.core.mounting import MountingSettings
from perception_nodes.core.settings import Checked
from perception_nodes.ros.calibration_input import CalibrationInput
from perception_nodes.ros.camera_input import CameraInput
from perception_nodes.ros.health import Health
from perception_nodes.ros.messages import pixel_messages, seconds
from perception_nodes.ros.outputs import Outputs, Summary
from perception_nodes.ros.parameters import Groups, Parameters
from perception_nodes.ros.settings import NodeSettings, RollSettings

TICK_SECONDS = 0.1  # This often, the node looks at the camera's publishers and at the watchdog.
DIAGNOSTICS_PERIOD_SECONDS = 1.0
CAMERA_PATIENCE_SECONDS = 3.0  # After this long, a camera that has yet to send is worth a warning.
LOG_PERIOD_SECONDS = 5.0


class PerceptionNode(LifecycleNode, Generic[S, R]):
    """Configuring loads the model and advertises; activating subscribes to the camera."""

    detector_type: type[Detector[S, R]]
    result_type: ClassVar[type]  # This is the message that goes out on `~/result`.
    default_name: ClassVar[str]
    own_settings: ClassVar[tuple[type[Checked], ...]]
    own_topics: ClassVar[tuple[tuple[str, type], ...]]

    def __init__(self) -> None:
        super().__init__(self.default_name)
        self._detector: Detector[S, R] | None = None
        self._outputs: Outputs | None = None
        self._camera: CameraInput | None = None
        self._inputs: list[CameraInput] = []  # These are the camera and any others.
        self._health, self._liveness = Health(), Liveness()
        self._heard = self._reported = time.monotonic()
        # This is the frame id and size of a result that is not withdrawn yet.
        self._shown: tuple[str, Size] | None = None
        self._ever_heard = False
        self.failure = ""  # This says why configuring failed.

        self._settings = Parameters(self, self.setting_types(), self._apply)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._calibration = CalibrationInput(self, with_tf=MountingSettings in self.own_settings)
        # Steady time, because a bag's clock stops together with its camera.
        self.create_timer(TICK_SECONDS, self._on_tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._health.note(DiagnosticStatus.WARN, "not active")

    @classmethod
    def setting_types(cls) -> list[type[Checked]]:
        return [cls.detector_type.settings_type, NodeSettings, *cls.own_settings]

    @property
    def settings(self) -> NodeSettings:
        return self._settings[NodeSettings]

    @property
    def _view(self) -> View:
        return self._calibration.view

    def _apply(self, changed: Groups) -> None:
        if MountingSettings in changed:
            self._calibration.forget()
        if self._detector and self.detector_type.settings_type in changed:
            self._detector = self.detector_type(**asdict(changed[self.detector_type.settings_type]))

    def _LifecycleNodeMixin__change_state(self, transition_id: int) -> TransitionCallbackReturn:
        # rclpy lets a request for an impossible transition end the process, and has no hook for it.
        if all(transition[0] != transition_id for transition in self._state_machine.available_transitions):
            self.get_logger().warning(f"no transition {transition_id} from this state; is `autostart` meant to be on?")
            return TransitionCallbackReturn.FAILURE
        return super()._LifecycleNodeMixin__change_state(transition_id)  # type: ignore[misc]

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._detector = self.detector_type(**asdict(self._settings[self.detector_type.settings_type]))
        except Exception as error:  # rclpy would swallow it without a word.
            self.failure = str(error)
            self.get_logger().error(self.failure)
            self._health.note(DiagnosticStatus.ERROR, self.failure)
            return TransitionCallbackReturn.FAILURE
        topics = dict(self.own_topics, result=self.result_type)
        self._outputs = Outputs(self, self.detector_type.result_type.maps, topics)
        self._health.note(DiagnosticStatus.WARN, "not active")
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._camera = CameraInput(self, "image", self._on_frame)
        self._inputs.append(self._camera)
        self._heard, self._ever_heard = time.monotonic(), False
        self._health.note(DiagnosticStatus.WARN, "waiting for the first frame")
        self.get_logger().info(f"listening on {self._camera.topic}")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        while self._inputs:
            self._inputs.pop().close()
        self._camera = None
        self._withdraw("the node was stopped")
        self._health.note(DiagnosticStatus.WARN, "not active")
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self._outputs:
            self._outputs.close()
        self._detector = self._outputs = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        # The publishers stay, so that the withdrawal is delivered.
        return self.on_deactivate(state)

    def _on_frame(self, message: Any) -> None:
        start = time.monotonic()
        try:
            image, result = self._process(message)
            self._shown = message.header.frame_id, result.size
            self._publish(message.header, result, image)
        except Exception as error:  # Whatever it is, a node that died would leave its last safe area standing.
            result = self._publish_nothing(message.header, self._own_fault(error))
        self._heard, self._ever_heard = time.monotonic(), True
        age = self.get_clock().now().nanoseconds * 1e-9 - seconds(message)
        self._health.note_frame(result, self._heard - start, age)

    @property
    def _last_size(self) -> Size:
        return self._shown[1] if self._shown else (0, 0)

    def _process(self, message: Any) -> tuple[Image | None, R]:
        """A frame's picture, if it has one, and its result. Both are upright, whichever way up the camera is."""
        assert self._detector and self._camera
        arrival, stamp = self._camera.arrival(self.settings), seconds(message)
        try:
            image = self._upright(decode_message(message), message.header.frame_id)
            result = self._detect(image, stamp)
        except BadFrameError as error:
            self.get_logger().warning(f"bad frame: {error}", throttle_duration_sec=LOG_PERIOD_SECONDS)
            # A bad frame's own size cannot be trusted, so masks keep the camera's last one.
            return None, self._detector.nothing(self._last_size, "bad_frame", str(error))
        # A covered lens can give the same black picture each time, and `blind` names that cause better.
        if (fault := self._liveness.fault(image, stamp, arrival)) and result.status != "blind":
            self.get_logger().warning(fault, throttle_duration_sec=LOG_PERIOD_SECONDS)
            result = self._detector.nothing(result.size, "stale", fault)
        return image, result

    def _own_fault(self, error: Exception) -> str:
        """Log the error that is being handled, with its traceback, and give the reason for a result."""
        reason = f"internal error: {type(error).__name__}: {first_line(error)}"
        self.get_logger().error(f"{reason}\n{traceback.format_exc()}", throttle_duration_sec=LOG_PERIOD_SECONDS)
        return reason

    def _detect(self, image: Image, stamp: float | None) -> R:
        assert self._detector
        return self._detector(image, stamp)

    @abstractmethod
    def _fill(self, message: Any, result: R) -> None:
        """Set the fields of the result message that only this task has."""

    @abstractmethod
    def _publish_metric(self, outputs: Outputs, header: Header, result: R, lens: Lens | None) -> Summary | None:
        """Without a `lens`, whatever needs one goes out empty. The summary is for `~/limit` and the overlay."""

    def _mounting_settings(self) -> MountingSettings:
        """A node whose results do not lie on the ground needs only the roll, so any height and pitch will do."""
        return MountingSettings(
            camera_height=1.0, camera_pitch=0.0, camera_roll=self._settings[RollSettings].camera_roll
        )

    def _upright(self, image: Image, frame_id: str) -> Image:
        """Looks up the picture's calibration, and turns it as that says."""
        assert self._camera and self._detector
        geometry, turn = self.settings.image_geometry, self._view.turn
        rectified = is_rectified(self._camera.topic) if geometry == "auto" else geometry == "rectified"
        self._calibration.look(frame_id, size_of(image), rectified, self._mounting_settings())
        if self._view.turn != turn:  # What was learned from pictures the other way up is void.
            self._detector = self.detector_type(**asdict(self._detector.settings))
            self._calibration.forget()
        return self._view.turn.picture(image)

    def _publish(self, header: Header, result: R, image: Image | None) -> None:
        assert self._outputs
        self._outputs.turn_back(self._view.turn, result.size)
        self._publish_result(header, result)
        summary = self._publish_metric(self._outputs, header, result, None if image is None else self._view.lens)
        self._outputs.publish_limit(header, result, summary)
        self._outputs.publish_images(header, result, image, summary)

    def _publish_nothing(self, header: Header, reason: str) -> R:
        """Empty every output. One that fails does not keep the others from being emptied."""
        assert self._detector and self._outputs
        result = self._detector.nothing(self._last_size, "stale", reason)
        self._outputs.turn_back(self._view.turn, result.size)
        for step in (
            partial(self._publish_result, header, result),
            partial(self._outputs.publish_limit, header, result, None),
            partial(self._publish_metric, self._outputs, header, result, None),
            partial(self._outputs.publish_images, header, result, None, None),
        ):
            try:
                step()
            except Exception as error:
                self._own_fault(error)
        return result

    def _publish_result(self, header: Header, result: R) -> None:
        assert self._outputs
        message = self.result_type(header=header, width=result.width, height=result.height, status=result.status)
        message.reason, message.safe_area = result.reason, pixel_messages(result.safe_area)
        if result.status != "stale":  # A withdrawal has no findings, and must not depend on code that may have failed.
            self._fill(message, result)
        self._outputs.publish("result", message)

    def _withdraw(self, reason: str) -> None:
        """Take back the last safe area, once."""
        if self._shown and self._detector:
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._shown[0])
            self._health.note_result(self._publish_nothing(header, reason))
            self._shown = None
            self._reported = 0.0  # Diagnostics follow at once.

    def _on_tick(self) -> None:
        now, camera = time.monotonic(), self._camera
        for each in self._inputs:
            each.poll()
        self._calibration.poll()
        if camera and now - self._heard > self.settings.stale_after:
            self._withdraw(f"no frame on {camera.topic} for {self.settings.stale_after} s")
        if now - self._reported >= DIAGNOSTICS_PERIOD_SECONDS:
            self._reported = now
            self._report(now)

    def _report(self, now: float) -> None:
        camera = self._camera
        patience = self.settings.stale_after if self._ever_heard else CAMERA_PATIENCE_SECONDS
        if camera and now - self._heard > patience:
            message = camera.explain_silence()
            self.get_logger().warning(message, throttle_duration_sec=2 * LOG_PERIOD_SECONDS)
            self._health.note(DiagnosticStatus.ERROR, f"stale: {message}" if self._ever_heard else message)
        missing, self._health.caution = self._calibration.report()
        facts: dict[str, object] = {
            "dropped_frames": camera.dropped if camera and camera.dropped is not None else "unknown",
            "metric_outputs": missing or "ok",
        }
        if self._settings.unknown:
            facts["unknown_parameters"] = ", ".join(self._settings.unknown)
        status = self._health.status(self.resolve_topic_name("~"), camera.topic if camera else "", facts)
        self._diagnostics.publish(
            DiagnosticArray(header=Header(stamp=self.get_clock().now().to_msg()), status=[status])
        )
