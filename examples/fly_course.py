"""Fly a rendered course of poles, trunks, walls and wires through the real edge node, on its outputs alone.

python examples/fly_course.py [SEED]
"""

import math
import sys

import numpy as np
from geometry_msgs.msg import Vector3, Vector3Stamped
from perception_nodes.msg import Avoidance
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from perception_nodes.core.arrays import Array
from perception_nodes.edges.data.flight import Flight
from perception_nodes.ros.harness.sandbox import Sandbox
from perception_nodes.ros.messages import image_message

FRAME_SECONDS, CRUISE_METRES_A_SECOND = 0.2, 4.0
BRAKING_SECONDS = 2.0  # With less time to contact than this, the drone slows down.
TURN_GAIN, SEARCH_RADIANS_A_SECOND = 2.5, 0.8


def steer(heading: Array, time_to_contact: float) -> tuple[Array, float]:
    """A velocity in the optical frame, and a rate of turn to the left. Without a heading, hover and look around."""
    if not heading.any():
        return np.zeros(3), SEARCH_RADIANS_A_SECOND
    caution = 1.0 if math.isnan(time_to_contact) else min(1.0, max(0.3, time_to_contact / BRAKING_SECONDS))
    return heading * CRUISE_METRES_A_SECOND * caution, -TURN_GAIN * math.atan2(heading[0], heading[2])


def fly(flight: Flight, sandbox: Sandbox) -> None:
    # The world waits for each answer, so the node must not take that for a camera that is late.
    sandbox.start("edges", {"stale_after": 1e6})
    node, (width, height) = sandbox.node, flight.camera.size
    images, goals = node.create_publisher(Image, "image", 5), node.create_publisher(Vector3Stamped, "goal", 5)
    infos = node.create_publisher(CameraInfo, "camera_info", 5)
    headings, advice = list[Vector3Stamped](), list[Avoidance]()
    node.create_subscription(Vector3Stamped, "edges/heading", headings.append, 5)
    node.create_subscription(Avoidance, "edges/avoidance", advice.append, 5)
    sandbox.wait(lambda: all(each.get_subscription_count() for each in (images, goals, infos)), "the node")
    while not flight.outcome:
        header = Header(stamp=Time(seconds=1 + flight.seconds).to_msg(), frame_id="camera")
        right, down, ahead = flight.goal.tolist()
        goals.publish(Vector3Stamped(header=header, vector=Vector3(x=right, y=down, z=ahead)))
        infos.publish(CameraInfo(header=header, width=width, height=height, k=flight.camera.matrix.ravel()))
        images.publish(image_message(header, flight.picture()))
        if sandbox.spin(lambda h=header: all(heard and heard[-1].header == h for heard in (headings, advice)), 5):  # type: ignore[misc]
            to = headings[-1].vector
            flight.fly(*steer(np.array([to.x, to.y, to.z]), advice[-1].time_to_contact), FRAME_SECONDS)


if __name__ == "__main__":
    drone = Flight(int(sys.argv[1]) if sys.argv[1:] else 1)
    with Sandbox() as graph:
        fly(drone, graph)
    print(f"{drone.outcome} after {drone.seconds:.1f} s, at {drone.camera.position.round(1)}")
    sys.exit(drone.outcome != "arrived")
