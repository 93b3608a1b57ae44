"""A node's publishers. Only the result is built without a subscriber."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np
from geometry_msgs.msg import PolygonStamped
from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from perception_nodes import msg
from perception_nodes.core.arrays import Array, Points, Size
from perception_nodes.core.caption import captioned
from perception_nodes.core.polylines import no_points
from perception_nodes.core.result import SAFE_COLOUR, Result
from perception_nodes.core.turn import Turn
from perception_nodes.ros.markers import Drawing, closed, marker_array
from perception_nodes.ros.messages import image_message, pixel_messages, polygon_message, turn_message, with_data

JPEG_QUALITY = 80


@dataclass(frozen=True)
class Summary:
    """A frame's metres, as far as `~/limit` and the overlay show them."""

    distance: float  # The way is clear for this many metres.
    caption: str
    frame_id: str = ""
    place: Points = field(default_factory=no_points)  # This is the limit's point on the ground, if it has one.


class Outputs:
    def __init__(self, node: Node, maps: tuple[str, ...], more: dict[str, type]) -> None:
        self._node = node
        self._back, self._size = Turn(), (0, 0)
        pictures = {**dict.fromkeys((*maps, "overlay"), Image), "overlay/compressed": CompressedImage}
        kinds = {"safe_area": PolygonStamped, "markers": MarkerArray, "limit": msg.Limit, **pictures, **more}
        # The executor would look at each publisher's event handlers for every frame. A subscriber warns by itself.
        silent = PublisherEventCallbacks(use_default_callbacks=False)
        self._publishers = {
            name: node.create_publisher(kind, f"~/{name}", 2 if name in pictures else 10, event_callbacks=silent)
            for name, kind in kinds.items()
        }

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def turn_back(self, turn: Turn, size: Size) -> None:
        """What follows is of a picture that `turn` made upright and of `size`. It goes out in the camera's pixels."""
        self._back, self._size = turn.back, size

    def wanted(self, *names: str) -> bool:
        return any(self._publishers[name].get_subscription_count() for name in names)

    @property
    def wants_summary(self) -> bool:
        return self.wanted("limit", "overlay", "overlay/compressed")

    def publish(self, name: str, message: object) -> None:
        if self._back.quarters:
            turn_message(message, self._back, self._size)
        self._publishers[name].publish(message)

    def publish_limit(self, header: Header, result: Result, summary: Summary | None) -> None:
        if not self.wanted("limit"):
            return
        message = msg.Limit(header=header, cause=result.limit.cause, valid=summary is not None, distance=math.nan)
        if result.limit.point is not None:
            message.has_point, (message.point,) = True, pixel_messages(np.array([result.limit.point]))
        place = message.place.point
        place.x = place.y = place.z = math.nan
        if summary:
            message.distance = summary.distance
            message.place.header = Header(stamp=header.stamp, frame_id=summary.frame_id)
            for x, y in summary.place.tolist():
                place.x, place.y, place.z = x, y, 0.0
        self.publish("limit", message)

    def publish_images(self, header: Header, result: Result, image: Array | None, summary: Summary | None) -> None:
        if not result.width:
            return
        for name in filter(self.wanted, result.maps):
            self.publish(name, image_message(header, self._back.picture(result.map(name))))
        if not self.wanted("overlay", "overlay/compressed"):
            return
        # Without a picture the overlay still shows the status, so that no old safe area stays on screen.
        image = np.zeros((result.height, result.width, 3), np.uint8) if image is None else image
        overlay = self._back.picture(captioned(result.overlay(image), summary.caption if summary else ""))
        if self.wanted("overlay"):
            self.publish("overlay", image_message(header, overlay))
        if self.wanted("overlay/compressed"):
            _, jpeg = cv2.imencode(".jpg", overlay, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
            message = with_data(CompressedImage, jpeg, header=header, format="bgr8; jpeg compressed bgr8")
            self.publish("overlay/compressed", message)

    def publish_shapes(self, header: Header, safe_area: Array, drawing: Drawing, lifetime: float) -> None:
        """The safe area's corners in space, and markers for it and for a drawing."""
        corners = safe_area if len(safe_area) >= 3 else safe_area[:0]
        if self.wanted("safe_area"):
            self.publish("safe_area", polygon_message(header, corners))
        if self.wanted("markers"):
            drawing.strokes.append((closed(corners), SAFE_COLOUR))
            self.publish("markers", marker_array(header, drawing, lifetime))
