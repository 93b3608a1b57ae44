"""Pack labelled frames into a ROS 2 bag that `evaluate --bag` can match to the labels.

example:
  perception bag lanes test.jsonl --out test_bag
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from perception_nodes.cli.options import add_labels, add_task, labelled_frames
from perception_nodes.io.packing import CAMERA_TOPIC, pack
from perception_nodes.io.progress import progress


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    add_labels(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="BAG", help="a folder that does not exist yet")


def run(options: Namespace) -> None:

    frames = [frame for path in options.labels for frame in labelled_frames(options.task, path, options.rename)]
    pack(progress(frames, len(frames), "packing"), options.out)
    print(f"{len(frames)} frames on {CAMERA_TOPIC}: {options.out}")
