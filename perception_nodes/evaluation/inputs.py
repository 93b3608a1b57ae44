"""Frames from whatever the user names: an image, a folder, a video or a bag."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from perception_nodes.core.arrays import Image
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import list_files
from perception_nodes.core.images import IMAGE_SUFFIXES, read_image
from perception_nodes.core.sequence import SECOND, seconds
from perception_nodes.io.bags import Bag, is_bag
from perception_nodes.io.messages import nanoseconds, picture_of
from perception_nodes.io.recording import DEFAULT_RATE_HZ, Recording

UNREAD_PICTURES = {".arw", ".avif", ".cr2", ".cr3", ".dng", ".exr", ".heic", ".heif", ".hif", ".jp2", ".jxl", ".nef"}
VIDEO_SUFFIXES = {".avi", ".gif", ".h264", ".h265", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".ts", ".webm"}
CONVERT = "convert them to JPEG or PNG"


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
    if not is_bag(path) and (path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES):
        return open_pictures(_pictures_in(path) if path.is_dir() else [path], sequence)
    recording = open_recording(path, topic)
    frames = (
        Frame(f"{index:06d}", nanoseconds(message.header.stamp), partial(picture_of, message))
        for index, (_, message) in enumerate(recording.messages())
    )
    return Input(frames, recording.count, recording.rate, recording.topic)


def open_recording(path: Path, topic: str | None = None, preferred: frozenset[str] = frozenset()) -> Recording:
    """A bag or a video. Among a bag's cameras, the only `preferred` one is chosen."""
    path.stat()
    if path.is_dir() or is_bag(path):
        return Bag(path, topic, preferred)
    if path.suffix.lower() in UNREAD_PICTURES:  # FFmpeg would take one tile of such a picture for a video.
        raise PerceptionError(f"{path}: {path.suffix} pictures cannot be read; {CONVERT}")
    from perception_nodes.io.video import Video  # Pictures and most bags need no PyAV.

    return Video(path)


def short_names(paths: list[Path]) -> list[tuple[Path, str]]:
    """Each different recording, with as little of its path as tells them all apart."""
    places = {Path(os.path.abspath(path)): path for path in paths}  # noqa: PTH100 - a link keeps its own name
    common = os.path.commonpath([place.parent for place in places])
    forms = (
        [place.name if place.is_dir() else place.stem for place in places],
        [place.name for place in places],
        [str(place.relative_to(common)) for place in places],
    )
    return list(zip(places.values(), next(names for names in forms if len({*names}) == len(places)), strict=True))


def _pictures_in(folder: Path) -> list[Path]:
    """Says what else there is that the user may expect us to read."""
    entries = list_files(folder, [""])
    files = [path for path in entries if not path.is_dir()]
    pictures = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    left_out = {
        f"pictures that cannot be read; {CONVERT}": [p for p in files if p.suffix.lower() in UNREAD_PICTURES],
        "recordings; name each as an input": [p for p in files if p.suffix.lower() in VIDEO_SUFFIXES or is_bag(p)],
        "subfolders; name each as an input": [path for path in entries if path.is_dir()],
    }
    notes = [
        f"{paths[0].name}{f' and {len(paths) - 1} more' * (len(paths) > 1)} ({what})"
        for what, paths in left_out.items()
        if paths
    ]
    if not pictures:
        raise PerceptionError(f"{folder}: no images in this folder" + f", only {', '.join(notes)}" * bool(notes))
    if notes:
        logging.getLogger(__name__).warning("%s: left out %s", folder, ", ".join(notes))
    return pictures


def open_pictures(paths: list[Path], sequence: bool = False) -> Input:
    stem, uses = Counter(path.stem for path in paths).most_common(1)[0]
    if uses > 1:
        raise PerceptionError(f"{paths[0].parent}: {uses} images are named {stem}, so their results would clash")
    frames = (
        Frame(path.stem, round(index * SECOND / DEFAULT_RATE_HZ) if sequence else None, partial(read_image, path))
        for index, path in enumerate(paths)
    )
    return Input(frames, len(paths))
