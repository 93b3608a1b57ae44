"""Writing bags."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import draft_folder
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.sequence import SECOND, continues
from perception_nodes.data.labels import L
from perception_nodes.io.messages import HEADER, IMAGE

CAMERA_TOPIC = "/camera/image_raw"
# For each packed frame, its stamp with its name in the label file as `frame_id`.
NAMES_TOPIC = "/labelled_frame"
FIRST_STAMP = 1_000_000_000 * SECOND
SPACING_NANOSECONDS = 2 * SECOND  # Unrelated frames lie this far apart, which ends a sequence.


@contextmanager
def new_bag(path: Path, compressed: bool = False) -> Iterator[Writer]:
    """sqlite3, which Humble's `ros2 bag play` reads too; or mcap with compressed chunks."""
    if path.exists():
        raise PerceptionError(f"{path}: exists already")
    if any(mark in str(path) for mark in "?#%"):  # The writer takes the path for a URL, and would write elsewhere.
        raise PerceptionError(f"{path}: a new bag's path cannot hold ?, # or %")
    # Half a bag would pass for a whole one.
    with draft_folder(path) as draft:
        plugin = StoragePlugin.MCAP if compressed else StoragePlugin.SQLITE3
        writer = Writer(draft / path.name, version=8, storage_plugin=plugin)
        writer.set_compression(CompressionMode.STORAGE if compressed else CompressionMode.NONE, CompressionFormat.ZSTD)
        try:
            with writer:
                yield writer
        except sqlite3.Error as error:
            raise PerceptionError(f"{path}: cannot write the bag: {error}") from None
        (draft / path.name).rename(path)


def timeline(frames: Iterable[LabelledFrame[L]]) -> Iterator[tuple[LabelledFrame[L], int]]:
    """The stamp to play each frame with: its own, unless that would join it to another sequence."""
    stamp, shift, previous = FIRST_STAMP - SPACING_NANOSECONDS, 0, None
    for frame in frames:
        if frame.stamp is None:
            stamp, previous = stamp + SPACING_NANOSECONDS, None
        else:
            if previous != (frame.source, frame.sequence) or frame.extracted:
                shift = SPACING_NANOSECONDS if continues((frame.stamp - stamp) / SECOND) else 0
            stamp, previous = frame.stamp + shift, (frame.source, frame.sequence)
        yield frame, stamp


def pack(frames: Iterable[LabelledFrame[L]], path: Path) -> None:
    """Write a rosbag2 of raw frames."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    make: dict[str, Any] = store.types
    previous = recorded = FIRST_STAMP - SPACING_NANOSECONDS
    with new_bag(path) as writer:
        images = writer.add_connection(CAMERA_TOPIC, IMAGE, typestore=store)
        names = writer.add_connection(NAMES_TOPIC, HEADER, typestore=store)
        for frame, stamp in timeline(frames):
            image, _ = frame.load()
            # The bag plays in the file's order, without long waits, wherever the stamps jump.
            recorded += stamp - previous if 0 < stamp - previous < SPACING_NANOSECONDS else SPACING_NANOSECONDS
            time, previous = make["builtin_interfaces/msg/Time"](*divmod(stamp, SECOND)), stamp
            height, width = image.shape[:2]
            message = make[IMAGE](make[HEADER](time, "camera"), height, width, "bgr8", 0, 3 * width, image.ravel())
            writer.write(names, recorded, store.serialize_cdr(make[HEADER](time, frame.name), HEADER))
            writer.write(images, recorded, store.serialize_cdr(message, IMAGE))
