"""Pack labelled frames into a ROS 2 bag that `evaluate --bag` can match to the labels.

example:
  perception bag lanes test.jsonl --out test_bag
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tqdm import tqdm

from perception_nodes.cli.options import add_task, labelled_frames


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a label file")
    parser.add_argument("--out", type=Path, required=True, metavar="BAG", help="a folder that does not exist yet")


def run(options: Namespace) -> None:
    from perception_nodes.evaluation.bags import CAMERA_TOPIC, pack

    frames = labelled_frames(options.task, options.labels)
    pack(tqdm(frames, unit="frame", delay=1, disable=None), options.out)
    print(f"{len(frames)} frames on {CAMERA_TOPIC}: {options.out}")
