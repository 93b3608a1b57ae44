"""The files of one recording, however it was split, compressed or cut short."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from perception_nodes.core.errors import first_line
from perception_nodes.core.files import list_files, locate
from perception_nodes.io.storage import mcap, ros1, sqlite
from perception_nodes.io.storage.records import CUT_OFF, Channel, Message, zstd

FORMATS: dict[str, Any] = {".mcap": mcap, ".db3": sqlite, ".bag": ros1, ".bag.active": ros1}
ENDINGS = (*FORMATS, ".mcap.zstd", ".db3.zstd")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Storage:
    def __init__(self, path: Path) -> None:
        # They are kept by file name, and are complete once the messages have been read.
        self.faults: dict[str, str] = {}
        self.counts: Counter[Channel] = Counter()
        self.files = [path]
        if path.is_dir():
            # Of a file and its unpacked copy, one is enough.
            self.files = list({_plain_name(f): f for f in list_files(path, ENDINGS)[::-1]}.values())[::-1]
            # Without usable metadata, the files speak for themselves.
            with suppress(Exception):
                self._read_metadata(locate(path, "metadata.yaml"))
        if not self.counts:
            self._note_gaps()
            for file in self.files:
                self.counts += self._survey(file)

    def _read_metadata(self, path: Path) -> None:
        metadata = YAML(typ="safe").load(path)["rosbag2_bagfile_information"]
        present, counts = {_plain_name(file): file for file in self.files}, Counter[Channel]()
        promised = [Path(name) for name in metadata["relative_file_paths"]]
        for topic in metadata["topics_with_message_count"]:
            counts[Channel(topic["topic_metadata"]["name"], topic["topic_metadata"]["type"])] += topic["message_count"]
        self.counts = +counts
        # Otherwise the files were renamed.
        if files := [present[_plain_name(name)] for name in promised if _plain_name(name) in present]:
            self.faults = {name.name: "the file is missing" for name in promised if _plain_name(name) not in present}
            self.files = files

    def _note_gaps(self) -> None:
        parts = [match for file in self.files if (match := re.fullmatch(r"(.*_)(\d{1,4})(\..*)", _plain_name(file)))]
        if len({match[1] for match in parts}) == 1:
            numbers = {int(match[2]) for match in parts}
            for number in sorted({*range(min(numbers), max(numbers))} - numbers):
                self.faults[f"{parts[0][1]}{number}{parts[0][3]}"] = "the file is missing"

    def _survey(self, file: Path) -> Counter[Channel]:
        with suppress(Exception), _unpacked(file) as plain:
            return Counter(_format(file).survey(plain))
        return Counter(message.channel for message in self._read(file, None))

    def messages(self, topic: str) -> Iterator[Message]:
        """Damage ends one file, and is noted in `faults`."""
        for file in self.files:
            yield from self._read(file, topic)

    def _read(self, file: Path, topic: str | None) -> Iterator[Message]:
        try:
            with _unpacked(file) as plain:
                for message in _format(file).messages(plain, topic):
                    # rosbag2 can compress each message. No plain one begins like this.
                    packed = message.channel.encoding == "cdr" and message.data.startswith(ZSTD_MAGIC)
                    yield message._replace(data=zstd.decompress(message.data)) if packed else message
        except Exception as error:  # Each format and codec fails in its own way.
            self.faults[file.name] = first_line(error)


def _plain_name(file: Path) -> str:
    return file.name.lower().removesuffix(".zstd")


def _format(file: Path) -> Any:
    return next(module for ending, module in FORMATS.items() if _plain_name(file).endswith(ending))


@contextmanager
def _unpacked(file: Path) -> Iterator[Path]:
    if file.suffix.lower() != ".zstd":
        yield file
        return
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, file.stem)
        # If it ends early, the format's reader will say so.
        with zstd.open(file) as source, plain.open("wb") as target, suppress(EOFError):
            while block := source.read1(2**20):
                target.write(block)
        if not plain.stat().st_size:
            raise EOFError(CUT_OFF)
        yield plain
