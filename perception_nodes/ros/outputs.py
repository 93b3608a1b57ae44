"""Everything that a node publishes about a frame. Only the result is built without a subscriber."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from geometry_msgs.msg import PolygonStamped
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from perception_nodes.core.arrays import Array, Points
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.result import SAFE_COLOUR, Result
from perception_nodes.ros.fence import fence, with_height
from perception_nodes.ros.markers import marker_array
from perception_nodes.ros.messages import RESULT_TYPES, cloud_message, image_message, polygon_message, to_message

GROUND_STROKE, DIRECTION_STROKE = 0.08, 0.004  # marker widths: metres, and at z = 1


class Outputs:
    def __init__(self, node: Node, task: str, maps: tuple[str, ...], on_ground: bool) -> None:
        self._node, self._result_type = node, RESULT_TYPES[task]
        kinds = {"result": self._result_type, "safe_area": PolygonStamped, "markers": MarkerArray}
        kinds |= {"boundary": PointCloud2} if on_ground else {}
        kinds |= dict.fromkeys((*maps, "overlay"), Image)
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", 2 if kind is Image else 10) for name, kind in kinds.items()
        }

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _offer(self, name: str, build: Callable[..., Any], *arguments: Any) -> None:
        publisher = self._publishers.get(name)
        if publisher and publisher.get_subscription_count():
            publisher.publish(build(*arguments))

    def publish_result(self, header: Header, result: Result) -> None:
        message = to_message(self._result_type, result.to_json())
        message.header = header
        self._publishers["result"].publish(message)

    def publish_images(self, header: Header, result: Result, image: Array | None) -> None:
        if not result.width:
            return
        for name in result.maps:
            self._offer(name, lambda make: image_message(header, make()), getattr(result, name))
        # Without a picture the overlay still shows the status, so that no old safe area stays on screen.
        shape = result.height, result.width, 3
        self._offer(
            "overlay",
            lambda: image_message(header, result.overlay(np.zeros(shape, np.uint8) if image is None else image)),
        )

    def publish_metric(
        self, header: Header, result: Result, lens: Lens | None, mounting: Mounting | None, lifetime: float
    ) -> None:
        """On the ground with a `mounting`, as directions without. Without a `lens` they are empty."""
        header = Header(stamp=header.stamp, frame_id=mounting.ground_frame) if mounting else header

        def place(line: Points) -> Array:
            if lens is None:
                return np.zeros((0, 3))
            return with_height(mounting.on_ground(lens.rays(line)), 0) if mounting else lens.rays(line)

        @cache
        def safe() -> Array:
            corners = place(result.safe_area)
            return corners if len(corners) >= 3 else corners[:0]

        def markers() -> MarkerArray:
            strokes = [(place(line), colour) for line, colour in result.outlines()]
            strokes.append((np.vstack([safe(), safe()[:1]]), SAFE_COLOUR))
            return marker_array(header, strokes, GROUND_STROKE if mounting else DIRECTION_STROKE, lifetime)

        self._offer("safe_area", lambda: polygon_message(header, safe()))
        if mounting:
            self._offer("boundary", lambda: cloud_message(header, fence(safe(), mounting)))
        self._offer("markers", markers)
