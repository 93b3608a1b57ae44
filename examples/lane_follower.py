"""Follows the lane by pure pursuit, and stops where the safe area ends or the lane node falls silent.

python3 lane_follower.py --ros-args -p speed:=0.4 -p look_ahead:=0.3 -p stop_distance:=0.25
"""

import math
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Path
from perception_nodes.msg import Limit
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node


class LaneFollower(Node):
    def __init__(self) -> None:
        super().__init__("lane_follower")
        self.speed = self.declare_parameter("speed", 0.4).value  # This is in m/s.
        self.braking = self.declare_parameter("braking", 1.0).value  # This is in m/s², and less than the brakes give.
        self.look_ahead = self.declare_parameter("look_ahead", 0.3).value  # It steers at a point this many metres away.
        # These metres count from the ground frame's origin, so they include the vehicle's own front.
        self.stop_distance = self.declare_parameter("stop_distance", 0.25).value
        self.timeout = self.declare_parameter("timeout", 0.3).value  # This is in seconds.
        self.path, self.limit, self.heard = Path(), Limit(), self.get_clock().now()
        self.commands = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_subscription(Path, "lane_node/centre_line", self.on_message, 1)
        self.create_subscription(Limit, "lane_node/limit", self.on_message, 1)
        self.create_timer(self.timeout / 3, self.on_timer)

    def on_message(self, message: Path | Limit) -> None:
        if isinstance(message, Path):
            self.path = message
        else:
            self.limit = message
        if self.path.header.stamp == self.limit.header.stamp:  # Both are of the same frame.
            self.heard = self.get_clock().now()
            self.commands.publish(self.command())

    def on_timer(self) -> None:
        # A node that is killed cannot withdraw its safe area, so each result must expire here.
        if not 0 <= (self.get_clock().now() - self.heard).nanoseconds * 1e-9 <= self.timeout:
            self.commands.publish(Twist())

    def command(self) -> Twist:
        twist, points = Twist(), [pose.pose.position for pose in self.path.poses]
        if not (self.limit.valid and points):
            return twist
        # The centre line goes on through obstacles. Only the limit says how far the way is clear.
        room = max(0.0, self.limit.distance - self.stop_distance)
        twist.linear.x = min(self.speed, math.sqrt(2 * self.braking * room))
        goal = next((point for point in points if math.hypot(point.x, point.y) >= self.look_ahead), points[-1])
        twist.angular.z = twist.linear.x * 2 * goal.y / (goal.x**2 + goal.y**2)  # It follows the arc to the goal.
        return twist


if __name__ == "__main__":
    rclpy.init()
    # The base must stop by itself when commands cease, as they do when this program ends.
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(LaneFollower())
    rclpy.try_shutdown()
