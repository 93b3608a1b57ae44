"""What a node knows of its camera from `camera_info` and TF, and what it says while that gives no metres."""

import math
import re
import time

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from perception_nodes.core.arrays import Size
from perception_nodes.core.calibration import Calibration, View
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.mounting import MountingSettings
from perception_nodes.core.plausibility import MountingCheck
from perception_nodes.core.transforms import TransformTree

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MOVING_LIFETIME_SECONDS = 1.0  # A transform on /tf counts for this long.
PATIENCE_SECONDS = 3.0  # A calibration may come this long after the first frame.


class CalibrationInput:
    def __init__(self, node: Node, with_tf: bool) -> None:
        self.view = View(problems=(PerceptionError("no frame yet"),))  # This is the latest frame's.
        self.check = MountingCheck()
        self._node, self._topic = node, node.resolve_topic_name("camera_info")
        self._calibration, self._static = Calibration(info_source=self._topic), TransformTree()
        self._needed: tuple[str, str] | None = None  # TF must connect these two frames.
        self._first_frame = math.inf  # It came at this time.
        self._warned: set[str] = set()
        self._latched: Subscription | None = None
        self._moving: Subscription | None = None
        node.create_subscription(CameraInfo, "camera_info", self._on_info, qos_profile_sensor_data)
        if with_tf:
            node.create_subscription(TFMessage, "/tf_static", self._on_static, LATCHED)

    def look(self, frame: str, size: Size, rectified: bool, settings: MountingSettings) -> None:
        """Bring `view` up to date for a picture of `size`, whose header names `frame`."""
        now = time.monotonic()
        self.view = self._calibration.view(frame, size, rectified, settings, now)
        self._first_frame = min(self._first_frame, now)
        needs_tf = self._calibration.info and math.isnan(settings.camera_height + settings.camera_pitch)
        self._needed = (frame, settings.ground_frame) if needs_tf else None

    def forget(self) -> None:
        """What the pictures have shown of an earlier mounting is void."""
        self.check = MountingCheck()

    def report(self) -> tuple[str, str]:
        """Why there are no metres, and a warning if something that was given is wrong. Each cause is logged once."""
        missing = self.view.missing or self.check.fault
        wrong = self.view.absurd if self.view.missing else bool(missing)
        message, overdue = f"no metres: {missing}", time.monotonic() - self._first_frame > PATIENCE_SECONDS
        gist = re.sub(r"[-.\d]", "", missing)  # Its numbers may change from frame to frame, which is no news.
        if missing and (wrong or overdue) and gist not in self._warned:
            self._warned.add(gist)
            self._node.get_logger().warning(message)
        return missing, message if wrong else self.check.doubt

    def poll(self) -> None:
        # Only a publisher that latches is asked for its last message, since any other would warn.
        profiles = (info.qos_profile for info in self._node.get_publishers_info_by_topic(self._topic))
        latched = DurabilityPolicy.TRANSIENT_LOCAL, ReliabilityPolicy.RELIABLE
        if not self._latched and any((qos.durability, qos.reliability) == latched for qos in profiles):
            self._latched = self._node.create_subscription(CameraInfo, "camera_info", self._on_info, LATCHED)
        # A robot may send hundreds of messages a second on /tf, so it is only heard while /tf_static falls short.
        needed = self._needed is not None and self._static.pose(*self._needed) is None
        if needed and not self._moving:
            self._moving = self._node.create_subscription(TFMessage, "/tf", self._on_moving, 100)
        elif self._moving and not needed:
            self._node.destroy_subscription(self._moving)
            self._moving = None

    def _on_info(self, info: CameraInfo) -> None:
        self._calibration.info = info

    def _on_static(self, message: TFMessage) -> None:
        self._static.add(message.transforms)
        self._calibration.transforms.add(message.transforms)

    def _on_moving(self, message: TFMessage) -> None:
        self._calibration.transforms.add(message.transforms, time.monotonic() + MOVING_LIFETIME_SECONDS)
