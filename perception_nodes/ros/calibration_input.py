"""The subscriptions that tell a node about its camera: `camera_info` and TF."""

import time

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.subscription import Subscription
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage

from perception_nodes.core.calibration import Calibration
from perception_nodes.core.transforms import TransformTree

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MOVING_LIFETIME_SECONDS = 1.0  # A transform on /tf counts for this long.


class CalibrationInput:
    def __init__(self, node: Node, with_tf: bool) -> None:
        self._node, self._topic = node, node.resolve_topic_name("camera_info")
        self.calibration = Calibration(info_source=self._topic)
        self._static = TransformTree()
        self._latched: Subscription | None = None
        self._moving: Subscription | None = None
        node.create_subscription(CameraInfo, "camera_info", self._on_info, qos_profile_sensor_data)
        if with_tf:
            node.create_subscription(TFMessage, "/tf_static", self._on_static, LATCHED)

    def poll(self) -> None:
        """Fetch a `camera_info` that was sent once and latched. Any other publisher would warn if it were asked."""
        profiles = (info.qos_profile for info in self._node.get_publishers_info_by_topic(self._topic))
        latched = DurabilityPolicy.TRANSIENT_LOCAL, ReliabilityPolicy.RELIABLE
        if not self._latched and any((qos.durability, qos.reliability) == latched for qos in profiles):
            self._latched = self._node.create_subscription(CameraInfo, "camera_info", self._on_info, LATCHED)

    def follow(self, frames: tuple[str, str] | None) -> None:
        """Listen to /tf only while two frames need it, since a robot may send hundreds of messages a second there."""
        needed = frames is not None and self._static.pose(*frames) is None
        if needed and not self._moving:
            self._moving = self._node.create_subscription(TFMessage, "/tf", self._on_moving, 100)
        elif self._moving and not needed:
            self._node.destroy_subscription(self._moving)
            self._moving = None

    def _on_info(self, info: CameraInfo) -> None:
        self.calibration.info = info

    def _on_static(self, message: TFMessage) -> None:
        self._static.add(message.transforms)
        self.calibration.transforms.add(message.transforms)

    def _on_moving(self, message: TFMessage) -> None:
        self.calibration.transforms.add(message.transforms, time.monotonic() + MOVING_LIFETIME_SECONDS)
