"""The direction in which the edge node looks for a heading."""

import numpy as np
from geometry_msgs.msg import Vector3Stamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from perception_nodes.core.arrays import Array
from perception_nodes.core.errors import PerceptionError
from perception_nodes.edges.heading import STRAIGHT_AHEAD, checked_goal


class GoalInput:
    """The latest goal holds until another comes."""

    def __init__(self, node: Node) -> None:
        self._latest = Vector3Stamped()
        node.create_subscription(Vector3Stamped, "goal", self._on_goal, qos_profile_sensor_data)

    def _on_goal(self, message: Vector3Stamped) -> None:
        self._latest = message

    def direction(self, image_frame: str) -> Array:
        """Raises PerceptionError for a goal that cannot be used. The zero vector stands for straight ahead."""
        frame, to = self._latest.header.frame_id, self._latest.vector
        if frame not in ("", image_frame):
            raise PerceptionError(f"the goal is in the frame {frame!r}, and must be in the image's, {image_frame!r}")
        return checked_goal([to.x, to.y, to.z]) if np.any([to.x, to.y, to.z]) else STRAIGHT_AHEAD
