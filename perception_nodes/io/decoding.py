"""From a video's packets to its frames, for files and bag topics alike."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.images import check_size
from perception_nodes.io.h264 import GapFinder
from perception_nodes.io.messages import Header, VideoImage, header_of

DAMAGED = "the video data is damaged, or a part of it is lost"
NO_KEY_FRAME = "the key frame that this frame builds on was not recorded"


def decode_packets(
    codec: av.VideoCodecContext, packets: "Iterable[av.Packet[Any]]"
) -> Iterator[tuple[int | None, av.VideoFrame | None]]:
    """Each frame with its `pts`, in the order of showing. A packet that is damaged gives None.

    So does each frame from there to the next key frame, because the decoder makes up what it has lost.
    """
    codec.thread_count, codec.options = 1, {"err_detect": "explode"}
    # This is None while all is well, and otherwise has the `pts` of each packet since the damage.
    since_damage: set[int | None] | None = None
    for packet in chain(packets, [None]):  # None brings out the frames that the decoder still holds.
        frames = _frames_of(codec, packet)
        if packet is not None and frames is None:
            since_damage = set()
            yield packet.pts, None
        elif packet is not None and since_damage is not None:
            since_damage.add(packet.pts)
        for frame in frames or ():
            if frame.is_corrupt:
                since_damage = since_damage or set()
            elif frame.key_frame and frame.pts in (since_damage or ()):  # One from before the damage mends nothing.
                since_damage = None
            yield frame.pts, frame if since_damage is None else None


def _frames_of(codec: av.VideoCodecContext, packet: "av.Packet[Any] | None") -> list[av.VideoFrame] | None:
    """None if the packet is damaged."""
    try:
        return None if packet is not None and packet.is_corrupt else codec.decode(packet)
    except av.FFmpegError:
        return None


class Converter:
    """Makes image messages of frames. It keeps FFmpeg's tables from one to the next."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(self, header: Header, frame: av.VideoFrame | None) -> VideoImage:
        if frame is None:
            return VideoImage(header, DAMAGED)
        try:
            check_size(frame.width, frame.height)
        except BadFrameError as error:
            return VideoImage(header, str(error))
        deep_grey = frame.format.name.startswith("gray1")  # Such formats have 10 to 16 bits.
        pixels = self._reformatter.reformat(frame, format="gray16le" if deep_grey else "bgr24").to_ndarray()
        # A phone stores its frames as the sensor lies, and notes by how many degrees to turn them anticlockwise.
        return VideoImage.of(header, np.rot90(pixels, round(frame.rotation / 90)))


def decode_topic(codec_name: str, messages: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, VideoImage]]:
    """A frame for each message of a video topic, with that message's header and time of recording."""
    waiting: dict[int | None, tuple[int, Header]] = {}
    gaps = GapFinder()

    def packets() -> "Iterator[av.Packet[Any]]":
        for number, (recorded, message) in enumerate(messages):
            waiting[number] = recorded, header_of(message)
            if data := message.data.tobytes():  # An empty packet would end the stream.
                packet: av.Packet[Any] = av.Packet(len(data))
                packet.update(data)
                packet.pts, packet.is_corrupt = number, codec_name == "h264" and gaps.follows_a_gap(data)
                yield packet

    def passed_over(before: int | None) -> Iterator[tuple[int, VideoImage]]:
        while waiting and (number := next(iter(waiting))) != before:
            recorded, header = waiting.pop(number)
            yield recorded, VideoImage(header, DAMAGED if started else NO_KEY_FRAME)

    codec = av.CodecContext.create(av.Codec("libdav1d" if codec_name == "av1" else codec_name, "r"))
    assert isinstance(codec, av.VideoCodecContext)
    convert, started = Converter(), False
    for number, frame in decode_packets(codec, packets()):
        if number not in waiting or (frame is None and not started):
            continue
        if frame is not None and frame.key_frame:  # Whatever came before a key frame is not held back any more.
            yield from passed_over(number)
            started = True
        recorded, header = waiting.pop(number)
        yield recorded, convert(header, frame)
    yield from passed_over(None)
