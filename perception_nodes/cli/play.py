"""Publish a bag, a video or a folder of images on the topic `image`, with its calibration.

example:
  perception play drive.mp4 --loop --ros-args -r image:=/camera/image_raw
"""

from argparse import REMAINDER, ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from perception_nodes.cli.camera_options import add_lens, lens_of
from perception_nodes.cli.options import add_topic, number


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="a bag, a video, an image or a folder of images")
    add_topic(parser)
    parser.add_argument("--speed", type=number(float, 0.001), default=1.0, help="2 is twice as fast (default 1)")
    parser.add_argument("--loop", action="store_true", help="start again at the end")
    add_lens(parser)
    parser.add_argument("--ros-args", nargs=REMAINDER, default=[], help="remappings and parameters, last")


def run(options: Namespace) -> None:
    from perception_nodes.ros.harness.player import play

    with suppress(KeyboardInterrupt):  # This is the usual way to end a loop.
        play(
            options.input,
            options.topic,
            lens_of(options),
            options.speed,
            options.loop,
            ["--ros-args", *options.ros_args],
        )
