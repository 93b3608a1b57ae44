"""Reading camera frames from bags, and packing labelled frames into one."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.core.labels import LabelledFrame

IMAGE, COMPRESSED, HEADER = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage", "std_msgs/msg/Header"
CAMERA_TOPIC = "/camera/image_raw"
# For each packed frame, its stamp with its name in the label file as `frame_id`.
NAMES_TOPIC = "/labelled_frame"
STORAGE_SUFFIXES = {".bag", ".db3", ".mcap"}
SECOND = 10**9
FIRST_STAMP = 1_000_000_000 * SECOND
SPACING = 2 * SECOND  # between unrelated frames: long enough to end a sequence


def nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * SECOND + int(stamp.nanosec)


def _storage_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix in STORAGE_SUFFIXES - {".bag"})


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").exists() or bool(_storage_files(path))
    return path.suffix in STORAGE_SUFFIXES


class Bag:
    """One camera topic of a ROS 1 or ROS 2 bag. Messages are read as they are needed."""

    def __init__(self, path: Path, topic: str | None = None) -> None:
        path.stat()  # a missing bag is reported as missing, not as damaged
        self.path = path
        with self._reading() as reader:
            cameras = {
                c.topic: c.msgtype for c in reader.connections if c.msgtype in (IMAGE, COMPRESSED) and c.msgcount
            }
            self.topic = self._choose(sorted(cameras), topic)
            self.compressed = cameras[self.topic] == COMPRESSED
            self.count = sum(c.msgcount for c in reader.connections if c.topic == self.topic)

    def _choose(self, cameras: list[str], wanted: str | None) -> str:
        matching = [name for name in cameras if wanted is None or name.lstrip("/") == wanted.lstrip("/")]
        if len(matching) == 1:
            return matching[0]
        if not cameras:
            raise PerceptionError(f"{self.path}: no Image or CompressedImage messages in this bag")
        problem = f"no camera topic {wanted}" if wanted else "several camera topics"
        raise PerceptionError(f"{self.path}: {problem}; choose with --topic from {', '.join(cameras)}")

    @contextmanager
    def _reading(self) -> Iterator[AnyReader]:
        bare = self.path.is_dir() and not (self.path / "metadata.yaml").exists()
        try:
            # Humble's bags carry no message definitions.
            paths, types = _storage_files(self.path) if bare else [self.path], get_typestore(Stores.ROS2_HUMBLE)
            with AnyReader(paths, default_typestore=types) as reader:
                yield reader
        except PerceptionError:
            raise
        except Exception as error:  # each storage format and codec fails in its own way
            raise PerceptionError(f"{self.path}: cannot read the bag: {first_line(error)}") from None

    def messages(self, topic: str | None = None) -> Iterator[tuple[int, Any]]:
        """When each message of the camera, or of `topic`, was recorded, and the message."""
        count = 0
        with self._reading() as reader:
            if connections := [c for c in reader.connections if c.topic == (topic or self.topic)]:
                for connection, recorded, data in reader.messages(connections):
                    count += 1
                    yield recorded, reader.deserialize(data, connection.msgtype)
        if topic is None and count < self.count:
            raise PerceptionError(f"{self.path}: the bag is partial: it ends after {count} of {self.count} frames")

    def stamps_of(self, frames: list[LabelledFrame]) -> list[int | None]:
        """Each labelled frame's stamp in this bag; None for one that was not packed into it."""
        packed: dict[str, list[int]] = {}
        for _, header in self.messages(NAMES_TOPIC):
            packed.setdefault(header.frame_id, []).append(nanoseconds(header.stamp))
        stamps = [packed[frame.name].pop(0) if packed.get(frame.name) else frame.stamp for frame in frames]
        if all(stamp is None for stamp in stamps):
            cause = "its lines have no 'stamp', and `perception bag` did not pack this bag from them"
            raise PerceptionError(f"{self.path}: cannot be matched to {frames[0].source}: {cause}")
        return stamps


def pack(frames: Iterable[LabelledFrame], path: Path) -> None:
    """Write a rosbag2 of raw frames. Those with a `stamp` keep it; others are spaced apart."""
    if path.exists():
        raise PerceptionError(f"{path}: exists already")
    store = get_typestore(Stores.ROS2_HUMBLE)
    make: dict[str, Any] = store.types
    stamp = recorded = FIRST_STAMP - SPACING
    try:
        # sqlite3 and version 8 are what Humble's `ros2 bag play` reads too.
        with Writer(path, version=8) as writer:
            images = writer.add_connection(CAMERA_TOPIC, IMAGE, typestore=store)
            names = writer.add_connection(NAMES_TOPIC, HEADER, typestore=store)
            for frame in frames:
                image, _ = frame.load()
                previous, stamp = stamp, stamp + SPACING if frame.stamp is None else frame.stamp
                # The bag plays in the file's order, without long waits, wherever the stamps jump.
                recorded += stamp - previous if 0 < stamp - previous < SPACING else SPACING
                time = make["builtin_interfaces/msg/Time"](*divmod(stamp, SECOND))
                height, width = image.shape[:2]
                message = make[IMAGE](make[HEADER](time, "camera"), height, width, "bgr8", 0, 3 * width, image.ravel())
                writer.write(names, recorded, store.serialize_cdr(make[HEADER](time, frame.name), HEADER))
                writer.write(images, recorded, store.serialize_cdr(message, IMAGE))
    except BaseException:
        shutil.rmtree(path, ignore_errors=True)  # half a bag would pass for a whole one
        raise
