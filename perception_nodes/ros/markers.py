"""Markers for RViz."""

from geometry_msgs.msg import Point
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from perception_nodes.core.arrays import Array

Stroke = tuple[Array, tuple[int, int, int]]  # points in space, and a BGR colour


def marker_array(header: Header, strokes: list[Stroke], width: float, lifetime: float) -> MarkerArray:
    """Replaces all earlier markers, and expires if no other array follows."""
    # RViz refuses a repeated namespace and id within an array, so this one has a namespace of its own.
    markers = [Marker(header=header, ns="clear", action=Marker.DELETEALL)]
    for points, (blue, green, red) in strokes:
        if len(points) < 2:
            continue
        marker = Marker(header=header, ns="lines", id=len(markers), type=Marker.LINE_STRIP)
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]
        marker.color = ColorRGBA(r=red / 255, g=green / 255, b=blue / 255, a=1.0)
        marker.lifetime = Duration(seconds=lifetime).to_msg()
        marker.scale.x, marker.pose.orientation.w = width, 1.0
        markers.append(marker)
    return MarkerArray(markers=markers)
