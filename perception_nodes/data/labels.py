"""What every task's labels have."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, TypeVar

import cv2
import numpy as np

from perception_nodes.core.arrays import IGNORE, OBSTACLE, Image, Mask, Points, Size, size_of
from perception_nodes.core.files import locate
from perception_nodes.core.images import read_image
from perception_nodes.data import labelme
from perception_nodes.data.entries import Entry, Record
from perception_nodes.data.warp import AffineWarp

L = TypeVar("L", bound="Label")


@dataclass
class Label(ABC):
    """What is known about one frame. `space` is IGNORE throughout where the file gives none."""

    space: Mask

    image_key: ClassVar[str] = "file"
    vocabulary: ClassVar[labelme.Vocabulary]
    # This gives the frames at a path, if that is one of the task's public data sets.
    data_set: ClassVar[staticmethod[[Path], list[Entry] | None]]

    @property
    def size(self) -> Size:
        return size_of(self.space)

    def judges(self, tally: str) -> bool:
        """Whether this label knows what a tally of the task's metrics needs."""
        return True

    @classmethod
    @abstractmethod
    def parse(cls: type[L], record: Record, folder: Path, space: Mask) -> L: ...

    @abstractmethod
    def record(self) -> Record:
        """The task's own fields of a line. A value that is an array is saved as a PNG."""

    @abstractmethod
    def warped(self: L, warp: AffineWarp) -> L: ...

    @abstractmethod
    def draw(self, canvas: Image) -> None: ...


def check_map(values: Mask, size: Size, name: str) -> Mask:
    if size_of(values) != size:
        raise ValueError("{} is {}x{}, but the image is {}x{}".format(name, *size_of(values), *size))
    return values


def read_map(folder: Path, name: str | Mask, size: Size) -> Mask:
    """A map from its PNG. Readers of other formats give the map itself."""
    if isinstance(name, np.ndarray):
        return name
    return check_map(read_image(locate(folder, name), cv2.IMREAD_GRAYSCALE), size, name)


def near_to_far(line: Points) -> Points:
    return line if line[0, 1] >= line[-1, 1] else line[::-1]


def obstacle_space(shapes: list[labelme.Shape], size: Size) -> Mask:
    """The `space` map of a drawing that marks nothing but obstacles."""
    return np.where(labelme.covered(shapes, "obstacle", size), OBSTACLE, IGNORE).astype(np.uint8)
