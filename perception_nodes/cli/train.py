"""Fine-tune the shipped weights, or train anew. The same command resumes an interrupted run.

example:
  perception train lanes my_frames --minutes 10 --out my_lanes.onnx
  perception train lanes --start random --preset paper --network cross_convolutions=1 --out paper.onnx
"""

import json
import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from perception_nodes.cli.options import add_renaming, labelled_frames, number
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.data.labels import Label
from perception_nodes.evaluation import outputs, scoring
from perception_nodes.evaluation.report import span_text
from perception_nodes.evaluation.scoring import Evaluation
from perception_nodes.io.progress import progress
from perception_nodes.rail.switch_reader import SWITCHES
from perception_nodes.tasks import NETWORKS, TASKS


def _argument(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name, value if re.fullmatch(r"(?!true$|false$)[a-z][\w-]*", value) else json.loads(value)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE") from None


def add_arguments(parser: ArgumentParser) -> None:
    add, kinds = parser.add_argument, list(NETWORKS)
    add("task", choices=kinds, metavar="TASK", help=f"{', '.join(TASKS)}, or {SWITCHES} for rail's switch classifier")
    add("data", type=Path, nargs="*", metavar="DATA", help="labelled frames; with none, only rendered scenes are used")
    add("--out", type=Path, required=True, metavar="FILE", help="the model file to write")
    add("--val", type=Path, nargs="*", metavar="LABELS", help="frames to score (default: a fifth of DATA; empty: none)")
    add("--start", default="shipped", help="shipped (the default), imagenet, random, or a model file")
    add("--preset", choices=("fast", "paper"), default="fast", help="the size of a new network (default fast)")
    text = "change an argument of the preset; may be repeated"
    add("--network", type=_argument, action="append", default=[], metavar="NAME=VALUE", help=text)
    add("--minutes", type=number(float, 0.01), default=10.0, help="how long to train (default 10)")
    add("--steps", type=number(int, 1), help="train for this many steps instead")
    add("--batch", type=number(int, 2), default=8, help="samples in a step, for each process (default 8)")
    add("--rate", type=number(float, 1e-7, 1), help="peak learning rate (default 1e-3 to fine-tune, else 3e-3)")
    add("--rendered", type=number(float, 0, 1), default=0.3, help="share of samples that are rendered (default 0.3)")
    add("--shares", type=number(float, 1e-6), nargs="+", help="how often to draw from each file (default: by size)")
    add("--photos", type=Path, metavar="DIR", help="photographs for the renderer's textures and backgrounds")
    add("--credit", action="append", default=[], help="names a data set in the model's card; may be repeated")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--workers", type=number(int, 0), help="processes that make samples (default: none on the CPU)")
    add("--seed", type=number(int, 0), default=0)
    add_renaming(parser)


def _check(frames: list[LabelledFrame[Label]]) -> None:
    """Load each validation frame once, so that a bad label stops the run now and not at its end."""
    for frame in progress(frames, len(frames), "checking"):
        frame.load()


def _scores(task: str, setting: dict[str, Path], frames: list[LabelledFrame[Label]]) -> Evaluation:

    answers = outputs.in_process(TASKS[task].detector(**setting), frames)
    return scoring.evaluate(task, progress(answers, len(frames), "scoring"))


def _print_scores(before: Evaluation | None, after: Evaluation) -> None:

    print(f"{len(after.frames)} validation frames:".ljust(24) + ("before   after   change" if before else ""))
    changes = after.differences(before) if before else {}
    for name, value in after.scores.items():
        if before and name in changes:
            change, span = changes[name]
            print(f"  {name:<22}{before.scores[name]:.4f}  {value:.4f}  {change:+.4f} ({span_text(span, '+')})")
        else:
            print(f"  {name:<22}{'-':<8}{value:.4f}" if before else f"  {name:<22}{value:.4f}")


def run(options: Namespace) -> None:
    from perception_nodes.training import distributed
    from perception_nodes.training.loop import Schedule
    from perception_nodes.training.run import UNTRAINED, Data, model_path, starting_point, train
    from perception_nodes.training.splitting import split

    task, setting = ("rail", "switch_model") if options.task == SWITCHES else (options.task, "model")
    network, card = starting_point(options.task, options.start, options.preset, dict(options.network), options.seed)
    sets = [labelled_frames(task, path, options.rename) for path in options.data]
    if options.val is None:
        parts = [split(frames) for frames in sets]
        sets, held = [kept for kept, _ in parts], [frame for _, spared in parts for frame in spared]
    else:
        held = [frame for path in options.val for frame in labelled_frames(task, path, options.rename)]
        if both := {frame.path.resolve() for frame in held} & {f.path.resolve() for frames in sets for f in frames}:
            raise PerceptionError(f"{min(both)}: is in both DATA and --val, which would flatter the scores")
    _check(held)
    leads, tuning = distributed.rank() == 0, options.start not in UNTRAINED
    # Now, since the new file may replace the one that training starts from.
    before = (
        _scores(task, {setting: model_path(options.task, options.start)}, held) if held and tuning and leads else None
    )

    spare_cores = max(1, (os.cpu_count() or 1) - 1) if options.device == "cuda" else 0
    workers = spare_cores if options.workers is None else options.workers
    rate = options.rate or (1e-3 if tuning else 3e-3)
    schedule = Schedule(options.minutes, options.steps, options.batch, rate, workers, options.device, tuning)
    data = Data(sets, options.rendered, options.shares, options.photos, options.credit)
    train(network, card, data, schedule, options.out, options.seed)
    if leads:
        print(f"model: {options.out}")
        if held:
            _print_scores(before, _scores(task, {setting: options.out}, held))
