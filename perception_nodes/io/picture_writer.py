"""Compressing and saving a frame's pictures, which takes as long as detecting in it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import PurePath

from perception_nodes.core.arrays import Image
from perception_nodes.core.images import encode_image
from perception_nodes.io.output_folder import VIDEO, OutputFolder

# It takes a frame's pictures by their file names, and its overlay for the video, if there is to be one.
Write = Callable[[dict[str, Image], Image | None], None]


@contextmanager
def picture_writer(folder: OutputFolder, rate_hz: Callable[[], float], in_background: bool) -> Iterator[Write]:
    """In the background, one frame is saved while the next is detected. The codecs let other threads run."""
    film: Callable[[Image], None] | None = None
    previous: Future[None] | None = None

    def write(pictures: dict[str, Image], overlay: Image | None) -> None:
        for name, picture in pictures.items():
            folder.write(name, encode_image(picture, PurePath(name).suffix))
        if film and overlay is not None:
            film(overlay)

    def accept(pictures: dict[str, Image], overlay: Image | None) -> None:
        nonlocal film, previous
        if overlay is not None and not film:
            from perception_nodes.io.filming import video_file  # Nothing else here needs PyAV.

            folder.check(VIDEO)
            film = video.enter_context(video_file(folder.draft(VIDEO), rate_hz()))
        if previous:
            previous.result()
        if in_background:
            previous = thread.submit(write, pictures, overlay)
        else:
            write(pictures, overlay)

    with ExitStack() as video, ThreadPoolExecutor(1) as thread:
        yield accept
        if previous:
            previous.result()
