"""Time the detectors on one thread through each interface, beside ResNet18 as a yardstick.

example:
  perception bench --library --node --task lanes --size 1280x720
"""

import io
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

import numpy as np

from perception_nodes import tasks
from perception_nodes.benchmark import library
from perception_nodes.cli import detect
from perception_nodes.cli.options import number
from perception_nodes.core.arrays import Image, Size
from perception_nodes.core.errors import missing_package
from perception_nodes.core.images import write_image
from perception_nodes.core.settings import BACKENDS
from perception_nodes.rail.switch_reader import SWITCHES

SIZES = (640, 480), (1280, 720), (1920, 1080), (3840, 2160)
USUAL = 1280, 720
# A row has a task, a size, a stage, and its milliseconds for each frame.
Rows = Iterator[tuple[str, Size, str, Sequence[float]]]


def _name(size: Size) -> str:
    return "{}x{}".format(*size)


def _each(options: Namespace) -> Iterator[tuple[str, Size, list[Image]]]:
    for task, size in product(options.task, SIZES):
        if _name(size) in options.size:
            yield task, size, library.pictures(task, size)


def _few(options: Namespace) -> int:
    """The rounds for what is slow."""
    return int(max(1, options.rounds // 4))


def _library(options: Namespace) -> Rows:
    """each stage of the result, and each further output"""
    for task, size, images in _each(options):
        timings = library.time_library(task, options.backend, images, options.rounds)
        yield from ((task, size, *row) for row in timings.items())


def _hard(options: Namespace) -> Rows:
    """the geometry's worst inputs, at 720p"""
    for task in options.task:
        timings = library.time_hard_inputs(task, options.backend, USUAL, options.rounds)
        yield from ((task, USUAL, *row) for row in timings.items())


def _cli(options: Namespace) -> Rows:
    """`detect` on a folder of JPEG files, from one frame to the next"""
    parser = ArgumentParser()
    detect.add_arguments(parser)
    moments: list[float] = []
    for task, size, images in _each(options):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as out:
            for index, image in enumerate(images * _few(options)):
                write_image(Path(folder, f"{index}.jpg"), image)
            for stage, flags in ("detect --no-images", ["--no-images"]), ("detect", []):
                moments.clear()
                given = parser.parse_args([task, folder, "--backend", options.backend, "--out", out, *flags])
                with redirect_stdout(io.StringIO()):
                    detect.run(given, lambda: moments.append(time.perf_counter()))
                yield task, size, stage, (1000 * np.diff(moments)).tolist()


def _node(options: Namespace) -> Rows:
    """the round trip with `result` and `mask` subscribed, and what it adds to the detector"""
    from perception_nodes.ros.harness import timing

    for task, size, images in _each(options):
        timings = timing.time_node(task, options.backend, images, options.rounds)
        yield from ((task, size, *row) for row in timings.items())


def _replay(options: Namespace) -> Rows:
    """a bag through the node, from one frame to the next"""
    from perception_nodes.ros.harness import timing

    for task, size, images in _each(options):
        yield task, size, "bag replay", timing.time_replay(task, options.backend, images, _few(options))


def _start(options: Namespace) -> Rows:
    """from starting a node to its first result, and its peak memory at 720p"""
    from perception_nodes.ros.harness import timing

    for task in options.task:
        runs = [timing.time_start(task, options.backend, library.pictures(task, USUAL)) for _ in range(_few(options))]
        peak, shared = max(run[1:] for run in runs)
        yield task, USUAL, f"start; {peak:.0f} MB, {shared:.0f} shared", [run[0] for run in runs]


def _together(options: Namespace) -> Rows:
    """all nodes on one 720p camera at 30 and 60 Hz: each one's rate, and the age of its results"""
    from perception_nodes.ros.harness import timing

    scenes = [library.pictures(task, USUAL) for task in options.task]
    images = [image for group in zip(*scenes, strict=True) for image in group]
    for rate in 30, 60:
        for task, ages in timing.time_together(options.task, options.backend, images, rate, options.rounds).items():
            yield task, USUAL, f"together; {len(ages) / options.rounds:.1f} of {rate} Hz", ages or [np.nan]


def _paper(options: Namespace) -> Rows:
    """the network of each `paper` preset in eager torch"""
    from perception_nodes.benchmark.baselines import time_paper

    for task in [*options.task, *[SWITCHES] * ("rail" in options.task)]:
        size, times = time_paper(task, 2 * _few(options))
        yield task, size, "paper, torch", times


PARTS = {part.__name__[1:]: part for part in (_library, _hard, _cli, _node, _replay, _start, _together, _paper)}


def add_arguments(parser: ArgumentParser) -> None:
    sizes = [_name(size) for size in SIZES]
    parser.add_argument("--task", nargs="+", choices=tasks.TASKS, default=list(tasks.TASKS), help="default: all")
    parser.add_argument("--size", nargs="+", choices=sizes, default=sizes, help="default: all")
    parser.add_argument("--rounds", type=number(int, 1), default=10, help="passes over the 10 pictures (default 10)")
    parser.add_argument("--backend", choices=BACKENDS, default=BACKENDS[0], metavar="NAME", help="as for `detect`")
    group = parser.add_argument_group("parts; by default, all whose packages are installed")
    for name, part in PARTS.items():
        group.add_argument(f"--{name}", action="store_true", help=part.__doc__)


def run(options: Namespace) -> None:
    from perception_nodes.benchmark.baselines import yardstick

    unit, asked = yardstick(), [name for name in PARTS if getattr(options, name)]
    print(f"yardstick (ResNet18 at 512x256, one thread): {unit:.1f} ms")
    print(f"{'task':<8} {'size':<10} {'stage':<26} {'median ms':>9} {'p99 ms':>8} {'yardsticks':>10}")
    for name in asked or PARTS:
        try:
            for task, size, stage, values in PARTS[name](options):
                median, worst = np.percentile(values, [50, 99])
                print(
                    f"{task:<8} {_name(size):<10} {stage:<26} {median:9.1f} {worst:8.1f} {median / unit:10.3f}",
                    flush=True,
                )
        except ImportError as error:
            if asked:
                raise
            print(f"--{name} is left out: {missing_package(error)}")
