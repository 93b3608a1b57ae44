"""Label files: one JSON object a line, with paths relative to the file."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask, Size, size_of
from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.core.images import read_image, write_image
from perception_nodes.core.view import View

# The values of a `space` map.
OBSTACLE, SKY, GROUND, NOT_SKY, IGNORE = 0, 1, 2, 3, 255

Record = dict[str, Any]


@dataclass
class Label(ABC):
    """What is known about one frame. `space` is IGNORE throughout where the file gives none."""

    space: Mask

    image_key = "file"

    @property
    def size(self) -> Size:
        return size_of(self.space)

    @classmethod
    @abstractmethod
    def parse(cls, record: Record, folder: Path, space: Mask) -> Label: ...

    @abstractmethod
    def record(self) -> Record:
        """The task's own fields of a line. A value that is an array is saved as a PNG."""

    @abstractmethod
    def warped(self, view: View) -> Label: ...

    @abstractmethod
    def draw(self, canvas: Image) -> None: ...


def check_map(values: Mask, size: Size, name: str) -> Mask:
    if size_of(values) != size:
        raise ValueError("{} is {}x{}, but the image is {}x{}".format(name, *size_of(values), *size))
    return values


def read_map(folder: Path, name: str, size: Size) -> Mask:
    return check_map(read_image(locate(folder, name), cv2.IMREAD_GRAYSCALE), size, name)


def locate(folder: Path, name: str) -> Path:
    return folder / str(name).replace("\\", "/")


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    """One line of a label file. Pixels are read on demand, so a long file costs little memory."""

    kind: type[Label]
    source: Path
    line: int
    record: Record

    @property
    def name(self) -> str:
        return str(self.record[self.kind.image_key])

    @property
    def place(self) -> str:
        return f"{self.source}:{self.line}"

    @property
    def stamp(self) -> int | None:
        """Nanoseconds, as in the image's header. Frames without one are unrelated."""
        stamp = self.record.get("stamp")
        if stamp is not None and (type(stamp) is not int or not 0 <= stamp < 2**31 * 10**9):
            raise PerceptionError(f"{self.place}: stamp must be a whole number of nanoseconds, not {stamp!r}")
        return stamp

    @property
    def path(self) -> Path:
        return locate(self.source.parent, self.name)

    def load(self) -> tuple[Image, Any]:
        folder = self.source.parent
        try:
            image = read_image(self.path)
            space = np.full(image.shape[:2], IGNORE, np.uint8)
            if "space" in self.record:
                space = read_map(folder, self.record["space"], size_of(image))
                if not np.isin(space, (OBSTACLE, SKY, GROUND, NOT_SKY, IGNORE)).all():
                    raise ValueError(f"{self.record['space']} holds values other than 0, 1, 2, 3 and 255")
            return image, self.kind.parse(self.record, folder, space)
        except KeyError as error:
            raise PerceptionError(f"{self.place}: the field {error} is missing") from None
        except (PerceptionError, ValueError, TypeError, OSError) as error:
            raise PerceptionError(f"{self.place}: {first_line(error)}") from None


def read_labels(path: Path, kind: type[Label]) -> list[LabelledFrame]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PerceptionError(f"{path}: not UTF-8 text; a label file has one JSON object a line") from None
    frames = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise PerceptionError(f"{path}:{number}: not one JSON object a line: {error.msg}") from None
        if not isinstance(record, dict) or kind.image_key not in record:
            raise PerceptionError(f"{path}:{number}: expected an object with the field '{kind.image_key}'")
        frames.append(LabelledFrame(kind, path, number, record))
    if not frames:
        raise PerceptionError(f"{path}: no labelled frames")
    return frames


def write_labels(
    path: Path, frames: Iterable[tuple[Image, Label]], suffix: str = ".png", stamps: list[int] | None = None
) -> None:
    """Write a label file, and its images in a folder of the same name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as lines:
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
