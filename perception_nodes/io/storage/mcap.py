"""MCAP files. A record is an opcode, a length and a body."""

import io
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from perception_nodes.io.storage.records import CUT_OFF, Channel, Message, exactly, inflate, up_to

MAGIC = b"\x89MCAP0\r\n"
FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK, STATISTICS, DATA_END = 2, 3, 4, 5, 6, 11, 15


def _records(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The records that we need, out of their chunks."""
    while head := stream.read(9):
        if len(head) < 9:
            raise EOFError(CUT_OFF)
        code, size = struct.unpack("<BQ", head)
        if code == 0:  # A power cut leaves zeros.
            raise EOFError(CUT_OFF)
        if code == CHUNK:
            end = stream.tell() + size
            plain_size, checksum = struct.unpack("<16xQI", exactly(stream, 28))
            method = _text(stream)
            plain = inflate(up_to(stream, *struct.unpack("<Q", exactly(stream, 8))), method)
            if checksum and len(plain) == plain_size and zlib.crc32(plain) != checksum:
                raise ValueError("a chunk is damaged")
            yield from _records(io.BytesIO(plain))
            if len(plain) != plain_size:
                raise EOFError(CUT_OFF)
            stream.seek(end)
        elif code in (FOOTER, SCHEMA, CHANNEL, MESSAGE, STATISTICS, DATA_END):
            yield code, exactly(stream, size)
        else:
            stream.seek(size, io.SEEK_CUR)


def _text(stream: BinaryIO) -> str:
    return exactly(stream, *struct.unpack("<I", exactly(stream, 4))).decode()


def _note(code: int, body: bytes, kinds: dict[int, str], channels: dict[int, Channel]) -> None:
    if code in (SCHEMA, CHANNEL):
        fields = io.BytesIO(body)
        (number,) = struct.unpack("<H", fields.read(2))
        if code == SCHEMA:
            kinds[number] = _text(fields)
        else:
            (schema,) = struct.unpack("<H", fields.read(2))
            channels[number] = Channel(_text(fields), kinds.get(schema, ""), _text(fields))


def survey(path: Path) -> Counter[Channel]:
    kinds: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    counts: list[tuple[int, int]] = []
    with path.open("rb") as stream:
        stream.seek(-28, io.SEEK_END)
        summary, magic = struct.unpack("<Q12x8s", stream.read())
        if magic == MAGIC and summary:
            stream.seek(summary)
            for code, body in _records(stream):
                _note(code, body, kinds, channels)
                if code == STATISTICS:
                    counts = list(struct.iter_unpack("<HQ", body[46:]))
                if code == FOOTER:
                    break
    if not counts or not kinds:
        raise ValueError("no summary")
    return sum((Counter({channels[number]: count}) for number, count in counts), Counter())


def messages(path: Path, topic: str | None) -> Iterator[Message]:
    kinds: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    with path.open("rb") as stream:
        if stream.read(len(MAGIC)) != MAGIC:
            raise ValueError("not an MCAP file")
        for code, body in _records(stream):
            _note(code, body, kinds, channels)
            if code == MESSAGE:
                number, recorded = struct.unpack_from("<H4xQ", body)
                if topic in (None, channels[number].topic):
                    yield Message(channels[number], recorded, body[22:])
            if code in (DATA_END, FOOTER):
                return
    raise EOFError(CUT_OFF)
