"""rosbag2's sqlite3 files."""

import io
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from perception_nodes.io.storage.records import CUT_OFF, Channel, Message, exactly

TABLE_LEAF = b"\x0d"
# The keys are column types, of which 8 and 9 stand for the values 0 and 1.
INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}


def _has_log(path: Path) -> bool:
    """A recorder that was killed may leave its newest messages in a write-ahead log."""
    log = path.with_name(path.name + "-wal")
    return log.exists() and log.stat().st_size > 0


def _open(path: Path) -> sqlite3.Connection:
    mode = "mode=ro" if _has_log(path) else "immutable=1"
    database = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)
    database.execute("PRAGMA writable_schema = ON")  # Otherwise a file that is too short cannot be opened at all.
    return database


def _channels(database: sqlite3.Connection) -> dict[int, Channel]:
    return {row[0]: Channel(*row[1:]) for row in database.execute("SELECT id, name, type FROM topics")}


def _cut_off_page_size(path: Path) -> int:
    """Zero for a whole file."""
    with path.open("rb") as stream:
        size, pages = struct.unpack(">16xH10xI", stream.read(32))
    size = 65536 if size == 1 else size
    return size if path.stat().st_size < size * pages and not _has_log(path) else 0


def survey(path: Path) -> Counter[Channel]:
    with closing(_open(path)) as database:
        channels = _channels(database)
        if _cut_off_page_size(path):
            raise EOFError(CUT_OFF)
        return Counter(channels[number] for (number,) in database.execute("SELECT topic_id FROM messages"))


def messages(path: Path, topic: str | None) -> Iterator[Message]:
    with closing(_open(path)) as database:
        channels = {number: each for number, each in _channels(database).items() if topic in (None, each.topic)}
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({','.join('?' * len(channels))})"
        page_size = _cut_off_page_size(path)
        rows = _salvage(path, page_size) if page_size else database.execute(query + " ORDER BY id", [*channels])
        yield from (Message(channels[number], recorded, data) for number, recorded, data in rows if number in channels)


def _salvage(path: Path, page_size: int) -> Iterator[tuple[int, int, bytes]]:
    """The messages of a file that is cut off, page by page, as sqlite.org/fileformat.html lays them out.

    SQLite itself would find none if the top of their tree is lost, and would fill a broken last page with zeros.
    """
    with path.open("rb") as stream:
        for start in range(page_size, path.stat().st_size, page_size):
            stream.seek(start)
            if (page := exactly(stream, page_size))[:1] != TABLE_LEAF:
                continue
            for place in struct.unpack_from(f">{int.from_bytes(page[3:5], 'big')}H", page, 8):
                row = io.BytesIO(_payload(stream, page, place))
                header_size, kinds = _varint(row), []
                while row.tell() < header_size:
                    kinds.append(_varint(row))
                # Only `messages` has an id, two integers and a blob.
                if len(kinds) == 4 and {*kinds[1:3]} <= INTEGER_BYTES.keys() and kinds[3] >= 12 and kinds[3] % 2 == 0:
                    number, recorded = (
                        int.from_bytes(row.read(INTEGER_BYTES[k]), "big") + (k == 9) for k in kinds[1:3]
                    )
                    yield number, recorded, row.read()
    raise EOFError(CUT_OFF)


def _payload(stream: BinaryIO, page: bytes, place: int) -> bytes:
    """A row begins in its page, and goes on in a chain of others."""
    cell, room = io.BytesIO(page[place:]), len(page)
    size, _ = _varint(cell), _varint(cell)
    if size <= room - 35:
        return cell.read(size)
    least = (room - 12) * 32 // 255 - 23
    local = least + (size - least) % (room - 4)
    payload = bytearray(cell.read(local if local <= room - 35 else least))
    following = cell.read(4)
    while len(payload) < size:
        stream.seek((int.from_bytes(following, "big") - 1) * room)
        following = exactly(stream, 4)
        payload += exactly(stream, min(room - 4, size - len(payload)))
    return bytes(payload)


def _varint(stream: BinaryIO) -> int:
    value = 0
    while (byte := exactly(stream, 1)[0]) > 127:
        value = (value | byte & 127) << 7
    return value | byte
