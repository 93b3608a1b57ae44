"""Writing overlays as a video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from perception_nodes.core.arrays import Image, Size, size_of
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import replacing
from perception_nodes.core.images import resize

LONGEST_SIDE = 1920


@contextmanager
def video_file(path: Path, rate: float) -> Iterator[Callable[[Image], None]]:
    """Yields a function that adds a picture. All get the first one's size, which the codec wants even."""
    writer = cv2.VideoWriter()
    size: Size = 0, 0

    def add(image: Image) -> None:
        nonlocal size
        if not writer.isOpened():
            scale = min(1.0, LONGEST_SIDE / max(size_of(image)))
            width, height = (max(16, 2 * round(side * scale / 2)) for side in size_of(image))
            size = width, height
            # MPEG-4 part 2 is the one codec for .mp4 that every build of OpenCV can write.
            if not writer.open(str(draft.resolve()), cv2.VideoWriter.fourcc(*"mp4v"), round(rate, 2), size):
                raise PerceptionError(f"{path}: cannot write a video of {width}x{height} at {rate:.2f} frames a second")
        writer.write(resize(image, size))

    with replacing(path) as draft:
        try:
            yield add
        finally:
            writer.release()
