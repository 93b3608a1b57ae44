"""A subscription that follows what the camera offers.

A reliable subscriber hears nothing from a best-effort camera, and a best-effort one loses most large
frames from a reliable camera. So the publishers are polled, and the subscription is made to match.
"""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}


class CameraInput:
    def __init__(self, node: Node, on_frame: Callable[[Any], None]) -> None:
        self._node, self._on_frame = node, on_frame
        self._name: str = node.resolve_topic_name("image")
        self.topic = self._name
        self._subscription: Subscription | None = None
        self._terms: tuple[str, Any, ReliabilityPolicy] | None = None
        self._sequence: int | None = None
        # Humble's rclpy does not pass on sequence numbers, so there the count stays unknown.
        self.dropped: int | None = 0 if hasattr(Subscription, "CallbackType") else None
        self.poll()

    def poll(self) -> None:
        terms = self._offered() or self._terms or (self._name, Image, ReliabilityPolicy.RELIABLE)
        if terms == self._terms:
            return
        self.close()
        self.topic, kind, reliability = self._terms = terms
        callback = self._on_frame if self.dropped is None else self._count
        # A depth of one keeps only the newest frame while the detector is busy.
        qos = QoSProfile(depth=1, reliability=reliability)
        self._subscription = self._node.create_subscription(kind, self.topic, callback, qos)

    def _offered(self) -> tuple[str, Any, ReliabilityPolicy] | None:
        for topic in (self._name, self._name + "/compressed"):
            cameras = [info for info in self._node.get_publishers_info_by_topic(topic) if info.topic_type in TYPES]
            if cameras:
                reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in cameras)
                policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
                return topic, TYPES[cameras[0].topic_type], policy
        return None

    def _count(self, message: Any, info: dict[str, Any]) -> None:
        previous, self._sequence = self._sequence, info.get("publication_sequence_number")
        if previous is not None and self._sequence is not None and self.dropped is not None:
            self.dropped += max(0, self._sequence - previous - 1)
        self._on_frame(message)

    def others(self) -> list[str]:
        """The topics on which somebody else publishes images."""
        own = self._node.resolve_topic_name("~") + "/"
        return sorted(
            name
            for name, types in self._node.get_topic_names_and_types()
            if TYPES.keys() & set(types) and not name.startswith(own) and self._node.count_publishers(name)
        )

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription, self._sequence = None, None
