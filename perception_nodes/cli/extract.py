"""Save varied frames of a recording, each with our prediction as a LabelMe file to correct.

example:
  perception extract lanes drive_bag --frames 50 --out my_frames
"""

import zlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from perception_nodes.cli.options import add_settings, add_task, add_topic, number, settings_of
from perception_nodes.core.arrays import Image, size_of
from perception_nodes.core.errors import BadFrameError, PerceptionError
from perception_nodes.core.files import locate
from perception_nodes.core.images import write_image
from perception_nodes.data import labelme
from perception_nodes.evaluation.inputs import Frame, open_input
from perception_nodes.evaluation.selection import varied
from perception_nodes.io.bags import PartialError
from perception_nodes.io.progress import progress
from perception_nodes.tasks import TASKS, AnyDetector, AnyTask


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="a bag, a video or a folder of images")
    add("--out", type=Path, required=True, metavar="DIR", help="files that are there already are never replaced")
    add("--frames", type=number(int, 1), default=50, help="how many (default 50)")
    add_topic(parser)
    add_settings(parser)


def run(options: Namespace) -> None:

    source = open_input(options.input, options.topic)
    detector = TASKS[options.task].detector(**settings_of(options))
    if options.out.resolve() == options.input.resolve():
        raise PerceptionError(f"{options.out}: is the input; choose another folder")
    options.out.mkdir(parents=True, exist_ok=True)
    faults: list[PartialError] = []

    def readable(frames: Iterator[Frame]) -> Iterator[Frame]:
        try:
            yield from frames
        except PartialError as error:
            faults.append(error)

    chosen = varied(progress(readable(source.frames), source.count, "choosing"), options.frames)
    if not chosen:
        raise faults[0] if faults else PerceptionError(f"{options.input}: every frame is bad, dark, blank or blurred")
    frames = islice(open_input(options.input, options.topic).frames, max(chosen) + 1)
    recording, earlier, new = "", dict.fromkeys(chosen.values(), 0), 0
    for index, frame in enumerate(progress(frames, max(chosen) + 1, "saving")):
        if not recording:
            # Recordings share names and stamps, but not their first picture.
            with suppress(BadFrameError):
                recording = f"{options.input.resolve().stem}_{zlib.crc32(frame.decode().tobytes()) >> 8:06x}"
        if index in chosen:
            facts: dict[str, Any] = {} if frame.stamp is None else {"group": recording, "stamp": frame.stamp}
            facts |= {"repeat": earlier[frame.stamp]} if facts else {}
            facts |= {"topic": source.topic} if source.topic else {}
            new += _save(
                TASKS[options.task], detector, frame.decode(), options.out / f"{recording}_{frame.name}.png", facts
            )
        if frame.stamp in earlier:
            earlier[frame.stamp] += 1
    kept = f", {len(chosen) - new} were there already" if new < len(chosen) else ""
    fewer = " (the input has no more that differ)" if len(chosen) < options.frames else ""
    print(f"{new} new frame{'s' * (new != 1)}{kept}{fewer}: {options.out}")
    print(f"Open that folder in LabelMe. Correct each frame, or tick '{labelme.CHECKED}' where it is right.")
    if faults:
        raise faults[0]


def _save(task: AnyTask, detector: AnyDetector, image: Image, path: Path, facts: dict[str, Any]) -> bool:
    """Whether the frame is new. A label that exists may hold somebody's work, whatever it looks like."""
    if not locate(path.parent, path.name).exists():
        write_image(path, image)
    if locate(path.parent, f"{path.stem}.json").exists():
        return False
    labelme.write(
        path, size_of(image), task.offline().shapes_of(detector(image)), task.offline().label_type.vocabulary, facts
    )
    return True
