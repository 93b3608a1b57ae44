"""Edge labels: any of boundary maps, a `space` map and depth."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from perception_nodes.core.arrays import IGNORE, SKY, Array, Image, Mask, Size, size_of
from perception_nodes.core.files import locate
from perception_nodes.core.images import read_image
from perception_nodes.data import labels
from perception_nodes.data.entries import Record
from perception_nodes.data.labels import check_map, read_map
from perception_nodes.data.warp import AffineWarp
from perception_nodes.edges.data import data_sets, labelme

MAX_ASPECT_ERROR = 0.02
MAX_STORED_DEPTH = 65535


@dataclass
class Label(labels.Label):
    share: Mask  # This is the share of annotators who drew each pixel, from 0 to 255.
    annotators: list[Mask]  # These are their own maps. A frame without an edge label has none.
    partial: bool = False  # Only some objects are outlined.
    depth: Array | None = None  # It is NaN where unknown. Only its ratios are used, so it may have any unit.

    vocabulary, data_set = labelme.VOCABULARY, staticmethod(data_sets.read)

    @classmethod
    def parse(cls, record: Record, folder: Path, space: Mask) -> Label:
        partial = bool(record.get("partial", False))
        depth = _read_depth(record, folder, size_of(space))
        if "edges" not in record:
            if "space" not in record and depth is None:
                raise ValueError("the line has neither 'edges' nor 'space' nor 'depth'")
            return cls(space, np.zeros_like(space), [], True, depth)
        if isinstance(record["edges"], str) and record["edges"].lower().endswith(".mat"):
            maps = _read_bsds(locate(folder, record["edges"]), size_of(space))
            return cls(space, np.round(np.mean(maps, axis=0) * 255).astype(np.uint8), maps, partial, depth)
        share = read_map(folder, record["edges"], size_of(space))
        return cls(space, share, [share > 0], partial, depth)

    def record(self) -> Record:
        record: Record = {"edges": self.share, "partial": self.partial} if self.annotators else {}
        if self.depth is not None:
            # A far scene is scaled down until it fits, so this is not called `depth`.
            depth = np.nan_to_num(self.depth)
            record["relative_depth"] = np.ceil(depth / max(depth.max(), 1e-9) * MAX_STORED_DEPTH).astype(np.uint16)
        return record

    def warped(self, warp: AffineWarp) -> Label:
        share = warp.image(self.share)
        annotators = [share > 64] if self.annotators else []
        depth = None if self.depth is None else _unknown_at_zero(warp.classes(self.depth, 0))
        return replace(self, space=warp.classes(self.space, IGNORE), share=share, annotators=annotators, depth=depth)

    def draw(self, canvas: Image) -> None:
        skyline = cv2.morphologyEx((self.space == SKY).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        canvas[(self.share > 0) | (skyline > 0)] = 255


def _unknown_at_zero(depth: Array) -> Array:
    return np.where(depth > 0, depth, np.float32("nan"))


def _read_depth(record: Record, folder: Path, size: Size) -> Array | None:
    """A PNG of the picture's shape, at any scale."""
    name = record.get("depth", record.get("relative_depth"))
    if name is None:
        return None
    depth = read_image(locate(folder, name), cv2.IMREAD_ANYDEPTH).astype(np.float32)
    if abs(depth.shape[1] / depth.shape[0] * size[1] / size[0] - 1) > MAX_ASPECT_ERROR:
        raise ValueError("{} is {}x{}, another shape than the {}x{} image".format(name, *size_of(depth), *size))
    return _unknown_at_zero(cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT))


def _read_bsds(path: Path, size: Size) -> list[Mask]:
    try:
        people = loadmat(str(path))["groundTruth"][0]
        maps = [person["Boundaries"][0, 0] > 0 for person in people]
    except (MatReadError, KeyError, IndexError, NotImplementedError):
        raise ValueError(f"{path.name} is not a BSDS ground-truth file") from None
    return [check_map(boundaries, size, path.name) for boundaries in maps]
