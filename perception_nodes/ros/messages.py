"""From plain data to ROS messages."""

import math
from typing import Any, TypeVar

import numpy as np
from geometry_msgs.msg import Point, Point32, PolygonStamped, PoseStamped
from nav_msgs.msg import Path
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from perception_nodes import msg
from perception_nodes.core.arrays import Array, Points, Size
from perception_nodes.core.polylines import to_json
from perception_nodes.core.turn import Turn

M = TypeVar("M")


def pixel_messages(points: Points) -> list[msg.Pixel]:
    """They are rounded as in `results.jsonl`, so that a node and the library score alike."""
    return [msg.Pixel(x=x, y=y) for x, y in to_json(points)]


def turn_message(message: Any, turn: Turn, size: Size) -> None:
    """Move all pixels in one of our messages to where they lie once their picture, of `size`, is turned."""
    if isinstance(message, msg.Pixel):
        message.x, message.y = turn.points(np.array([message.x, message.y]), size).round(2).tolist()
    elif isinstance(message, list):
        for item in message:
            turn_message(item, turn, size)
    elif type(message).__module__.startswith(msg.__name__):
        if isinstance(message, msg.Switch):
            message.box = turn.box(message.box, size).round(2)
        if hasattr(message, "width"):
            message.width, message.height = turn.size(size)
        for name in message.get_fields_and_field_types():
            turn_message(getattr(message, name), turn, size)


def seconds(message: Any) -> float:
    return float(message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec)


def with_data(kind: type[M], values: Array, **fields: Any) -> M:
    """A message whose `data` holds an array's bytes. Given to the constructor, they would be copied twice more."""
    message = kind(**fields)
    message.data.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)  # type: ignore[attr-defined]
    return message


def image_message(header: Header, image: Array) -> Image:
    height, width = image.shape[:2]
    encoding, step = ("mono8", width) if image.ndim == 2 else ("bgr8", 3 * width)
    return with_data(Image, image, header=header, height=height, width=width, encoding=encoding, step=step)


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
    return with_data(
        PointCloud2,
        points.astype("<f4"),
        header=header,
        height=1,
        width=len(points),
        fields=fields,
        point_step=12,
        row_step=12 * len(points),
        is_dense=True,
    )
