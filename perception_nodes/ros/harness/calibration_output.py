"""The player's `camera_info` and `/tf_static`."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, RegionOfInterest
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from perception_nodes.core.arrays import Size, size_of
from perception_nodes.core.encodings import decode_message
from perception_nodes.core.errors import BadFrameError
from perception_nodes.io.calibration import RecordedCamera

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class CalibrationOutput:
    """Both are latched, so that a node has them before its first frame."""

    def __init__(self, node: Node, camera: RecordedCamera) -> None:
        self._camera = camera
        self._size: Size | None = None
        self._publisher = node.create_publisher(CameraInfo, "camera_info", LATCHED) if camera.has_lens else None
        if camera.transforms:
            message = TFMessage(transforms=[_transform_message(each) for each in camera.transforms])
            node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(message)

    def publish(self, frame: Image | CompressedImage) -> None:
        if self._publisher is None:
            return
        if self._size is None:
            with suppress(BadFrameError):  # The next frame may tell the size.
                self._size = size_of(decode_message(frame))
        if self._size and (intrinsics := self._camera.intrinsics(self._size)):
            values = asdict(intrinsics) | {"roi": RegionOfInterest(**asdict(intrinsics.roi))}
            self._publisher.publish(CameraInfo(header=frame.header, **values))


def _transform_message(read: Any) -> TransformStamped:
    shift, turn = read.transform.translation, read.transform.rotation
    transform = Transform(
        translation=Vector3(x=shift.x, y=shift.y, z=shift.z),
        rotation=Quaternion(x=turn.x, y=turn.y, z=turn.z, w=turn.w),
    )
    header = Header(frame_id=read.header.frame_id)
    return TransformStamped(header=header, child_frame_id=read.child_frame_id, transform=transform)
