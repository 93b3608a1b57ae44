"""The messages that we read from bags, as plain objects."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from perception_nodes.core.arrays import Array, Image
from perception_nodes.core.encodings import decode_message
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.sequence import SECOND
from perception_nodes.io.storage.records import Channel, Message

IMAGE, COMPRESSED, HEADER = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", "std_msgs/msg/Header"
FOXGLOVE_VIDEO, FFMPEG_PACKET = "foxglove_msgs/msg/CompressedVideo", "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
CAMERA_KINDS = IMAGE, COMPRESSED, FOXGLOVE_VIDEO, FFMPEG_PACKET
# `rosbags` does not know these, and Humble's bags carry no definitions. The commas stand for line ends.
_DEFINITIONS = {
    FOXGLOVE_VIDEO: "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format",
    FFMPEG_PACKET: "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, uint8 flags, "
    "bool is_bigendian, uint8[] data",
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "tf/msg/tfMessage": "geometry_msgs/TransformStamped[] transforms",
}


@dataclass(frozen=True)
class Time:
    sec: int
    nanosec: int


@dataclass(frozen=True)
class Header:
    stamp: Time
    frame_id: str

    @classmethod
    def at(cls, stamp_nanoseconds: int, frame_id: str = "camera") -> "Header":
        return cls(Time(*divmod(stamp_nanoseconds, SECOND)), frame_id)


@dataclass(frozen=True)
class VideoImage:
    """A frame of a video with the fields of `sensor_msgs/Image`. One that has a `fault` has no pixels."""

    header: Header
    fault: str = ""
    data: Array = field(default_factory=lambda: np.zeros(0, np.uint8))
    height: int = 0
    width: int = 0
    step: int = 0
    encoding: str = "bgr8"
    is_bigendian: int = 0

    @classmethod
    def of(cls, header: Header, pixels: Array) -> "VideoImage":
        """From BGR, or from grey in 16 bits."""
        pixels = np.ascontiguousarray(pixels)
        data, (height, width) = pixels.reshape(-1).view(np.uint8), pixels.shape[:2]
        return cls(header, "", data, height, width, len(data) // height, "bgr8" if pixels.ndim == 3 else "mono16")


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * SECOND + int(stamp.nanosec)


def picture_of(message: Any) -> Image:
    """Decodes a frame of any recording. Raises BadFrameError."""
    if isinstance(message, VideoImage) and message.fault:
        raise BadFrameError(message.fault)
    return decode_message(message)


def kind_of(channel: Channel) -> str:
    """The type's name as ROS 2 spells it."""
    return channel.kind if "/msg/" in channel.kind else channel.kind.replace("/", "/msg/")


def header_of(message: Any) -> Header:
    """Foxglove's message has the fields of a header, but no header."""
    if hasattr(message, "header"):
        return Header.at(nanoseconds(message.header.stamp), message.header.frame_id)
    return Header.at(nanoseconds(message.timestamp), message.frame_id)


def description_of(message: Any) -> str:
    """What a camera's message says of its encoding or codec."""
    return str(message.format if hasattr(message, "format") else message.encoding)


@cache
def _types(name: Stores) -> Typestore:
    return get_typestore(name)


def parse(message: Message) -> Any:
    """These types never changed, so the bag's own definitions are not needed, nor those of other topics."""
    kind, is_ros_1 = kind_of(message.channel), message.channel.encoding == "ros1"
    store = _types(Stores.ROS1_NOETIC if is_ros_1 else Stores.ROS2_HUMBLE)
    if kind not in store.types:
        store.register(get_types_from_msg(_DEFINITIONS[kind].replace(", ", "\n"), kind))
    if not is_ros_1:
        return store.deserialize_cdr(message.data, kind)
    # ROS 1 ignores bytes after the last field, and RealSense's recorder writes some. The plain call refuses them.
    definition = store.get_msgdef(kind)
    return definition.deserialize_ros1(message.data, 0, definition.cls, store)[0]
