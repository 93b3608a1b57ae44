"""Fine-tune the shipped weights, or train anew. The same command resumes an interrupted run.

example:
  perception train lanes my_frames.jsonl --val held_back.jsonl --minutes 10 --out my_lanes.onnx
"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from perception_nodes.cli.options import add_task, number


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    add = parser.add_argument
    add("data", type=Path, nargs="*", metavar="DATA", help="label files; with none, only rendered scenes are used")
    add("--out", type=Path, required=True, metavar="FILE", help="the model file to write")
    add("--val", type=Path, nargs="+", default=[], metavar="LABELS", help="frames to validate on, and not to train on")
    add("--start", default="shipped", help="shipped (the default), imagenet, random, or a model file")
    add("--minutes", type=number(float, 0.01), default=10.0, help="how long to train (default 10)")
    add("--steps", type=number(int, 1), help="train for this many steps instead")
    add("--batch", type=number(int, 2), default=8, help="samples in a step (default 8)")
    add("--rate", type=number(float, 1e-7, 1), help="peak learning rate (default 5e-4 to fine-tune, else 3e-3)")
    add("--rendered", type=number(float, 0, 1), default=0.3, help="share of samples that are rendered (default 0.3)")
    add("--shares", type=number(float, 1e-6), nargs="+", help="how often to draw from each file (default: by size)")
    add("--photos", type=Path, metavar="DIR", help="photographs for the renderer's textures and backgrounds")
    add("--credit", action="append", default=[], help="names a data set in the model's card; may be repeated")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--workers", type=number(int, 0), help="processes that make samples (default: none on the CPU)")
    add("--seed", type=number(int, 0), default=0)


def run(options: Namespace) -> None:
    from perception_nodes.training.loop import Schedule
    from perception_nodes.training.run import UNTRAINED, Data, train

    rate = options.rate or (3e-3 if options.start in UNTRAINED else 5e-4)
    spare_cores = max(1, (os.cpu_count() or 1) - 1) if options.device == "cuda" else 0
    workers = spare_cores if options.workers is None else options.workers
    schedule = Schedule(options.minutes, options.steps, options.batch, rate, workers, options.device)
    data = Data(options.data, options.shares, options.rendered, options.photos, options.val, options.credit)
    train(options.task, data, options.start, schedule, options.out, options.seed)
    print(f"model: {options.out}")
