"""Everything that a node publishes about a frame. Only the result is built without a subscriber."""

from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PolygonStamped
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from perception_nodes.core.arrays import Array
from perception_nodes.core.result import SAFE_COLOUR, Result
from perception_nodes.ros.markers import Drawing, closed, marker_array
from perception_nodes.ros.messages import RESULT_TYPES, image_message, polygon_message, to_message


class Outputs:
    def __init__(self, node: Node, task: str, maps: tuple[str, ...], more: dict[str, Any]) -> None:
        self._node, self._result_type = node, RESULT_TYPES[task]
        kinds = {"result": self._result_type, "safe_area": PolygonStamped, "markers": MarkerArray}
        kinds |= dict.fromkeys((*maps, "overlay"), Image) | more
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", 2 if kind is Image else 10) for name, kind in kinds.items()
        }

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def wanted(self, name: str) -> bool:
        return bool(self._publishers[name].get_subscription_count())

    def offer(self, name: str, build: Callable[..., Any], *arguments: Any) -> None:
        if self.wanted(name):
            self._publishers[name].publish(build(*arguments))

    def publish_result(self, header: Header, result: Result) -> None:
        message = to_message(self._result_type, result.to_json())
        message.header = header
        self._publishers["result"].publish(message)

    def publish_images(self, header: Header, result: Result, image: Array | None) -> None:
        if not result.width:
            return
        for name in result.maps:
            self.offer(name, lambda make: image_message(header, make()), getattr(result, name))
        # Without a picture the overlay still shows the status, so that no old safe area stays on screen.
        shape = result.height, result.width, 3
        self.offer(
            "overlay",
            lambda: image_message(header, result.overlay(np.zeros(shape, np.uint8) if image is None else image)),
        )

    def publish_shapes(
        self, header: Header, safe_area: Callable[[], Array], draw: Callable[[], Drawing], lifetime: float
    ) -> None:
        """The safe area's corners in space, and markers for it and for a drawing."""

        def corners() -> Array:
            found = safe_area()
            return found if len(found) >= 3 else found[:0]

        def markers() -> MarkerArray:
            drawing = draw()
            drawing.strokes.append((closed(corners()), SAFE_COLOUR))
            return marker_array(header, drawing, lifetime)

        self.offer("safe_area", lambda: polygon_message(header, corners()))
        self.offer("markers", markers)
