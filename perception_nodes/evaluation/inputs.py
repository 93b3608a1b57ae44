"""Frames from whatever the user names: an image, a folder, a video or a bag."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np

from perception_nodes.core.arrays import Image
from perception_nodes.core.encodings import decode_message
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.images import IMAGE_SUFFIXES, list_images, read_image
from perception_nodes.core.sequence import SECOND, seconds
from perception_nodes.io.bags import Bag, PartialError, is_bag, nanoseconds

DEFAULT_RATE_HZ = 30.0  # It applies where the input does not say.


@dataclass(frozen=True)
class Frame:
    name: str
    stamp: int | None  # It counts nanoseconds, and is None for a frame that stands alone.
    decode: Callable[[], Image]  # It may raise BadFrameError.

    @property
    def seconds(self) -> float | None:
        return None if self.stamp is None else seconds(self.stamp)


@dataclass(frozen=True)
class Input:
    frames: Iterator[Frame]
    count: int  # 0 where the input does not say
    rate: Callable[[], float] = lambda: DEFAULT_RATE_HZ
    topic: str = ""


def open_input(path: Path, topic: str | None = None, sequence: bool = False) -> Input:
    path.stat()
    if is_bag(path):
        bag = Bag(path, topic)
        frames = (
            Frame(f"{index:06d}", nanoseconds(message.header.stamp), partial(decode_message, message))
            for index, (_, message) in enumerate(bag.messages())
        )
        return Input(frames, bag.count, partial(_rate, bag), bag.topic)
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return _images(list_images(path) if path.is_dir() else [path], sequence)
    return _video(path)


def _rate(bag: Bag) -> float:
    """From the times at which the first frames were recorded."""
    gaps = np.diff([recorded for recorded, _ in islice(bag.messages(bag.topic), 30)])
    return float(np.clip(SECOND / np.median(gaps[gaps > 0]), 1, 240)) if (gaps > 0).any() else DEFAULT_RATE_HZ


def _images(paths: list[Path], sequence: bool) -> Input:
    stem, uses = Counter(path.stem for path in paths).most_common(1)[0]
    if uses > 1:
        raise PerceptionError(f"{paths[0].parent}: {uses} images are named {stem}, so their results would clash")
    frames = (
        Frame(path.stem, round(index * SECOND / DEFAULT_RATE_HZ) if sequence else None, partial(read_image, path))
        for index, path in enumerate(paths)
    )
    return Input(frames, len(paths))


def _video(path: Path) -> Input:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise PerceptionError(f"{path}: not an image, a video or a bag, or a damaged one")
    rate, promised = (
        capture.get(cv2.CAP_PROP_FPS) or DEFAULT_RATE_HZ,
        max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT))),
    )

    def frames() -> Iterator[Frame]:
        reached = 0.0
        for index in count():
            found, image = capture.read()
            if not found:
                break
            reached = max(reached, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            yield Frame(f"{index:06d}", round(index * SECOND / rate), partial(np.asarray, image))
        if index == 0:
            raise PerceptionError(f"{path}: the video has no frame that can be decoded")
        # Some containers only estimate their length, so a small shortfall means nothing.
        if index < 0.9 * promised and reached < 0.9 * promised / rate - 1:
            raise PartialError(f"{path}: the video is partial: it ends after {index} of {promised} frames")

    return Input(frames(), promised, lambda: rate)
