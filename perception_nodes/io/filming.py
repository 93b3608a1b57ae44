"""Writing overlays as a video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from perception_nodes.core.arrays import Image, size_of
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.images import resize

LONGEST_SIDE_PIXELS, SHORTEST_SIDE_PIXELS = 1920, 16
# The second preset from the fastest would already take longer than the detector.
ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "23"}
BT601 = 6  # FFmpeg's number for the colours that OpenCV converts to. Players would take large pictures for BT.709.


@contextmanager
def video_file(path: Path, rate_hz: float) -> Iterator[Callable[[Image], None]]:
    """Yields a function that adds a picture. All get the first one's size, which the codec wants even.

    The file is H.264 in 4:2:0 with its index at the front, which browsers play.
    """
    if "libx264" not in av.codecs_available:
        raise PerceptionError("--video needs the H.264 encoder libx264, which this build of PyAV lacks")
    container = av.open(str(path.absolute()), "w", "mp4", options={"movflags": "+faststart"})
    stream = container.add_stream("libx264", Fraction(rate_hz).limit_denominator(1001), ENCODER_OPTIONS)
    assert isinstance(stream, av.VideoStream)
    codec = stream.codec_context
    codec.pix_fmt, codec.thread_count, codec.colorspace = "yuv420p", 1, BT601
    count = 0

    def add(image: Image) -> None:
        nonlocal count
        if not count:
            scale = min(1.0, LONGEST_SIDE_PIXELS / max(size_of(image)))
            codec.width, codec.height = (max(SHORTEST_SIDE_PIXELS, 2 * round(s * scale / 2)) for s in size_of(image))
        planes = cv2.cvtColor(resize(image, (codec.width, codec.height)), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), "yuv420p")
        frame.pts, count = count, count + 1
        container.mux(stream.encode(frame))

    try:
        yield add
        if count:
            container.mux(stream.encode())
        container.close()
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from None
    finally:
        with suppress(av.FFmpegError):  # The first error is the one to report.
            container.close()
