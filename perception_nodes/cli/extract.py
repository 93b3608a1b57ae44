"""Save varied frames of a recording, each with our prediction as a LabelMe file to correct.

example:
  perception extract lanes drive_bag --frames 50 --out my_frames
"""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from perception_nodes.cli.options import add_settings, add_task, add_topic, number, settings_of
from perception_nodes.cli.teacher import add_dino
from perception_nodes.core.arrays import Image, size_of
from perception_nodes.core.errors import BadFrameError, PerceptionError
from perception_nodes.core.files import locate
from perception_nodes.core.images import read_image, write_image
from perception_nodes.core.result import Result
from perception_nodes.data import labelme
from perception_nodes.data.entries import Record
from perception_nodes.evaluation.selection import Survey, checksum, in_turn, interest
from perception_nodes.tasks import TASKS
from perception_nodes.teacher import DINO

MIN_CANDIDATES = 100  # This many varied frames are looked at, or twice as many as are wanted.
Drawing = Callable[[Image], tuple[Result, list[labelme.Shape]]]


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="a bag, a video or a folder of images")
    add("--out", type=Path, required=True, metavar="DIR", help="files that are there already are never replaced")
    add("--frames", type=number(int, 1), default=50, help="how many (default 50)")
    add("--no-teacher", action="store_true", help="draw without the teacher, even where it is installed")
    add_dino(parser)
    add_topic(parser)
    add_settings(parser)


def run(options: Namespace) -> None:
    task = TASKS[options.task]
    offline, detector = task.offline(), task.detector(**settings_of(options))
    if options.out.resolve() == options.input.resolve():
        raise PerceptionError(f"{options.out}: is the input; choose another folder")
    survey = Survey.of(options.input, options.topic, max(MIN_CANDIDATES, 2 * options.frames))
    options.out.mkdir(parents=True, exist_ok=True)
    teacher, recording = _teacher(options), ""
    interests, drawings = dict.fromkeys(survey.candidates, 0.0), {}
    for index, image in survey.pictures(survey.candidates, "drawing"):
        # Recordings share names, stamps and black opening frames, but hardly their first usable picture.
        recording = recording or f"{options.input.resolve().stem}_{checksum(image)}"
        result = detector(image)
        taught, drawings[index] = teacher(image) if teacher else (None, offline.shapes_of(result))
        interests[index] = interest(result, taught)

    chosen = set(in_turn(interests)[: options.frames])
    earlier, new = {survey.candidates[index]: 0 for index in chosen}, 0
    for index, frame in survey.frames(max(chosen), "saving"):
        if index in chosen:
            facts: Record = {} if frame.stamp is None else {"group": recording, "stamp": frame.stamp}
            facts |= {"repeat": earlier[frame.stamp]} if facts else {}
            facts |= {"topic": survey.topic} if survey.topic else {}
            image = frame.decode()
            path = _save_picture(image, options.out / f"{recording}_{frame.name}.png")
            # A label that exists may hold somebody's work, whatever it looks like.
            if not locate(path.parent, f"{path.stem}.json").exists():
                labelme.write(path, size_of(image), drawings[index], offline.label_type.vocabulary, facts)
                new += 1
        if frame.stamp in earlier:
            earlier[frame.stamp] += 1
    kept = f", {len(chosen) - new} were there already" if new < len(chosen) else ""
    fewer = " (the input has no more that differ)" if len(chosen) < options.frames else ""
    print(f"{new} new frame{'s' * (new != 1)}{kept}{fewer}: {options.out}")
    print(f"Open that folder in LabelMe. Correct each frame, or tick '{labelme.CHECKED}' where it is right.")
    if survey.fault:
        raise survey.fault


def _teacher(options: Namespace) -> Drawing | None:
    """The teacher is a help here and no need, unless the user has named a folder for it."""
    named = options.dino != DINO
    if options.no_teacher or not (named or (find_spec("transformers") and find_spec("torch"))):
        return None
    from perception_nodes.teacher.large_model import TaughtDetector

    try:
        return TaughtDetector(options.task, settings_of(options), options.dino).draw
    except PerceptionError as error:
        if named:
            raise
        logging.getLogger(__name__).warning("drawing without the teacher: %s", error)
        return None


def _save_picture(image: Image, path: Path) -> Path:
    """Two recordings may open on the same title. Where another picture has this name, ours gets a longer one."""
    if (there := locate(path.parent, path.name)).exists():
        try:
            if np.array_equal(read_image(there), image):
                return path
        except BadFrameError:
            pass
        return _save_picture(image, path.with_stem(f"{path.stem}_{checksum(image)}"))
    write_image(path, image)
    return path
