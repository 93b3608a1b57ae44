"""A subscription that follows what the camera offers.

A reliable subscriber hears nothing from a best-effort camera, and a best-effort one loses most large
frames from a reliable camera. So the publishers are polled, and the subscription is made to match.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

from perception_nodes.core.liveness import Arrival
from perception_nodes.ros.launch_settings import PROFILE
from perception_nodes.ros.settings import NodeSettings

TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
VIDEO_TYPES = {"foxglove_msgs/msg/CompressedVideo", "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"}
VIDEO_CURE = "decode it with `image_transport republish`, or have the camera send raw or JPEG images"
# A large frame arrives in pieces, some of them resent. In a queue of one, the next frame would evict it.
DEPTH = 5
BACKLOG_SECONDS = 0.06  # This much work may wait, since resent frames come in bursts.
OUR_PLAYER, BAG_PLAYER = "perception_player", "rosbag2_player"  # These are the names of nodes that play recordings.


class CameraInput:
    def __init__(self, node: Node, name: str, on_frame: Callable[[Any], None], transport: str = "compressed") -> None:
        self._node, self._on_frame, self._transport = node, on_frame, transport
        self._name: str = node.resolve_topic_name(name)
        self.topic = self._name
        self._subscription: Subscription | None = None
        self._terms: tuple[str, Any, ReliabilityPolicy] | None = None
        self._sequence: int | None = None
        self._took = BACKLOG_SECONDS
        self._senders: set[str] = set()  # These are the names of the nodes that publish the topic.
        self._first_time = 0.0  # This is the first time that the node's clock showed at a frame.
        self.ever_offered = False
        # Humble's rclpy does not pass on sequence numbers, so there the count stays unknown.
        self.dropped: int | None = 0 if hasattr(Subscription, "CallbackType") else None
        self.poll()

    def poll(self) -> None:
        offered = self._offered()
        self.ever_offered |= bool(offered)
        terms = offered or self._terms or (self._name, Image, ReliabilityPolicy.RELIABLE)
        if terms == self._terms:
            return
        self.close()
        self.topic, kind, reliability = self._terms = terms
        # rclpy passes a message's info only to a callback that cannot do without it.
        callback: Any = self.take if self.dropped is None else lambda message, info: self.take(message, info)
        qos = QoSProfile(depth=DEPTH, reliability=reliability)
        self._subscription = self._node.create_subscription(kind, self.topic, callback, qos)

    def _offered(self) -> tuple[str, Any, ReliabilityPolicy] | None:
        for topic in (self._name, f"{self._name}/{self._transport}"):
            cameras = [info for info in self._node.get_publishers_info_by_topic(topic) if info.topic_type in TYPES]
            if cameras:
                self._senders = {info.node_name for info in cameras}
                reliable = all(info.qos_profile.reliability == ReliabilityPolicy.RELIABLE for info in cameras)
                policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
                return topic, TYPES[cameras[0].topic_type], policy
        return None

    def take(self, message: Any = None, info: dict[str, Any] | None = None) -> None:
        """Work off what has queued up if that is quick, and otherwise skip to the newest."""
        assert self._subscription
        waiting = deque([(message, info)] if message else [], maxlen=max(1, int(BACKLOG_SECONDS / self._took)))
        with self._subscription.handle:  # rclpy has no public way to take without waiting.
            for _ in range(DEPTH):
                if not (taken := self._subscription.handle.take_message(self._subscription.msg_type, False)):
                    break
                waiting.append(taken)
        for frame, facts in waiting:
            self.ever_offered = True
            previous, self._sequence = self._sequence, (facts or {}).get("publication_sequence_number")
            if previous is not None and self._sequence is not None and self.dropped is not None:
                self.dropped += max(0, self._sequence - previous - 1)
            start = time.monotonic()
            self._on_frame(frame)
            self._took = max(time.monotonic() - start, BACKLOG_SECONDS / DEPTH)

    def arrival(self, settings: NodeSettings) -> Arrival:
        """What `Liveness` needs to know about a frame that has come just now."""
        now = self._node.get_clock().now().nanoseconds * 1e-9
        simulated = self._node.get_parameter("use_sim_time").value
        self._first_time = self._first_time or now
        played = bool(self._senders) and self._senders <= {OUR_PLAYER, BAG_PLAYER}
        # A simulated clock that stands still says nothing of a frame's age, nor does the present of a recording's.
        comparable = now != self._first_time if simulated else not played
        # Our player also shows single pictures, over and over.
        noiseless = settings.noiseless_camera or simulated or self._senders == {OUR_PLAYER}
        return Arrival(time.monotonic(), now if comparable else None, settings.stale_after, noiseless)

    def explain_silence(self) -> str:
        """The likely reason why no frame comes."""
        if not (offered := self._offered()):
            for topic in self._name, f"{self._name}/ffmpeg", f"{self._name}/foxglove":
                for kind in VIDEO_TYPES & {info.topic_type for info in self._node.get_publishers_info_by_topic(topic)}:
                    return f"no frame on {self.topic}: {topic} is {kind}, and a node decodes no video; {VIDEO_CURE}"
            return f"no frame on {self.topic}; image topics that exist: {', '.join(self._others()) or 'none'}"
        _, message_type, reliability = offered
        terms = "reliable" if reliability == ReliabilityPolicy.RELIABLE else "best effort"
        fact = f"no frame on {self.topic}, though {', '.join(sorted(self._senders))} offers it ({terms})"
        cause = "the camera has stopped, or its frames are too large for DDS"
        other = ", or use its compressed topic" if message_type is Image else ""
        return f"{fact}: {cause}. With Fast DDS, give the camera's process the profile config/{PROFILE}{other}"

    def _others(self) -> list[str]:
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
