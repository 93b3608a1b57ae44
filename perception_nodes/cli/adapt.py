"""Fit a model to your camera from recordings without labels. The same command resumes an interrupted run.

example:
  perception adapt rail monday_bag tuesday.mp4 --minutes 5 --out my_rail.onnx
"""

import math
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from perception_nodes.cli.options import add_task, add_topic, number
from perception_nodes.cli.teacher import add_dino
from perception_nodes.core.errors import PerceptionError
from perception_nodes.evaluation.selection import Survey

FRAMES_A_MINUTE = 30  # The teacher labels this many frames for each minute of training.
MIN_FRAMES, MAX_FRAMES = 60, 600
RATE = 3e-4  # This is a third of what `train` takes, so that less is forgotten.


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="bags, videos or folders of images, of one camera")
    add("--out", type=Path, required=True, metavar="FILE", help="the model file to write")
    add("--minutes", type=number(float, 0.01), default=5.0, help="how long to train (default 5)")
    add("--steps", type=number(int, 1), help="train for this many steps instead")
    add("--model", default="shipped", metavar="FILE", help="the model to start from (default: the shipped one)")
    add_dino(parser)
    add_topic(parser)


def run(options: Namespace) -> int:
    from perception_nodes.teacher.adaptation import Adaptation
    from perception_nodes.training.loop import Schedule
    from perception_nodes.training.run import model_path

    if options.out.is_dir():
        raise PerceptionError(f"{options.out}: is a folder; --out names the model file")
    inputs = list({path.resolve(): path for path in options.inputs}.values())
    if options.out.resolve() in {path.resolve() for path in inputs}:
        raise PerceptionError(f"{options.out}: is an input; choose another name")
    frames = math.ceil(min(max(FRAMES_A_MINUTE * options.minutes, MIN_FRAMES), MAX_FRAMES) / len(inputs))
    surveys = [Survey.of(path, options.topic, 3 * frames) for path in inputs]
    for survey in surveys:
        if survey.fault:
            print(f"perception: {survey.fault}; the part before that is used", file=sys.stderr)
    adaptation = Adaptation(options.task, model_path(options.task, options.model), surveys, frames, options.dino)
    outcome = adaptation.run(Schedule(options.minutes, options.steps, 8, RATE, 0, "cpu", fine_tuning=True), options.out)

    before, after = outcome.before, outcome.after
    print(f"{before.frames} held-out frames:".ljust(38) + "before   after")
    for title, first, second, whole in (
        ("false stops", before.false_stops, after.false_stops, f"{before.clear} frames with a clear way"),
        ("no safe area", before.empty, after.empty, f"{before.frames} frames"),
        ("overruns of pasted obstacles", before.pasted_overrun, after.pasted_overrun, f"{before.pasted} obstacles"),
        ("overruns of what the teacher sees", before.real_overrun, after.real_overrun, f"{before.frames} frames"),
    ):
        print(f"  {title:<36}{first:>6}{second:>8}   of {whole}")
    if objection := outcome.objection:
        print(f"perception: {objection}, so no model was written; try more --minutes or recordings", file=sys.stderr)
        return 1
    print(f"model: {options.out}")
    return 0
