"""Edge labels: boundary maps, a `space` map, or both."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from perception_nodes.core import labels
from perception_nodes.core.arrays import Image, Mask, Size, size_of
from perception_nodes.core.entries import Entry, Record
from perception_nodes.core.files import locate
from perception_nodes.core.labelme import Vocabulary
from perception_nodes.core.labels import IGNORE, SKY, check_map, read_map
from perception_nodes.core.view import View
from perception_nodes.edges import data_sets, shapes


@dataclass
class Label(labels.Label):
    share: Mask  # of annotators who drew each pixel, 0 to 255
    annotators: list[Mask]  # their own maps; none where the frame has no edge label
    partial: bool = False  # only some objects are outlined

    @staticmethod
    def vocabulary() -> Vocabulary:
        return shapes.VOCABULARY

    @staticmethod
    def data_set(path: Path) -> list[Entry] | None:
        return data_sets.read(path)

    @classmethod
    def parse(cls, record: Record, folder: Path, space: Mask) -> Label:
        partial = bool(record.get("partial", False))
        if "edges" not in record:
            if "space" not in record:
                raise ValueError("the line has neither 'edges' nor 'space'")
            return cls(space, np.zeros_like(space), [], True)
        if isinstance(record["edges"], str) and record["edges"].lower().endswith(".mat"):
            maps = _read_bsds(locate(folder, record["edges"]), size_of(space))
            return cls(space, np.round(np.mean(maps, axis=0) * 255).astype(np.uint8), maps, partial)
        share = read_map(folder, record["edges"], size_of(space))
        return cls(space, share, [share > 0], partial)

    def record(self) -> Record:
        return {"edges": self.share, "partial": self.partial} if self.annotators else {}

    def warped(self, view: View) -> Label:
        share = view.image(self.share)
        annotators = [share > 64] if self.annotators else []
        return replace(self, space=view.classes(self.space, IGNORE), share=share, annotators=annotators)

    def draw(self, canvas: Image) -> None:
        skyline = cv2.morphologyEx((self.space == SKY).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        canvas[(self.share > 0) | (skyline > 0)] = 255


def _read_bsds(path: Path, size: Size) -> list[Mask]:
    try:
        people = loadmat(str(path))["groundTruth"][0]
        maps = [person["Boundaries"][0, 0] > 0 for person in people]
    except (MatReadError, KeyError, IndexError, NotImplementedError):
        raise ValueError(f"{path.name} is not a BSDS ground-truth file") from None
    return [check_map(boundaries, size, path.name) for boundaries in maps]
