"""The base of the three nodes: a camera in, a detector, results out."""

import time
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar, Generic

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_msgs.msg import Header

from perception_nodes.core.arrays import Image, Size, size_of
from perception_nodes.core.calibration import View, is_rectified
from perception_nodes.core.detector import Detector, R, S
from perception_nodes.core.encodings import decode_message
from perception_nodes.core.liveness import Liveness
from perception_nodes.core.mounting import MountingSettings
from perception_nodes.core.settings import Checked
from perception_nodes.ros.calibration_input import CalibrationInput
from perception_nodes.ros.camera_input import CameraInput
from perception_nodes.ros.health import LOG_PERIOD_SECONDS, Health
from perception_nodes.ros.messages import seconds
from perception_nodes.ros.outputs import Outputs
from perception_nodes.ros.parameters import Groups, Parameters
from perception_nodes.ros.publishing import Publishing
from perception_nodes.ros.settings import NodeSettings, RollSettings

TICK_SECONDS = 0.1  # This often, the node looks at the camera's publishers and at the watchdog.


class PerceptionNode(LifecycleNode, Publishing[R], Generic[S, R]):
    """Configuring loads the model and advertises; activating subscribes to the camera."""

    detector_type: type[Detector[S, R]]
    default_name: ClassVar[str]
    own_settings: ClassVar[tuple[type[Checked], ...]]
    own_topics: ClassVar[tuple[tuple[str, type], ...]]

    def __init__(self) -> None:
        super().__init__(self.default_name)
        self._detector: Detector[S, R] | None = None
        self._camera: CameraInput | None = None
        self._inputs: list[CameraInput] = []  # These are the camera and any others.
        self._liveness = Liveness()
        # This is the frame id and size of a result that is not withdrawn yet.
        self._shown: tuple[str, Size] | None = None
        self.failure = ""  # This says why configuring failed.

        self._settings = Parameters(self, self.setting_types(), self._apply)
        self._calibration = CalibrationInput(self, with_tf=MountingSettings in self.own_settings)
        self._health = Health(self, self._calibration, self._settings.unknown)
        # Steady time, because a bag's clock stops together with its camera.
        self.create_timer(TICK_SECONDS, self._on_tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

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
        self._health.note_waiting()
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
            self._publish(message.header, result, image, self._view)
        except Exception as error:  # Whatever it is, a node that died would leave its last safe area standing.
            result = self._publish_nothing(message.header, self._health.note_bug(error))
        age = self.get_clock().now().nanoseconds * 1e-9 - seconds(message)
        self._health.note_frame(result, time.monotonic() - start, age)

    @property
    def _last_size(self) -> Size:
        return self._shown[1] if self._shown else (0, 0)

    def _process(self, message: Any) -> tuple[Image | None, R]:
        """A frame's picture, if it has one, and its result. Both are upright, whichever way up the camera is."""
        assert self._detector and self._camera
        arrival, stamp = self._camera.arrival(self.settings), seconds(message)
        # A bad frame's own size cannot be trusted, so masks keep the camera's last one.
        image, result = self._detector.decode_and_detect(
            partial(self._upright, message), stamp, self._detect, self._last_size
        )
        if image is None:
            return None, result
        # A covered lens can give the same black picture each time, and `blind` names that cause better.
        if (fault := self._liveness.fault(image, stamp, arrival)) and result.status != "blind":
            self.get_logger().warning(fault, throttle_duration_sec=LOG_PERIOD_SECONDS)
            result = self._detector.nothing(result.size, "stale", fault)
        return image, result

    def _detect(self, image: Image, stamp: float | None) -> R:
        assert self._detector
        return self._detector(image, stamp)

    def _mounting_settings(self) -> MountingSettings:
        return MountingSettings.airborne(self._settings[RollSettings].camera_roll)

    def _upright(self, message: Any) -> Image:
        """Decodes a frame, looks up its calibration, and turns the picture as that says."""
        assert self._camera and self._detector
        image = decode_message(message)
        geometry, turn = self.settings.image_geometry, self._view.turn
        rectified = is_rectified(self._camera.topic) if geometry == "auto" else geometry == "rectified"
        self._calibration.look(message.header.frame_id, size_of(image), rectified, self._mounting_settings())
        if self._view.turn != turn:  # What was learned from pictures the other way up is void.
            self._detector = self.detector_type(**asdict(self._detector.settings))
            self._calibration.forget()
        return self._view.turn.picture(image)

    def _publish_nothing(self, header: Header, reason: str) -> R:
        assert self._detector
        result = self._detector.nothing(self._last_size, "stale", reason)
        self._publish_empty(header, result, self._view, self._health.note_bug)
        return result

    def _withdraw(self, reason: str) -> None:
        """Take back the last safe area, once."""
        if self._shown and self._detector:
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._shown[0])
            self._health.note_withdrawal(self._publish_nothing(header, reason))
            self._shown = None

    def _on_tick(self) -> None:
        for each in self._inputs:
            each.poll()
        self._calibration.poll()
        if self._camera and self._health.silence > self.settings.stale_after:
            self._withdraw(f"no frame on {self._camera.topic} for {self.settings.stale_after} s")
        self._health.report(self._camera, self.settings.stale_after)
