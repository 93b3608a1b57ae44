"""Train the fast networks briefly with and without the papers' modules, and score them on validation frames.

    python recipes/ablate.py lanes DATA OUT
    python recipes/ablate.py edges DATA OUT

Models that are already in OUT are not trained again.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from perception_nodes.cli.options import labelled_frames
from perception_nodes.core.arrays import Image
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.evaluation.outputs import in_process
from perception_nodes.evaluation.report import span_text
from perception_nodes.evaluation.scoring import Evaluation, evaluate
from perception_nodes.tasks import TASKS
from perception_nodes.training.loop import Schedule
from perception_nodes.training.run import Data, starting_point, train

NOISE = 25  # grey levels, the standard deviation in each colour
SMALL = 320, 224  # The edge networks of an ablation see pictures of about this size.
FIXED = {"otsu_weight": 0.0, "peak_weight": 0.0}  # leaves only `min_strength`


def trained(task: str, sets: list[list[LabelledFrame[Any]]], schedule: Schedule, out: Path, **changes: Any) -> Path:
    path = out / f"{task}_{'_'.join(f'{name}_{value}' for name, value in changes.items())}.onnx"
    if not path.exists():
        train(*starting_point(task, "imagenet", changes=changes), Data(sets, 0.0), schedule, path)
    return path


def scored(task: str, frames: list[LabelledFrame[Any]], settings: dict[str, Any], noise: float) -> Evaluation:
    rng, detector = np.random.default_rng(0), TASKS[task].detector(**settings)

    def detect(image: Image, _: float) -> Any:
        return detector(np.clip(image + rng.normal(0, noise, image.shape), 0, 255).astype(np.uint8))

    return evaluate(task, in_process(detect, frames))


def compare(
    task: str,
    frames: list[LabelledFrame[Any]],
    figures: list[str],
    variants: dict[str, dict[str, Any]],
    noise: float = 0,
) -> None:
    """Print each variant's figures, with the 95 % interval of their difference from the first's."""
    first: Evaluation | None = None
    for name, settings in variants.items():
        found = scored(task, frames, settings, noise)
        first = first or found
        spans = {figure: span_text(span, "+") for figure, (_, span) in found.differences(first).items()}
        print(f"  {name:<22}", *(f"{f} {found.scores[f]:.3f} ({spans[f]})" for f in figures), flush=True)


def lanes(data: Path, out: Path) -> None:
    sets = [labelled_frames("lanes", data / "lanes/tusimple/train.jsonl")]
    schedule = Schedule(0, 800, 8, 3e-3, 0, "cpu")
    models = {f"{n} cross convolutions": trained("lanes", sets, schedule, out, cross_convolutions=n) for n in (0, 1, 2)}
    frames = labelled_frames("lanes", data / "lanes/tusimple/val.jsonl")
    compare("lanes", frames, ["accuracy", "fp", "fn"], {name: {"model": path} for name, path in models.items()})


def edges(data: Path, out: Path) -> None:
    """Every variant has the same parameters, and all of them learn."""
    sets, schedule = [labelled_frames("edges", data / "edges/bsds500/train.jsonl")], Schedule(0, 300, 4, 3e-3, 0, "cpu")
    variants = {"both": (True, True), "no guidance": (False, True), "no difference": (True, False)}
    models = {
        name: {
            "model": trained(
                "edges", sets, schedule, out, scene=None, size=SMALL, guided=guided, differences=differences
            )
        }
        for name, (guided, differences) in variants.items()
    }
    frames = labelled_frames("edges", data / "edges/bsds500/val.jsonl")
    compare("edges", frames, ["ods"], models)
    fixed = {f"fixed at {level}": FIXED | {"min_strength": level} for level in (0.25, 0.4)}
    for noise in (0, NOISE):
        print(f"noise {noise}")
        compare("edges", frames, ["mask_f"], {"adaptive": {}} | fixed, noise)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("lanes", "edges"))
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    {"lanes": lanes, "edges": edges}[arguments.task](arguments.data, arguments.out)
