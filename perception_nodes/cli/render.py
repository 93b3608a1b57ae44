"""Render scenes with exact labels.

example:
  perception render rail --scenes 5 --frames 30 --out scenes/rail.jsonl
"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from perception_nodes.cli.options import add_task, number
from perception_nodes.core.arrays import Size
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import draft_folder
from perception_nodes.core.labels import write_labels
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.tasks import TASKS

FRAME_NANOSECONDS = 50_000_000
SCENE_GAP_NANOSECONDS = 2 * 10**9  # This is long enough to end a sequence.


def _size(text: str) -> Size:
    match = re.fullmatch(r"(\d+)x(\d+)", text)
    if not match or not all(128 <= int(side) <= 4096 for side in match.groups()):
        raise ArgumentTypeError(f"{text!r} is not WIDTHxHEIGHT with both from 128 to 4096")
    return int(match[1]), int(match[2])


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="LABELS", help="a new label file; images go in a folder beside it")
    add("--scenes", type=number(int, 1), default=20, help="how many different scenes (default 20)")
    add("--frames", type=number(int, 1), default=1, help="frames of each scene, moving, at 20 Hz (default 1)")
    add("--size", type=_size, default=(640, 360), metavar="WIDTHxHEIGHT", help="default 640x360")
    add("--seed", type=number(int, 0), default=0, help="the first scene's number (default 0)")
    add("--photos", type=Path, metavar="DIR", help="photographs for textures and backgrounds")


def render(task: str, out: Path, seeds: Iterable[int], frames: int, size: Size, photos: Path | None = None) -> None:
    for taken in (out, out.with_suffix("")):
        if taken.exists():
            raise PerceptionError(f"{taken}: exists already")
    if not out.suffix:
        raise PerceptionError(f"{out}: name the label file, such as {out}.jsonl")
    assets, draw = Assets(photos), TASKS[task].offline().render
    moments = [(seed, index * FRAME_NANOSECONDS) for seed in seeds for index in range(frames)]
    scenes = (draw(seed, size, assets, time / 1e9) for seed, time in tqdm(moments, unit="frame", delay=1, disable=None))
    stamps = [
        (n // frames + 1) * (frames * FRAME_NANOSECONDS + SCENE_GAP_NANOSECONDS) + time
        for n, (_, time) in enumerate(moments)
    ]
    with draft_folder(out) as draft:  # Half a set would block the next attempt.
        write_labels(draft / out.name, scenes, stamps=stamps if frames > 1 else None)
        (draft / out.stem).rename(out.with_suffix(""))
        (draft / out.name).rename(out)


def run(options: Namespace) -> None:
    seeds = range(options.seed, options.seed + options.scenes)
    render(options.task, options.out, seeds, options.frames, options.size, options.photos)
    print(f"{options.scenes * options.frames} frames: {options.out}")
