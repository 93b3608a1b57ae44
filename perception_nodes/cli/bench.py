"""Time the detectors on one thread, beside ResNet18 as a yardstick.

example:
  perception bench --node
"""

from argparse import ArgumentParser, Namespace

import numpy as np

from perception_nodes.cli.options import number
from perception_nodes.tasks import TASKS

SIZES = (640, 480), (1280, 720), (1920, 1080), (3840, 2160)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rounds", type=number(int, 1), default=10, help="passes over the 11 pictures (default 10)")
    parser.add_argument("--node", action="store_true", help="also time the round trip through each node; needs ROS")


def run(options: Namespace) -> None:
    from perception_nodes.evaluation import benchmark

    unit = benchmark.yardstick()
    print(f"yardstick (ResNet18 at 512x256, one thread): {unit:.1f} ms")
    print(f"{'task':<6} {'size':<10} {'stage':<11} {'median ms':>9} {'p99 ms':>8} {'yardsticks':>10}")
    for task in TASKS:
        for size in SIZES:
            images = benchmark.pictures(task, size) * options.rounds
            timings = benchmark.time_library(task, images)
            if options.node:
                from perception_nodes.ros.replay import round_trips

                timings["round trip"] = round_trips(task, images)
            for stage, values in timings.items():
                median, worst = np.percentile(values, [50, 99])
                name = "{}x{}".format(*size)
                print(f"{task:<6} {name:<10} {stage:<11} {median:9.1f} {worst:8.1f} {median / unit:10.3f}", flush=True)
