"""A node's publishers. Only the result is built without a subscriber."""

import numpy as np
from geometry_msgs.msg import PolygonStamped
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from perception_nodes.core.arrays import Array
from perception_nodes.core.result import SAFE_COLOUR, Result
from perception_nodes.ros.markers import Drawing, closed, marker_array
from perception_nodes.ros.messages import image_message, polygon_message


class Outputs:
    def __init__(self, node: Node, maps: tuple[str, ...], more: dict[str, type]) -> None:
        self._node = node
        kinds = {"safe_area": PolygonStamped, "markers": MarkerArray} | dict.fromkeys((*maps, "overlay"), Image) | more
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", 2 if kind is Image else 10) for name, kind in kinds.items()
        }

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def wanted(self, *names: str) -> bool:
        return any(self._publishers[name].get_subscription_count() for name in names)

    def publish(self, name: str, message: object) -> None:
        self._publishers[name].publish(message)

    def publish_images(self, header: Header, result: Result, image: Array | None) -> None:
        if not result.width:
            return
        for name in filter(self.wanted, result.maps):
            self.publish(name, image_message(header, result.map(name)))
        if self.wanted("overlay"):
            # Without a picture the overlay still shows the status, so that no old safe area stays on screen.
            image = np.zeros((result.height, result.width, 3), np.uint8) if image is None else image
            self.publish("overlay", image_message(header, result.overlay(image)))

    def publish_shapes(self, header: Header, safe_area: Array, drawing: Drawing, lifetime: float) -> None:
        """The safe area's corners in space, and markers for it and for a drawing."""
        corners = safe_area if len(safe_area) >= 3 else safe_area[:0]
        if self.wanted("safe_area"):
            self.publish("safe_area", polygon_message(header, corners))
        if self.wanted("markers"):
            drawing.strokes.append((closed(corners), SAFE_COLOUR))
            self.publish("markers", marker_array(header, drawing, lifetime))
