"""Markers for RViz."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from perception_nodes.core.arrays import Array
from perception_nodes.core.turn import Turn
from perception_nodes.ros.messages import point_messages

Colour = tuple[int, int, int]  # BGR


@dataclass
class Drawing:
    width: float  # This is a stroke's width, and signs are sized by it too.
    strokes: list[tuple[Array, Colour]]  # Each is a line of points in space.
    # Each is a ball at a point, with a text beside it.
    signs: list[tuple[Array, Colour, str]] = field(default_factory=list)

    def turned(self, turn: Turn) -> "Drawing":
        """The same drawing, whose points are optical rays, for a picture that is turned."""
        strokes = [(turn.vectors(line), colour) for line, colour in self.strokes]
        return Drawing(self.width, strokes, [(turn.vectors(point), colour, text) for point, colour, text in self.signs])


def closed(polygon: Array) -> Array:
    return np.vstack([polygon, polygon[:1]])


def marker_array(header: Header, drawing: Drawing, lifetime: float) -> MarkerArray:
    """Replaces all earlier markers, and expires if no other array follows."""
    # With a namespace, RViz would delete only the markers of that one.
    markers = [Marker(header=header, action=Marker.DELETEALL)]

    def add(namespace: str, kind: int, colour: Colour, **more: Any) -> Any:
        marker = Marker(header=header, ns=namespace, id=len(markers), type=kind, **more)
        marker.color = ColorRGBA(r=colour[2] / 255, g=colour[1] / 255, b=colour[0] / 255, a=1.0)
        marker.lifetime, marker.pose.orientation.w = Duration(seconds=lifetime).to_msg(), 1.0
        markers.append(marker)
        return marker

    for points, colour in drawing.strokes:
        if len(points) >= 2:
            add("lines", Marker.LINE_STRIP, colour, points=point_messages(points)).scale.x = drawing.width
    for point, colour, text in drawing.signs:
        ball, words = add("signs", Marker.SPHERE, colour), add("signs", Marker.TEXT_VIEW_FACING, colour, text=text)
        ball.scale.x = ball.scale.y = ball.scale.z = words.scale.z = size = 10 * drawing.width
        ball.pose.position, words.pose.position = point_messages(point + np.array([[0, 0, 0], [0, -size, size]]))
    return MarkerArray(markers=markers)
