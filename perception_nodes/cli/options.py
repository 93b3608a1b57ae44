"""Options that several commands have."""

import math
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.labels import LabelledFrame, read_labels
from perception_nodes.data.labelme import UNUSED
from perception_nodes.data.labels import Label
from perception_nodes.io.jobs import Workers
from perception_nodes.tasks import TASKS


def add_task(parser: ArgumentParser) -> None:
    parser.add_argument("task", choices=TASKS, metavar="TASK", help=", ".join(TASKS))


def add_labels(parser: ArgumentParser) -> None:
    text = "label files, folders of LabelMe files, or data sets"
    parser.add_argument("labels", type=Path, nargs="+", metavar="LABELS", help=text)
    add_renaming(parser)


def add_renaming(parser: ArgumentParser) -> None:
    text = f"read a LabelMe label, in which * is any text, as one of ours or as '{UNUSED}'; may be repeated"
    parser.add_argument("--rename", type=_renaming, action="append", default=[], metavar="YOURS=OURS", help=text)


def _renaming(text: str) -> tuple[str, str]:
    theirs, _, ours = text.rpartition("=")
    if not theirs or not ours:
        raise ArgumentTypeError(f"{text!r} is not YOURS=OURS")
    return theirs, ours


def add_topic(parser: ArgumentParser) -> None:
    parser.add_argument("--topic", help="the camera topic, where a bag has several")


def add_workers(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--jobs", type=number(int, 1), default=1, metavar="N", help="work on this many recordings at once (default 1)")
    add(
        "--scheduler", metavar="ADDRESS", help="spread the recordings over this Dask cluster, which sees the same files"
    )


def workers_of(options: Namespace) -> Workers:
    return Workers(options.jobs, options.scheduler)


def number(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        value = kind(text)
        if not low <= value <= high:
            raise ArgumentTypeError(f"{text} is not from {low} to {high}")
        return value

    parse.__name__ = kind.__name__  # argparse quotes this name in its errors.
    return parse


def _definitions(task: str) -> dict[str, Field[Any]]:
    return {definition.name: definition for definition in fields(TASKS[task].detector.settings_type)}


def add_settings(parser: ArgumentParser) -> None:
    """An option for each setting of any detector."""
    group, by_task = parser.add_argument_group("detector settings"), {task: _definitions(task) for task in TASKS}
    for name, definition in {name: d for found in by_task.values() for name, d in found.items()}.items():
        tasks = [task for task in TASKS if name in by_task[task]]
        scope = "" if len(tasks) == len(TASKS) else f"{', '.join(tasks)}: "
        text = scope + definition.metadata["help"] + (f" Default {definition.default}." if definition.default else "")
        kind = type(definition.default)
        how: dict[str, Any] = {"action": BooleanOptionalAction}
        if kind is not bool:
            how = {"type": kind, "choices": definition.metadata["choices"] or None, "metavar": ""}
        group.add_argument("--" + name.replace("_", "-"), dest=f"setting_{name}", help=text, **how)


def settings_of(options: Namespace) -> dict[str, Any]:
    """The settings that were given."""
    given = {
        k.removeprefix("setting_"): v for k, v in vars(options).items() if k.startswith("setting_") and v is not None
    }
    for name in given.keys() - _definitions(options.task).keys():
        raise PerceptionError(f"--{name.replace('_', '-')} is not a setting of {options.task}")
    return given


def portable_settings(task: str, settings: dict[str, Any]) -> tuple[dict[str, Any], list[Path]]:
    """Settings that mean the same in any working folder, and the files that they name, such as the model."""
    free = {name: value for name, value in settings.items() if not _definitions(task)[name].metadata["choices"]}
    files = {name: Path(v).absolute() for name, v in free.items() if isinstance(v, str) and Path(v).is_file()}
    return settings | {name: str(path) for name, path in files.items()}, list(files.values())


def labelled_frames(task: str, path: Path, names: Iterable[tuple[str, str]] = ()) -> list[LabelledFrame[Label]]:
    return read_labels(path, TASKS[task].offline().label_type, tuple(names))
