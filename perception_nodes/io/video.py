"""Reading camera frames from a video file."""

from bisect import bisect
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.sequence import SECOND
from perception_nodes.io.bags import PartialError
from perception_nodes.io.decoding import Converter, decode_packets
from perception_nodes.io.messages import Header, VideoImage
from perception_nodes.io.recording import DEFAULT_RATE_HZ

# These state their length before their frames. Others, such as MPEG-TS, are as long as what is there.
PROMISING_FORMATS = {"avi", "matroska", "mov"}
LENGTH_TOLERANCE_FRAMES = 1.5
SOUND_DELAY_SECONDS = 0.05  # An audio codec adds up to this much to the length that a file states.
TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw the letters of a text file.
# A playlist may name files, but no addresses.
OPENING: dict[str, Any] = {"container_options": {"protocol_whitelist": "file"}}
if int(av.__version__.partition(".")[0]) < 19:  # These versions refuse a file whose title is not UTF-8.
    OPENING["metadata_errors"] = "ignore"


class Video:
    """A video file as a recording. A frame's stamp is the file's own time for it, counted from the first frame."""

    topic, compressed = "", False

    def __init__(self, path: Path) -> None:
        self.path, self.topics = path, set[str]()
        with self._open() as container:
            stream = container.streams.video[0]
            rate, tick = stream.guessed_rate or stream.average_rate, stream.time_base
            self._rate_hz = Fraction(rate.numerator, rate.denominator) if rate else Fraction(DEFAULT_RATE_HZ)
            self._tick_seconds = Fraction(tick.numerator, tick.denominator) if tick else 1 / self._rate_hz
            self._start = stream.start_time or 0
            self.count = stream.frames

    def _open(self) -> InputContainer:
        try:
            container: InputContainer = av.open(str(self.path.absolute()), "r", **OPENING)
        except av.FFmpegError:
            pass
        else:
            videos = container.streams.video
            if videos and videos[0].codec_context and container.format.name not in TEXT_FORMATS:
                return container
            container.close()
        raise PerceptionError(f"{self.path}: not an image, a video or a bag, or a damaged one")

    def rate(self) -> float:
        return float(self._rate_hz)

    def _stamp(self, pts: int | None, number: int) -> int:
        """A bare stream has no times, and so its frames are spread evenly."""
        seconds = number / self._rate_hz if pts is None else (pts - self._start) * self._tick_seconds
        return max(0, round(seconds * SECOND))

    def nearest_stamp(self, stamp: int) -> int:
        """Containers round their times, so a label's stamp may be off by up to half a frame."""
        after = bisect(self._stamps, stamp)
        nearest = min(self._stamps[max(0, after - 1) : after + 1], key=lambda own: abs(own - stamp), default=stamp)
        return nearest if abs(nearest - stamp) < SECOND / self._rate_hz / 2 else stamp

    @cached_property
    def _stamps(self) -> list[int]:
        """Those of all frames, in order. Nothing is decoded for them."""
        with self._open() as container:
            return sorted(self._stamp(packet.pts, number) for number, packet in enumerate(_Packets(container)))

    def messages(self) -> Iterator[tuple[int, VideoImage]]:
        convert, count = Converter(), 0
        with self._open() as container:
            packets = _Packets(container)
            for pts, frame in decode_packets(container.streams.video[0].codec_context, packets):
                stamp, count = self._stamp(pts, count), count + 1
                yield stamp, convert(Header.at(stamp), frame)
            whole = packets.were_all(float(1 / self._rate_hz))
        if not count:
            raise PerceptionError(f"{self.path}: the video has no frame that can be decoded")
        if not whole:
            read = f"{count} of {self.count} frames" if count < self.count else f"{count} frames"
            raise PartialError(f"{self.path}: the video is partial: {read} could be read")


class _Packets:
    """The packets of a file's video, and whether they were all that it should hold."""

    def __init__(self, container: InputContainer) -> None:
        self._container, self._stream = container, container.streams.video[0]
        self._count, self._broken = 0, False
        self._reached_seconds = {self._stream.index: 0.0}  # This has an entry for each stream.

    def __iter__(self) -> "Iterator[av.Packet[Any]]":
        broken: list[av.Packet[Any]] = []  # At the end of the file they are no frames, but where it was cut.
        try:
            for packet in self._container.demux():
                if not packet.size:
                    continue
                self._broken |= packet.is_corrupt
                index, start = packet.stream_index, packet.dts if packet.pts is None else packet.pts
                end = ((start or 0) + (packet.duration or 0)) * float(packet.time_base or 0)
                self._reached_seconds[index] = max(self._reached_seconds.get(index, 0), end)
                if index == self._stream.index and packet.is_corrupt:
                    broken.append(packet)
                elif index == self._stream.index:
                    self._count += 1
                    yield from (*broken, packet)
                    broken.clear()
        except av.FFmpegError:
            self._broken = True

    def were_all(self, period_seconds: float) -> bool:
        stream, names = self._stream, set(self._container.format.name.split(","))
        if self._broken or not names & PROMISING_FORMATS or self._count >= stream.frames > 0:
            return not self._broken
        # A whole file can have fewer packets than frames: AVI counts those that were dropped, and MP4 those that
        # an edit hides. So time decides. Matroska states only that of the longest stream.
        if ticks := stream.frames if "avi" in names else stream.duration:
            promised, reached = ticks * float(stream.time_base or 0), self._reached_seconds[stream.index]
        else:
            promised, reached = (self._container.duration or 0) / av.time_base, max(self._reached_seconds.values())
            reached += SOUND_DELAY_SECONDS * bool(self._container.streams.audio)
        return bool(reached > promised - LENGTH_TOLERANCE_FRAMES * period_seconds)
