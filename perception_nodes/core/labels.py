"""Reading and writing labelled frames. This is the one module in `core` that no node loads."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

import numpy as np

from perception_nodes.core.arrays import IGNORE, NOT_SKY, Image, size_of
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import list_files, locate, replacing
from perception_nodes.core.images import read_image, write_image
from perception_nodes.core.sequence import SECOND, continues
from perception_nodes.data import labelme
from perception_nodes.data.entries import Entry, Record, blaming, json_lines
from perception_nodes.data.labels import L, Label, read_map


@dataclass(frozen=True, eq=False)
class LabelledFrame(Generic[L]):
    """One frame of a label file or a data set. Pixels are read on demand, so a long file costs little memory."""

    kind: type[L]
    source: Path  # This is the file or folder that was named.
    entry: Entry
    sequence: str  # It is equal for the frames of one clip, drive or recording.

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def place(self) -> str:
        return self.entry.place

    @property
    def record(self) -> Record:
        return self.entry.record

    @property
    def stamp(self) -> int | None:
        """Nanoseconds, as in the image's header. Frames without one are unrelated."""
        return self.record.get("stamp")

    @property
    def extracted(self) -> bool:
        """Whether it is a copy of one frame of a recording, without the frames around it."""
        return "repeat" in self.record

    @property
    def path(self) -> Path:
        return locate(self.entry.folder, self.name)

    def load(self) -> tuple[Image, L]:
        folder, rest = self.entry.folder, self.entry.rest
        with blaming(self.place):
            image = read_image(self.path)
            record = self.record | (rest(size_of(image)) if rest else {})
            space = np.full(image.shape[:2], IGNORE, np.uint8)
            if "space" in record:
                space = read_map(folder, record["space"], size_of(image))
                if ((space > NOT_SKY) & (space != IGNORE)).any():
                    raise ValueError(f"{record['space']} holds values other than 0, 1, 2, 3 and 255")
            return image, self.kind.parse(record, folder, space)


def read_labels(path: Path, kind: type[L], names: labelme.Names = ()) -> list[LabelledFrame[L]]:
    """The frames of a label file, a folder of LabelMe files, or a data set as it is distributed.

    `names` pairs the labels of LabelMe shapes with ours, as in `(("left_lane", "lane"),)`.
    """
    return read_checked_labels(path, kind, names)[0]


def read_checked_labels(path: Path, kind: type[L], names: labelme.Names = ()) -> tuple[list[LabelledFrame[L]], int]:
    """The frames, and how many were left out: a prediction that nobody has looked at is no truth."""
    entries = _entries(path, kind, names)
    checked = [entry for entry in entries if entry.record.get(labelme.CHECKED, True)]
    if unchecked := len(entries) - len(checked):
        cause = f"{unchecked} of {len(entries)} frames are predictions that nobody has checked"
        cure = f"correct them in LabelMe, or tick '{labelme.CHECKED}' there"
        if not checked:
            raise PerceptionError(f"{path}: {cause}; {cure}")
        logging.getLogger(__name__).warning("%s: %s, and are left out; %s", path, cause, cure)
    if not checked:
        raise PerceptionError(f"{path}: no labelled frames")
    sequences = _sequences(checked)
    return [LabelledFrame(kind, path, *pair) for pair in zip(checked, sequences, strict=True)], unchecked


def _entries(path: Path, kind: type[Label], names: labelme.Names) -> list[Entry]:
    path.stat()
    files = list_files(path, [".json"]) if path.is_dir() else [path]
    if any(map(labelme.is_labelme, files)):
        return [entry for file in files if (entry := labelme.read(file, kind.vocabulary, names))]
    if (entries := kind.data_set(path)) is not None:
        return entries
    if not path.is_dir():
        return json_lines(path, kind.image_key)
    found = ", ".join(file.name for file in list_files(path, [".jsonl"]))
    cause = f"name one of its label files: {found}" if found else "holds no LabelMe files and no data set of this task"
    raise PerceptionError(f"{path}: {cause}")


def _sequences(entries: list[Entry]) -> Iterator[str]:
    """A frame's `group`; without one, the first frame of its run of close stamps."""
    previous, first = None, ""
    for entry in entries:
        stamp = entry.record.get("stamp")
        if isinstance(stamp, str) and stamp.isdecimal():  # Tools whose numbers are too short for a stamp save text.
            stamp = entry.record["stamp"] = int(stamp)
        if stamp is not None and (type(stamp) is not int or not 0 <= stamp < 2**31 * SECOND):
            raise PerceptionError(f"{entry.place}: stamp must be a whole number of nanoseconds, not {stamp!r}")
        if stamp is None or previous is None or not continues((stamp - previous) / SECOND):
            first = str(entry.folder / entry.name)
        previous = stamp
        yield str(entry.record.get("group", first))


def write_labels(
    path: Path, frames: Iterable[tuple[Image, Label]], suffix: str = ".png", stamps: list[int] | None = None
) -> None:
    """Write a label file, and its images in a folder of the same name."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as lines:
        for index, (image, label) in enumerate(frames):
            record = {label.image_key: image, **label.record(), **({"stamp": stamps[index]} if stamps else {})}
            if (label.space != IGNORE).any():
                record["space"] = label.space
            for key, value in record.items():
                if isinstance(value, np.ndarray):
                    kind, ending = ("images", suffix) if key == label.image_key else (key, ".png")
                    record[key] = f"{path.stem}/{kind}/{index:06d}{ending}"
                    write_image(path.parent / record[key], value)
            print(json.dumps(record), file=lines)
