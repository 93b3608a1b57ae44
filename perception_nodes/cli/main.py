"""Parses the command line, and turns bad input into one line on stderr."""

import argparse
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from perception_nodes.core.errors import BAD_INPUT, BUG, explained

COMMANDS = ("detect", "extract", "evaluate", "bag", "train", "adapt", "teacher", "bench", "render", "play", "demo")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {message}\n")


def _parser(first_word: str) -> Parser:
    parser = Parser(prog="perception", description="Lanes, UAV obstacle edges and railway track from one camera.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    # Importing every command would slow each of them down.
    for name in [first_word] if first_word in COMMANDS else COMMANDS:
        # A command's docstring is its summary, then its example.
        module = import_module(f"perception_nodes.cli.{name}")
        summary, _, example = str(module.__doc__).partition("\n\n")
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=example,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    # `--threads` must mean what it says, and codecs must not add their own lines to our message.
    for name, value in (
        ("OPENBLAS_NUM_THREADS", "1"),
        ("OPENCV_FOR_THREADS_NUM", "1"),
        ("OPENCV_LOG_LEVEL", "SILENT"),
        ("OPENCV_FFMPEG_LOGLEVEL", "-8"),
    ):
        os.environ.setdefault(name, value)
    # Like Ctrl-C, so that a replay stops its node and training saves its checkpoint.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments = sys.argv[1:] if arguments is None else arguments
        options = _parser("".join(arguments[:1])).parse_args(arguments)
        return int(options.run(options) or 0)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception as error:
        if (message := explained(error)) is None:
            traceback.print_exc()
            return BUG
        print(f"perception: {message}", file=sys.stderr)
        return BAD_INPUT
