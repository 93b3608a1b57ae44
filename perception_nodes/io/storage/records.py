"""What the formats share."""

import bz2
import sys
from typing import Any, BinaryIO, NamedTuple

from lz4.frame import LZ4FrameDecompressor

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["CUT_OFF", "Channel", "Message", "exactly", "inflate", "up_to", "zstd"]

CUT_OFF = "the file is cut off"
MAX_RECORD_BYTES = 2**31  # A longer record has a damaged length.
_DECOMPRESSORS: dict[str, Any] = {
    "bz2": bz2.BZ2Decompressor,
    "lz4": LZ4FrameDecompressor,
    "zstd": zstd.ZstdDecompressor,
}


class Channel(NamedTuple):
    topic: str
    kind: str  # An example is sensor_msgs/msg/Image.
    encoding: str = "cdr"  # The other one is ros1.


class Message(NamedTuple):
    channel: Channel
    recorded: int  # It counts nanoseconds.
    data: bytes


def up_to(stream: BinaryIO, size: int) -> bytes:
    if size > MAX_RECORD_BYTES:
        raise ValueError("a record is damaged")
    return stream.read(size)


def exactly(stream: BinaryIO, size: int) -> bytes:
    if len(data := up_to(stream, size)) < size:
        raise EOFError(CUT_OFF)
    return data


def inflate(data: bytes, method: str) -> bytes:
    """As much of a chunk as there is."""
    if method in ("", "none"):
        return data
    if method not in _DECOMPRESSORS:
        raise ValueError(f"unknown compression {method[:20]!r}")
    return bytes(_DECOMPRESSORS[method]().decompress(data))
