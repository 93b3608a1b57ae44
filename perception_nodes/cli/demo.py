"""Render a bag for each task, replay it through the real node, and score the results.

example:
  perception demo --out out/demo
"""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from perception_nodes.cli.evaluate import Playing, score
from perception_nodes.cli.options import labelled_frames
from perception_nodes.cli.render import render
from perception_nodes.io.packing import pack
from perception_nodes.tasks import TASKS

SCENES, FRAMES, SIZE = 8, 4, (640, 360)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the three reports")


def run(options: Namespace) -> None:

    print(f"Rendered frames: {SCENES} scenes of {FRAMES} for each task. Intervals are 95 %.")
    with tempfile.TemporaryDirectory() as scratch:
        for task in TASKS:
            labels, bag = Path(scratch, f"{task}.jsonl"), Path(scratch, f"{task}_bag")
            render(task, labels, range(SCENES), FRAMES, SIZE)
            pack(labelled_frames(task, labels), bag)
            score(task, [labels], options.out / task, {}, Playing([bag]))
