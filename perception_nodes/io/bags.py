"""Reading camera frames from bags."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.typesys import Stores, get_typestore

from perception_nodes.core.encodings import DEPTH_ENCODINGS
from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.core.files import list_files
from perception_nodes.core.images import IMAGE_SUFFIXES
from perception_nodes.core.sequence import SECOND
from perception_nodes.io.storage.folder import ENDINGS, Storage
from perception_nodes.io.storage.records import Channel, Message

IMAGE, COMPRESSED, HEADER = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", "std_msgs/msg/Header"


class PartialError(PerceptionError):
    """A recording ends too soon or has a gap. All that could be read has been given."""


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * SECOND + int(stamp.nanosec)


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.name.lower().endswith(ENDINGS)
    return (path / "metadata.yaml").exists() or (
        bool(list_files(path, ENDINGS)) and not list_files(path, IMAGE_SUFFIXES)
    )


@cache
def _types(store: Stores) -> Any:
    return get_typestore(store)


def _kind(channel: Channel) -> str:
    return channel.kind if "/msg/" in channel.kind else channel.kind.replace("/", "/msg/")


def _parse(message: Message) -> Any:
    """Images and headers never changed, so the bag's own definitions are not needed, nor those of other topics."""
    if message.channel.encoding == "ros1":
        return _types(Stores.ROS1_NOETIC).deserialize_ros1(message.data, _kind(message.channel))
    return _types(Stores.ROS2_HUMBLE).deserialize_cdr(message.data, _kind(message.channel))


class Bag:
    """One camera topic of a ROS 1 or ROS 2 bag. Messages are read as they are needed, in the order of recording."""

    def __init__(self, path: Path, topic: str | None = None, preferred: frozenset[str] = frozenset()) -> None:
        """Without a `topic`, it is the only camera, or the only one that is `preferred`."""
        path.stat()  # A missing bag is reported as missing, not as damaged.
        if not is_bag(path):
            raise PerceptionError(f"{path}: not a bag: expected a .mcap, .db3 or .bag file, or a folder of them")
        self.path, self._storage = path, Storage(path)
        counts = self._storage.counts
        self.topics = {channel.topic for channel in counts}
        cameras = {c.topic: _kind(c) for c in counts if _kind(c) in (IMAGE, COMPRESSED)}
        self.topic = self._choose(sorted(cameras), topic, preferred)
        self.compressed = cameras[self.topic] == COMPRESSED
        self.count = sum(count for channel, count in counts.items() if channel.topic == self.topic)

    def _choose(self, cameras: list[str], wanted: str | None, preferred: frozenset[str]) -> str:
        if wanted is not None:
            matching = [name for name in cameras if name.lstrip("/") == wanted.lstrip("/")]
        elif len(matching := [name for name in cameras if name in preferred] or cameras) > 1:
            matching = cameras = [name for name in matching if not self._is_depth(name)] or matching
        if len(matching) == 1:
            return matching[0]
        if not cameras and self._storage.faults:
            raise PerceptionError(f"{self.path}: cannot read the bag: {self._fault()}")
        if not cameras:
            raise PerceptionError(f"{self.path}: no Image or CompressedImage messages in this bag")
        problem = f"no camera topic {wanted}" if wanted else "several camera topics"
        raise PerceptionError(f"{self.path}: {problem}; choose with --topic from {', '.join(cameras)}")

    def _is_depth(self, topic: str) -> bool:
        for _, message in self.messages(topic):
            description = message.format if hasattr(message, "format") else message.encoding
            return description.partition(";")[0].strip() in DEPTH_ENCODINGS
        return False

    def _fault(self) -> str:
        name, cause = next(iter(self._storage.faults.items()))
        return cause if name == self.path.name else f"{name}: {cause}"

    def messages(self, topic: str | None = None) -> Iterator[tuple[int, Any]]:
        """When each message of the camera, or of `topic`, was recorded, and the message."""
        count = 0
        for message in self._storage.messages(topic or self.topic):
            try:
                parsed = _parse(message)
            except Exception as error:  # The library raises several kinds.
                self._storage.faults.setdefault(self.path.name, f"a message is damaged: {first_line(error)}")
                continue
            count += 1
            yield message.recorded, parsed
        if topic is None and (self._storage.faults or count < self.count):
            read = f"{count} of {self.count} frames" if count < self.count else f"{count} frames"
            cause = f" ({self._fault()})" if self._storage.faults else ""
            raise PartialError(f"{self.path}: the bag is partial: {read} could be read{cause}")
