"""Train the scene branch of the edge network, which gives nearness and corrects the sky, and the layers that feed it.

    python recipes/train_scene.py DATA SCENERY START.onnx OUT.onnx --steps 18000

SCENERY is the folder that prepare_scenery.py fills. The teacher's labels are kept beside OUT, and the same
command resumes a run.
"""

import argparse
import copy
import random
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from perception_nodes.core.arrays import IGNORE, NOT_SKY, SKY, Array, Image, Size
from perception_nodes.core.images import read_image
from perception_nodes.core.labels import LabelledFrame, read_labels
from perception_nodes.core.model_file import Card
from perception_nodes.data.entries import json_lines
from perception_nodes.data.synthetic.paint import through_lens
from perception_nodes.edges import TASK
from perception_nodes.edges.data.views import random_view
from perception_nodes.edges.data.world import World, course, hall
from perception_nodes.edges.labels import Label
from perception_nodes.edges.model.network import Network, layout_costs, scene_inputs
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import normalise
from perception_nodes.teacher.labelling import Teacher
from perception_nodes.training.augment import shrink
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule, Trainer
from perception_nodes.training.run import starting_point
from perception_nodes.training.samples import FrameSamples, Source

RENDERED_SHARE = 30
MIN_TEACHER_PROBABILITY = 0.8
VIEWS_A_WORLD = 4
BATCH, REPLAYED_BATCHES, KEPT_BATCHES = 6, 1, 100
COARSE_LAYERS = [f"{part}.{level}" for part in ("encoder.stages", "laterals", "blocks") for level in (3, 4)]
LEARNING = "scene", "context", "guides.3", *COARSE_LAYERS
DRIFT_COST = 4.0
CREDITS = ["NYU Depth V2", "TUM RGB-D, Robbyant and other indoor depth", "KITTI", "YCOR", "SEA:ME", "DroNet", "MonoNav"]


@dataclass(frozen=True)
class Part:
    """Some frames of the data, and their share of all samples in per cent."""

    files: str
    share: float
    frames: slice
    kind: Literal["indoors", "outdoors", "aerial"] = "outdoors"


ALL = slice(None)
# The last 50 CamVid frames and the last 36 trails are for validation.
PARTS = [
    Part("depth/nyu/train.jsonl", 27, ALL, "indoors"),
    Part("depth/indoor/train.jsonl", 1.5, ALL, "indoors"),
    Part("lanes/robot_track/train.jsonl", 3, ALL, "indoors"),
    Part("edges/approaches/hallway.jsonl", 0.5, slice(None, None, 3), "indoors"),
    Part("edges/approaches/bicycle.jsonl", 3, slice(None, None, 3)),
    Part("edges/bsds500/train.jsonl", 6, ALL),
    Part("edges/camvid/train.jsonl", 6, slice(-55)),
    Part("edges/horizon_uav/train.jsonl", 4, ALL, "aerial"),
    Part("ground/trails/train.jsonl", 8, slice(-36)),
    Part("ground/kitti/train.jsonl", 3, ALL),
    Part("ground/bdd100k/train.jsonl", 1, ALL),
    Part("lanes/roads/*.jsonl", 7, ALL),
]


teacher = cache(Teacher)


@dataclass(frozen=True, eq=False)
class Taught:
    """A picture with the labels that people or sensors gave it, and the teacher's for the rest."""

    path: Path
    known: LabelledFrame[Label] | None
    kept: Path  # The teacher's answer is kept in this file.
    kind: str

    def answer(self, image: Image) -> tuple[Array, Array]:
        if not self.kept.exists():
            seen = teacher()(image)
            self.kept.parent.mkdir(parents=True, exist_ok=True)
            np.savez(self.kept, classes=(255 * seen.classes).round().astype(np.uint8), log_nearness=seen.log_nearness)
        with np.load(self.kept) as stored:
            return stored["classes"], stored["log_nearness"].astype(np.float32)

    def load(self, width: int) -> tuple[Image, Label]:
        """The teacher's depth stays at its own small size, so that all frames fit into memory."""
        if self.known:
            image, label = self.known.load()
        else:
            image = read_image(self.path)
            label = Label(np.full(image.shape[:2], IGNORE, np.uint8), np.zeros(image.shape[:2], np.uint8), [], True)
        if self.kind == "aerial":
            # The teacher has seen nothing from the air. On flat land, inverse depth grows evenly from the horizon.
            label.depth = 1 / (
                3 + cv2.distanceTransform((label.space != SKY).view(np.uint8), cv2.DIST_L2, 3).clip(max=1e3)
            )
        if label.depth is None:
            classes, log_nearness = self.answer(image)
            if (label.space == IGNORE).all():
                classes = cv2.resize(classes, label.size)
                sure = classes.max(2) >= 255 * MIN_TEACHER_PROBABILITY
                label.space[sure] = classes.argmax(2)[sure]  # Its fourth class, the bonnet, is not sky.
                # The teacher takes a black night for sky.
                label.space[(label.space == SKY) & (image.max(2) < 60)] = IGNORE
        image, small = shrink(image, label, width)
        if self.kind == "indoors":
            small.space[:] = NOT_SKY
        return image, small if label.depth is not None else replace(small, depth=np.exp(-log_nearness))


def sources(data: Path, answers: Path) -> Iterator[Source[Any]]:
    for part in PARTS:
        frames = []
        for file in sorted(data.glob(part.files)):
            entries = json_lines(file, "raw_file" if part.files.startswith("lanes") else "file")
            labelled = entries[0].record.keys() & {"space", "depth", "relative_depth"} and "lanes" not in part.files
            for index, known in enumerate(read_labels(file, Label) if labelled else [None] * len(entries)):
                path = (file.parent / entries[index].name).resolve()
                kept = answers / path.relative_to(data.resolve()).with_suffix(".npz")
                frames.append(Taught(path, known, kept, part.kind))
        yield Source(frames[part.frames], part.share)  # type: ignore[arg-type]
    yield Source([], RENDERED_SHARE)


class SceneSamples(FrameSamples[Label]):
    working_width, uses_per_scene = 448, 10
    _world: World | None = None

    def _load(self, frame: Any) -> tuple[Image, Label]:
        return frame.load(self.working_width)  # type: ignore[no-any-return]

    def _render(self, rng: Generator, seed: int) -> tuple[Image, Label]:
        if rng.random() < 0.17:  # Even seeds have the plain walls that look like sky.
            return super()._render(rng, 2 * (seed // 2))
        if self._world is None or rng.random() < 1 / VIEWS_A_WORLD:
            self._world = (course if rng.random() < 0.55 else hall)(seed, self.assets)
        seen = random_view(rng, self._world, (448, 304))
        return through_lens(rng, seen.image), seen.label()

    def _augment(self, rng: Generator, image: Image, label: Label, real: bool) -> Iterator[dict[str, Array]]:
        if label.depth is not None:
            depth = cv2.resize(label.depth, label.size)
            depth[label.space == SKY] = np.nan
            label = replace(label, depth=depth)
        # Most flight is near level, and nearness is hard enough to learn there.
        self.task = replace(self.task, warps=replace(self.task.warps, roll=50 if rng.random() < 0.2 else 12))
        for sample in super()._augment(rng, image, label, real):
            yield {name: values for name, values in sample.items() if not name.startswith("edge")}


class CoarseLayers(BaseNetwork):
    """The edge network, in which only the scene branch and the layers at strides 16 and 32 learn.

    What those layers hand down to the finer ones is held to its old values, so the edges stay as they are.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self._before = copy.deepcopy(network), [copy.deepcopy(network).requires_grad_(False).eval()]
        for name, value in self.network.named_parameters():
            value.requires_grad_(name.startswith(LEARNING))
        self._kept: deque[list[Tensor]] = deque(maxlen=KEPT_BATCHES)

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        network = self.network
        with torch.no_grad():
            maps = network.encoder(normalise(images))
            fused = network.fused(maps)
            space, (_, old_guide) = network.head(fused[0])[:, 4:].float(), _coarse(self._before[0], maps[2])
        # Making a sample and running the fixed layers costs more than learning from it does, so it is used again.
        names = [name for name in targets if name != "image"]
        fresh = [space, old_guide, maps[2], *scene_inputs(maps, fused)[:2], *(targets[name] for name in names)]
        batches = [fresh, *random.sample(self._kept, min(REPLAYED_BATCHES, len(self._kept)))]
        self._kept.append(fresh)
        space, old_guide, fixed, finest, finer, *rest = map(torch.cat, zip(*batches, strict=True))
        coarse, guide = _coarse(network, fixed)
        costs = layout_costs(network.layout([finest, finer, *coarse], space), dict(zip(names, rest, strict=True)))
        return costs | {"drift": DRIFT_COST * (guide - old_guide).square().mean() / old_guide.var()}


def _coarse(network: Network, fixed: Tensor) -> tuple[list[Tensor], Tensor]:
    """From the encoder's map at stride 8: its coarser maps, and the guide that they give to stride 8."""
    maps = [middle := network.encoder.stages[3](fixed), network.encoder.stages[4](middle)]
    return maps, network.guides[2](network.fused(maps)[0]).float()


def with_scene_branch(start: Path) -> tuple[Network, Card]:
    given, card = starting_point("edges", str(start))
    arguments = {"scene": Network.presets[card.preset]["scene"]} | card.network
    torch.manual_seed(0)
    network = Network(**arguments)
    network.load_state_dict(given.state_dict(), strict=False)
    seen = list(dict.fromkeys([*card.training_data, *CREDITS]))
    return network, replace(card, network=arguments, training_data=seen)


def train(data: Path, assets: Path, start: Path, out: Path, schedule: Schedule, size: Size) -> None:
    network, card = with_scene_branch(start)
    samples = SceneSamples(TASK.offline(), list(sources(data, out.parent / "answers")), assets, size[0], size)
    trainer = Trainer(CoarseLayers(network), schedule, out.with_suffix(".checkpoint"), repr([str(start), size]))
    trainer.run(samples)
    network.load_state_dict(trainer.average.get_submodule("network").state_dict())
    export(network, card, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "scenery", "start", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--minutes", type=float, default=30, help="without --steps")
    parser.add_argument("--rate", type=float, default=1.5e-3)
    parser.add_argument("--size", type=int, nargs=2, default=(384, 256))
    given = parser.parse_args()
    plan = Schedule(given.minutes, given.steps, BATCH, given.rate, 0, "cpu", fine_tuning=True)
    train(given.data, given.scenery, given.start, given.out, plan, (given.size[0], given.size[1]))
