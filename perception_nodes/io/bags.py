"""Reading camera frames from bags."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from perception_nodes.core.encodings import DEPTH_ENCODINGS, video_codec
from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.core.files import list_files
from perception_nodes.core.images import IMAGE_SUFFIXES
from perception_nodes.core.sequence import SECOND
from perception_nodes.io.messages import CAMERA_KINDS, COMPRESSED, IMAGE, description_of, kind_of, parse
from perception_nodes.io.recording import DEFAULT_RATE_HZ
from perception_nodes.io.storage.folder import ENDINGS, Storage

RATE_SAMPLE_FRAMES = 30
# Some drivers send depth as mono16, and only the topic's name tells that from an infrared or thermal picture.
DEPTH_TOPIC, PICTURE_TOPIC = r"depth|disparity|distance|range", r"(?<![a-z])ir(?![a-z])|infra|therm|amplitude|intensity"


class PartialError(PerceptionError):
    """A recording ends too soon or has a gap. All that could be read has been given."""


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.name.lower().endswith(ENDINGS)
    return (path / "metadata.yaml").exists() or (
        bool(list_files(path, ENDINGS)) and not list_files(path, IMAGE_SUFFIXES)
    )


class Bag:
    """One camera topic of a ROS 1 or ROS 2 bag. Messages are read as they are needed, in the order of recording."""

    def __init__(self, path: Path, topic: str | None = None, preferred: frozenset[str] = frozenset()) -> None:
        """Without a `topic`, it is the only camera, or the only one that is `preferred`."""
        path.stat()  # A missing bag is reported as missing, not as damaged.
        if not is_bag(path):
            raise PerceptionError(f"{path}: not a bag: expected a .mcap, .db3 or .bag file, or a folder of them")
        self.path, self._storage = path, Storage(path)
        counts = self._storage.counts
        self.kinds = {channel.topic: kind_of(channel) for channel in counts}  # Such as sensor_msgs/msg/Image.
        self.topics = set(self.kinds)
        self._descriptions: dict[str, str] = {}
        self.topic = self._choose(topic, preferred)
        self._codec = self._codec_of(self.topic)
        self.compressed = self.kinds[self.topic] == COMPRESSED and not self._codec
        self.count = sum(count for channel, count in counts.items() if channel.topic == self.topic)

    def _choose(self, wanted: str | None, preferred: frozenset[str]) -> str:
        images = cameras = sorted(name for name, kind in self.kinds.items() if kind in CAMERA_KINDS)
        if wanted is not None:
            matching = [name for name in images if name.lstrip("/") == wanted.lstrip("/")]
        else:
            cameras = [name for name in images if name in preferred]
            matching = cameras = cameras or [name for name in images if not self._is_depth(name)]
        if len(matching) == 1:
            return matching[0]
        if not images and self._storage.faults:
            raise PerceptionError(f"{self.path}: cannot read the bag: {self._fault()}")
        if not images:
            raise PerceptionError(f"{self.path}: no Image, CompressedImage or video messages in this bag")
        problem = f"no camera topic {wanted}" if wanted else "several camera topics" if cameras else "only depth images"
        raise PerceptionError(f"{self.path}: {problem}; choose with --topic from {', '.join(cameras or images)}")

    def _description(self, topic: str) -> str:
        """It is kept, because a bag that is compressed by file is unpacked for each look at it."""
        if topic not in self._descriptions:
            self._descriptions[topic] = next((description_of(message) for _, message in self._parsed(topic)), "")
        return self._descriptions[topic]

    def _is_depth(self, topic: str) -> bool:
        description = self._description(topic)
        encoding, name = description.partition(";")[0].strip(), topic.lower()
        if encoding == "mono16" and re.search(DEPTH_TOPIC, name) and not re.search(PICTURE_TOPIC, name):
            return True
        return encoding in DEPTH_ENCODINGS or "compressedDepth" in description

    def _codec_of(self, topic: str) -> str | None:
        """None unless the topic is a video stream."""
        codec = video_codec(description := self._description(topic))
        if not codec and self.kinds[topic] not in (IMAGE, COMPRESSED):
            cause = f"has the unknown codec {description[:40]!r}" if description else "has no message that can be read"
            raise PerceptionError(f"{self.path}: {topic} {cause}")
        return codec

    def _fault(self) -> str:
        name, cause = next(iter(self._storage.faults.items()))
        return cause if name == self.path.name else f"{name}: {cause}"

    def _parsed(self, topic: str) -> Iterator[tuple[int, Any]]:
        for message in self._storage.messages(topic):
            try:
                parsed = parse(message)
            except Exception as error:  # The library raises several kinds.
                self._storage.faults.setdefault(self.path.name, f"a message is damaged: {first_line(error)}")
                continue
            yield message.recorded, parsed

    def messages(self, topic: str | None = None) -> Iterator[tuple[int, Any]]:
        """When each message of the camera, or of `topic`, was recorded, and the message.

        A camera that sent video gives raw images. A `topic` gives its messages as they are.
        """
        if topic is not None:
            yield from self._parsed(topic)
            return
        frames, count = self._parsed(self.topic), 0
        if self._codec:
            from perception_nodes.io.decoding import decode_topic  # Other bags need no PyAV.

            frames = decode_topic(self._codec, frames)
        for frame in frames:
            count += 1
            yield frame
        if self._storage.faults or count < self.count:
            read = f"{count} of {self.count} frames" if count < self.count else f"{count} frames"
            cause = f" ({self._fault()})" if self._storage.faults else ""
            raise PartialError(f"{self.path}: the bag is partial: {read} could be read{cause}")

    def nearest_stamp(self, stamp: int) -> int:
        """A header's stamp is exact."""
        return stamp

    def rate(self) -> float:
        """From the times at which the first frames were recorded."""
        gaps = np.diff([recorded for recorded, _ in islice(self._parsed(self.topic), RATE_SAMPLE_FRAMES)])
        return float(np.clip(SECOND / np.median(gaps[gaps > 0]), 1, 240)) if (gaps > 0).any() else DEFAULT_RATE_HZ
