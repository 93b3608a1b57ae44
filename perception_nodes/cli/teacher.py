"""Build a task's large model: one file that works as `--model` and in a node, slowly or on a GPU.

example:
  perception teacher rail --out rail_teacher.onnx
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from perception_nodes.cli.options import add_task
from perception_nodes.core.errors import PerceptionError
from perception_nodes.teacher import DINO


def add_dino(parser: ArgumentParser) -> None:
    text = f"a folder that holds a copy of {DINO} (default: download it from huggingface.co, once)"
    parser.add_argument("--dino", default=DINO, metavar="FOLDER", help=text)


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="FILE", help="the model file to write")
    add("--model", default="shipped", metavar="FILE", help="the small model to build around (default: the shipped one)")
    add_dino(parser)


def run(options: Namespace) -> None:
    from perception_nodes.teacher.large_model import build
    from perception_nodes.training.run import load_model, model_path

    if options.out.is_dir():
        raise PerceptionError(f"{options.out}: is a folder; --out names the model file")
    small = model_path(options.task, options.model)
    if options.out.resolve() == small.resolve():
        raise PerceptionError(f"{options.out}: is the small model, which would be lost; choose another name")
    build(*load_model(options.task, small), options.dino, options.out)
    print(f"model: {options.out}")
