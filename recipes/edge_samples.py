"""What the edge network learns from: labelled frames, the teacher's depth and sky for the rest, and rendered worlds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from distillation import FeatureSamples
from lessons import ANSWERS, answer
from numpy.random import Generator

from perception_nodes.core.arrays import IGNORE, NOT_SKY, SKY, Array, Image, Size
from perception_nodes.core.images import read_image
from perception_nodes.core.labels import LabelledFrame, read_labels
from perception_nodes.data.entries import json_lines
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.paint import paste, through_lens
from perception_nodes.edges.data.views import GROUND_ID, Camera, View, random_view, view
from perception_nodes.edges.data.world import World, course, hall
from perception_nodes.edges.labels import Label
from perception_nodes.edges.model.targets import WARPS
from perception_nodes.training.augment import shrink
from perception_nodes.training.samples import Source

RENDERED_SHARE = 24
MIN_TEACHER_PROBABILITY = 0.8
VIEWS_A_WORLD = 4
SCENE_SIZE = 512, 344
FIRST_CUTOUT_ID = 1000  # No world has this many things.
LABEL_KEYS = {"edges", "space", "depth", "relative_depth"}


@dataclass(frozen=True)
class Part:
    """Some frames of the data, and their share of all samples in per cent."""

    files: str
    share: float
    frames: slice
    kind: Literal["indoors", "outdoors", "aerial", "downward"] = "outdoors"


ALL = slice(None)
# The last 50 CamVid frames and the last 36 trails are for validation.
PARTS = [
    Part("depth/nyu/train.jsonl", 21, ALL, "indoors"),
    Part("depth/indoor/train.jsonl", 1.5, ALL, "indoors"),
    Part("lanes/robot_track/train.jsonl", 1.5, slice(None, None, 3), "indoors"),
    Part("edges/approaches/hallway.jsonl", 0.5, slice(None, None, 6), "indoors"),
    Part("edges/approaches/bicycle.jsonl", 2, slice(None, None, 6)),
    Part("edges/bsds500/train.jsonl", 19, ALL),
    Part("edges/camvid/train.jsonl", 7, slice(None, -55, 2)),
    Part("edges/horizon_uav/train.jsonl", 4, slice(None, None, 2), "aerial"),
    Part("edges/wires/train.jsonl", 3, ALL, "downward"),
    Part("ground/trails/train.jsonl", 8, slice(-36)),
    Part("ground/kitti/train.jsonl", 3, slice(None, None, 2)),
    Part("ground/bdd100k/train.jsonl", 1, ALL),
    Part("lanes/roads/*.jsonl", 4.5, slice(None, None, 4)),
]


@dataclass(frozen=True, eq=False)
class Taught:
    """A picture with the labels that people or sensors gave it, and the teacher's for the rest."""

    path: Path
    known: LabelledFrame[Label] | None
    answers: Path
    kind: str

    def load(self, width: int) -> tuple[Image, Label]:
        """The teacher's depth stays at its own small size, so that all frames fit into memory."""
        if self.known:
            image, label = shrink(*self.known.load(), width)
        else:
            image = read_image(self.path)
            blank = Label(np.full(image.shape[:2], IGNORE, np.uint8), np.zeros(image.shape[:2], np.uint8), [], True)
            image, label = shrink(image, blank, width)
        if self.kind == "aerial":
            # The teacher has seen nothing from the air. On flat land, inverse depth grows evenly from the horizon.
            below = cv2.distanceTransform((label.space != SKY).view(np.uint8), cv2.DIST_L2, 3)
            label.depth = 1 / (3 + below.clip(max=1e3))
        if label.depth is None and self.kind != "downward":
            classes, log_nearness, _ = answer(image, self.answers)
            label.depth = np.exp(-log_nearness)
            if (label.space == IGNORE).all():
                classes = cv2.resize(classes, label.size)
                sure = classes.max(2) >= 255 * MIN_TEACHER_PROBABILITY
                label.space[sure] = classes.argmax(2)[sure]  # Its fourth class, the bonnet, is not sky.
                # The teacher takes a black night for sky.
                label.space[(label.space == SKY) & (image.max(2) < 60)] = IGNORE
        if self.kind == "indoors":
            label.space[:] = NOT_SKY
        return image, label


def sources(data: Path, answers: Path) -> Iterator[Source[Any]]:
    for part in PARTS:
        frames = []
        for file in sorted(data.glob(part.files)):
            entries = json_lines(file, "raw_file" if part.files.startswith("lanes") else "file")
            labelled = entries[0].record.keys() & LABEL_KEYS and "lanes" not in part.files
            for index, known in enumerate(read_labels(file, Label) if labelled else [None] * len(entries)):
                frames.append(Taught(file.parent / entries[index].name, known, answers, part.kind))
        yield Source(frames[part.frames], part.share)  # type: ignore[arg-type]
    yield Source([], RENDERED_SHARE)


def still_life(rng: Generator, seed: int, assets: Assets) -> View:
    """Many things that crowd one another in a narrow view from above, as they do on a table."""
    (width, height), above = SCENE_SIZE, int(rng.integers(SCENE_SIZE[1] // 2))
    position, field_of_view = rng.uniform((-2.5, -1, 0.8), (0, 1, 2.6)), np.radians(rng.uniform(30, 65))
    camera = Camera(position, rng.normal(0, 0.25), (width, above + height), field_of_view, rng.uniform(0.05, 0.4))
    seen = View(*(values[above:] for values in view(hall(seed, assets), camera)))
    floor = np.argwhere(seen.ids == GROUND_ID)
    feet = floor[rng.integers(len(floor), size=rng.integers(3, 12))] if len(floor) else floor
    for number, (y, x, depth) in enumerate([(y, x, seen.depth[y, x]) for y, x in feet], FIRST_CUTOUT_ID):
        layer, tall = seen.image.copy(), rng.uniform(0.12, 0.8) * height
        covered = paste(layer, assets.cutout(rng, "things"), (x, y), tall) & (depth <= seen.depth)
        seen.image[covered], seen.depth[covered], seen.ids[covered] = layer[covered], depth, number
    return seen


class EdgeSamples(FeatureSamples):
    working_width, uses_per_scene = SCENE_SIZE[0], 4
    _world: World | None = None

    def _load(self, frame: Any) -> tuple[Image, Label]:
        return frame.load(self.working_width)  # type: ignore[no-any-return]

    def _render(self, rng: Generator, seed: int) -> tuple[Image, Label]:
        if rng.random() < 0.17:  # Even seeds have the plain walls that look like sky.
            return super()._render(rng, 2 * (seed // 2))
        if rng.random() < 0.3:
            seen = still_life(rng, seed, self.assets)
        else:
            if self._world is None or rng.random() < 1 / VIEWS_A_WORLD:
                self._world = (course if rng.random() < 0.65 else hall)(seed, self.assets)
            seen = random_view(rng, self._world, SCENE_SIZE)
        return through_lens(rng, seen.image), seen.label()

    def _augment(self, rng: Generator, image: Image, label: Label, real: bool) -> Iterator[dict[str, Array]]:
        if label.depth is not None:
            depth = cv2.resize(label.depth, label.size)
            depth[label.space == SKY] = np.nan
            label = replace(label, depth=depth)
        # Most flight is near level, and nearness is hard enough to learn there. A small part of a room is a close-up.
        is_close = real and (label.space == NOT_SKY).all() and rng.random() < 0.5
        warps = replace(WARPS, roll=50 if rng.random() < 0.2 else 12, crop=(0.25, 0.6) if is_close else WARPS.crop)
        self.task = replace(self.task, warps=warps)
        return super()._augment(rng, image, label, real)


def samples(data: Path, prepared: Path, size: Size) -> EdgeSamples:
    return EdgeSamples("edges", list(sources(data, prepared / ANSWERS)), prepared, size)
