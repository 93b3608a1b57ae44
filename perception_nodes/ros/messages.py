"""Between plain data and ROS messages."""

import math
from array import array
from functools import cache
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Point32, PolygonStamped, PoseStamped
from nav_msgs.msg import Path  # type: ignore[import-untyped]
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from perception_nodes import msg
from perception_nodes.core.arrays import Array

RESULT_TYPES = {"lanes": msg.Lanes, "edges": msg.Obstacles, "rail": msg.RailTrack}
_OUR_SEQUENCE = "sequence<perception_nodes/"


@cache
def _fields(kind: Any) -> dict[str, Any]:
    """Each field but the header, with its element type if it is a list of our messages."""
    return {
        name: getattr(msg, text[len(_OUR_SEQUENCE) : -1]) if text.startswith(_OUR_SEQUENCE) else None
        for name, text in kind.get_fields_and_field_types().items()
        if name != "header"
    }


def to_message(kind: Any, record: Any) -> Any:
    """A result's JSON as a message; the two have the same fields."""
    if kind is msg.Pixel:
        return kind(x=record[0], y=record[1])
    fields = _fields(kind).items()
    return kind(
        **{name: [to_message(item, x) for x in record[name]] if item else record[name] for name, item in fields}
    )


def to_record(message: Any) -> Any:
    if isinstance(message, msg.Pixel):
        return [message.x, message.y]
    record = {}
    for name, item in _fields(message.__class__).items():
        value = getattr(message, name)
        record[name] = [to_record(x) for x in value] if item else np.asarray(value).tolist()
    return record


def seconds(message: Any) -> float:
    return float(message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec)


def byte_array(values: Array) -> "array[int]":
    """rclpy takes this type as it is, and checks any other byte by byte."""
    data = array("B")
    data.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return data


def image_message(header: Header, image: Array) -> Image:
    height, width = image.shape[:2]
    encoding, step = ("mono8", width) if image.ndim == 2 else ("bgr8", 3 * width)
    return Image(header=header, height=height, width=width, encoding=encoding, step=step, data=byte_array(image))


def polygon_message(header: Header, corners: Array) -> PolygonStamped:
    message = PolygonStamped(header=header)
    message.polygon.points = [Point32(x=x, y=y, z=z) for x, y, z in corners.tolist()]
    return message


def point_messages(points: Array) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]


def path_message(header: Header, points: Array) -> Path:
    """Poses on the ground, each facing along the line."""
    poses = [PoseStamped(header=header) for _ in points]
    if poses:
        x, y, _ = np.gradient(points, axis=0).T
        for stamped, point, yaw in zip(poses, point_messages(points), np.arctan2(y, x).tolist(), strict=True):
            stamped.pose.position = point
            stamped.pose.orientation.z, stamped.pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return Path(header=header, poses=poses)


def cloud_message(header: Header, points: Array) -> PointCloud2:
    fields = [PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, name in enumerate("xyz")]
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=fields,
        point_step=12,
        row_step=12 * len(points),
        data=byte_array(points.astype("<f4")),
        is_dense=True,
    )
