"""ROS 1 bags, format 2.0. A record is a header of named fields and a body, each after its length."""

import io
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from perception_nodes.io.storage.records import CUT_OFF, Channel, Message, exactly, inflate, up_to

MAGIC = b"#ROSBAG V2.0\n"
MESSAGE, CHUNK, CHUNK_INFO, CONNECTION = b"\2", b"\5", b"\6", b"\7"
Fields = dict[bytes, bytes]


def _length(stream: BinaryIO) -> int:
    return int.from_bytes(exactly(stream, 4), "little")


def _fields(data: bytes) -> Fields:
    stream, fields = io.BytesIO(data), {}
    while stream.tell() < len(data):
        name, _, value = exactly(stream, _length(stream)).partition(b"=")
        fields[name] = value
    return fields


def _records(stream: BinaryIO, end: int) -> Iterator[tuple[Fields, bytes]]:
    """The records before `end`, out of their chunks."""
    while stream.tell() < end:
        header = _fields(exactly(stream, _length(stream)))
        if b"op" not in header:
            raise EOFError(CUT_OFF)
        if header[b"op"] != CHUNK:
            yield header, exactly(stream, _length(stream))
            continue
        # A recorder that was killed leaves both sizes of its last chunk at zero.
        stored, plain_size = _length(stream), int.from_bytes(header[b"size"], "little")
        plain = inflate(up_to(stream, stored or 2**26), header[b"compression"].decode())
        yield from _records(io.BytesIO(plain), plain_size or len(plain))


def _index_place(stream: BinaryIO) -> int:
    """Reads the file's header. Zero if the recorder never closed the file."""
    if stream.read(len(MAGIC)) != MAGIC:
        raise ValueError("not a ROS 1 bag")
    header, _ = next(_records(stream, stream.tell() + 1))
    if header.get(b"encryptor"):
        raise ValueError("the bag is encrypted")
    return int.from_bytes(header[b"index_pos"], "little")


def _channel(header: Fields, body: bytes) -> Channel:
    return Channel(header[b"topic"].decode(), _fields(body)[b"type"].decode(), "ros1")


def survey(path: Path) -> Counter[Channel]:
    channels, counts = {}, Counter[Channel]()
    with path.open("rb") as stream:
        if index := _index_place(stream):
            stream.seek(index)
            for header, body in _records(stream, path.stat().st_size):
                if header[b"op"] == CONNECTION:
                    channels[header[b"conn"]] = _channel(header, body)
                elif header[b"op"] == CHUNK_INFO:
                    for number, count in struct.iter_unpack("<4sI", body):
                        counts[channels[number]] += count
    if not counts:
        raise ValueError("no index")
    return counts


def messages(path: Path, topic: str | None) -> Iterator[Message]:
    channels = {}
    with path.open("rb") as stream:
        for header, body in _records(stream, _index_place(stream) or 2**63):
            if header[b"op"] == CONNECTION:
                channels[header[b"conn"]] = _channel(header, body)
            elif header[b"op"] == MESSAGE and topic in (None, (channel := channels[header[b"conn"]]).topic):
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                yield Message(channel, seconds * 10**9 + nanoseconds, body)
