"""The last stage of training for lanes, edges, rail and switches, which takes one CPU core.

    python recipes/refine.py TASK DATA PREPARED START.onnx OUT.onnx

PREPARED holds the task's label files and a folder `scenery`, and the teacher's answers are kept there. The same command
resumes a run.
"""

import argparse
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import edge_samples
import numpy as np
import train_lanes
from distillation import Pupil
from hard_samples import HardSamples, is_hard_patch
from muon import Muon
from teach_rail import TRAM_CREDIT
from torch import nn

from perception_nodes.core.arrays import Array, Size
from perception_nodes.core.labels import read_labels
from perception_nodes.rail.result import MIRRORED
from perception_nodes.rail.switch_patches import CLASSES
from perception_nodes.rail.switch_reader import SWITCHES
from perception_nodes.tasks import TASKS
from perception_nodes.teacher.subjects import SUBJECTS
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule, Trainer
from perception_nodes.training.run import load_model
from perception_nodes.training.samples import FrameSamples, Samples, Source, Stream
from perception_nodes.training.switch_samples import SwitchSamples

MIRRORED_VECTORS = np.array([-1, 1, 1, -1], np.float16)[:, None, None]  # A lane's offset in x and its sine turn round.
MIRRORED_KINDS = np.array([CLASSES.index(MIRRORED.get(kind, kind)) for kind in CLASSES], np.uint8)
WARM_UP_STEPS = 200
LEVEL_SHARE = 0.2  # After this share of the run, the rate falls evenly to nothing.
EDGE_LOGIT_SHIFT = -0.43  # This run strengthens all edges, and the detector's thresholds expect them as they were.


@dataclass(frozen=True)
class Recipe:
    shares: dict[str, int]  # Each is in per cent, and belongs to the label file of that name. The rest is rendered.
    minutes: float
    batch: int = 24
    radians: float = 0.0008  # A step turns each filter by at most about this angle.
    replays: int = 2  # A sample is shown this many times on average, since making one costs as much as a step does.
    pool: int = 2400  # Samples are drawn from this many of the latest.
    learned_share: float = 1.0  # The starting weights make up the rest.
    caution: float = 0.0  # The obstacle logit is raised by this, but not while it learns.
    feature_cost: float = 0.0  # This weighs the loss of telling the teacher's features.
    size: Size | None = None  # Samples have the size of the network's input, unless this is set.
    credits: tuple[str, ...] = ()  # These name the data that the starting weights may not have seen.


# The lanes' mix is the one that did best on validation frames.
RECIPES = {
    "lanes": Recipe(
        {"tusimple": 18, "roads": 17, "culane": 8, "trails": 6, "streets": 3, "no_way": 3}
        | {"robot_lines": 11, "robot_drivable": 2, "robot_astray": 3},
        minutes=70,
        learned_share=0.6,
        caution=train_lanes.CAUTION,
    ),
    "edges": Recipe(
        {}, minutes=95, batch=10, radians=0.0006, replays=1, learned_share=0.7, feature_cost=2.0, size=(416, 288)
    ),
    "rail": Recipe(
        {"nordland": 11, "winter": 3, "drives": 16, "far": 4, "tram": 6, "no_track": 5, "roads": 8, "switches": 17},
        minutes=80,
        batch=12,
        radians=0.0004,
        learned_share=0.7,
        caution=0.4,
    ),
    SWITCHES: Recipe(
        {"drives": 13, "winter": 5, "tram": 2},
        minutes=85,
        batch=64,
        radians=0.001,
        replays=4,
        pool=64_000,
        credits=(TRAM_CREDIT,),
    ),
}


class Replays(Stream):
    """Draws from the latest samples of another stream. Half of them are mirrored."""

    def __init__(self, fresh: Stream, recipe: Recipe) -> None:
        self.fresh, self.recipe, self.seed = fresh, recipe, 0

    def __iter__(self) -> Iterator[dict[str, Array]]:
        self.fresh.seed = self.seed
        rng, fresh = np.random.default_rng(self.seed), iter(self.fresh)
        pool = deque(islice(fresh, 4 * self.recipe.batch), self.recipe.pool)
        for turn in cycle(range(self.recipe.replays)):
            if not turn:
                pool.append(next(fresh))
            sample = pool[rng.integers(len(pool))]
            yield mirrored(sample) if rng.random() < 0.5 else sample


def mirrored(sample: dict[str, Array]) -> dict[str, Array]:
    if "kind" in sample:
        return {"image": np.flip(sample["image"], 1).copy(), "kind": np.asarray(MIRRORED_KINDS[sample["kind"]])}
    turned = {name: np.flip(values, 1 if name == "image" else -1).copy() for name, values in sample.items()}
    return turned | ({"vectors": turned["vectors"] * MIRRORED_VECTORS} if "vectors" in turned else {})


class MuonTrainer(Trainer):
    @cached_property
    def _muon(self) -> Muon:
        return Muon(self.network)

    def _descend(self) -> None:
        share = min(1, (self.step + 1) / WARM_UP_STEPS) * min(1, (1 - self.progress) / (1 - LEVEL_SHARE))
        self._muon.step(self.schedule.rate * share)


def move_towards(network: nn.Module, learned: nn.Module, share: float) -> None:
    """A mix of the weights from before and after a run often does better on other cameras than either."""
    for mixed, goal in zip(network.state_dict().values(), learned.state_dict().values(), strict=True):
        if mixed.is_floating_point():
            mixed.lerp_(goal, share)


def samples_of(task: str, data: Path, prepared: Path, size: Size) -> Samples[Any]:
    if task == "edges":
        return edge_samples.samples(data, prepared, size)
    shares, offline = RECIPES[task].shares, TASKS["rail" if task == SWITCHES else task].offline()
    sources: list[Source[Any]] = [Source([], 100 - sum(shares.values()))]
    sources += [Source(read_labels(prepared / f"{name}.jsonl", offline.label_type), shares[name]) for name in shares]
    common = sources, prepared / "scenery", 0, size
    return SwitchSamples(*common) if task == SWITCHES else FrameSamples(offline, *common)


def main(task: str, data: Path, prepared: Path, start: Path, out: Path, minutes: float | None) -> None:
    recipe, (network, card), (first, _) = RECIPES[task], load_model(task, start), load_model(task, start)
    if recipe.caution:
        SUBJECTS[task].raise_obstacle_score(network, -recipe.caution)
    samples = samples_of(task, data, prepared, recipe.size or card.preprocessing.size)
    pupil = Pupil(network, recipe.feature_cost) if recipe.feature_cost else network
    schedule = Schedule(minutes or recipe.minutes, None, recipe.batch, recipe.radians, 0, "cpu", fine_tuning=True)
    trainer = MuonTrainer(pupil, schedule, out.with_suffix(".checkpoint"), repr([str(start), recipe]))
    fresh = HardSamples(samples, trainer.average, is_hard_patch) if task == SWITCHES else samples
    trainer.run(Replays(fresh, recipe))
    average = trainer.average.network if isinstance(trainer.average, Pupil) else trainer.average
    if recipe.caution:
        SUBJECTS[task].raise_obstacle_score(average, recipe.caution)
    move_towards(first, average, recipe.learned_share)
    if task == "edges":
        first.state_dict()["head.bias"][:4] += EDGE_LOGIT_SHIFT
    export(first, card.crediting(recipe.credits), out, samples.pictures())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=RECIPES)
    for argument in ("data", "prepared", "start", "out"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--minutes", type=float)
    main(**vars(parser.parse_args()))
