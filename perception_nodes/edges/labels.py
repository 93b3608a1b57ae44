"""Edge labels: boundary maps, a `space` map, or both."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from perception_nodes.core.arrays import IGNORE, SKY, Image, Mask, Size, size_of
from perception_nodes.core.files import locate
from perception_nodes.data import labels
from perception_nodes.data.entries import Record
from perception_nodes.data.labels import check_map, read_map
from perception_nodes.data.warp import AffineWarp
from perception_nodes.edges.data import data_sets, labelme


@dataclass
class Label(labels.Label):
    share: Mask  # This is the share of annotators who drew each pixel, from 0 to 255.
    annotators: list[Mask]  # These are their own maps. A frame without an edge label has none.
    partial: bool = False  # Only some objects are outlined.

    vocabulary, data_set = labelme.VOCABULARY, staticmethod(data_sets.read)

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

    def warped(self, warp: AffineWarp) -> Label:
        share = warp.image(self.share)
        annotators = [share > 64] if self.annotators else []
        return replace(self, space=warp.classes(self.space, IGNORE), share=share, annotators=annotators)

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
