"""Learning a camera in two rounds, with new labels between them.

The teacher knows nothing of lines or rails, so a frame in which the old model finds none teaches little. After a
short first round the model finds them in many more, and those frames are labelled again.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from perception_nodes.core.arrays import Image
from perception_nodes.core.labels import read_labels, write_labels
from perception_nodes.data.labels import Label
from perception_nodes.io.progress import progress
from perception_nodes.tasks import TASKS
from perception_nodes.teacher.large_model import TaughtDetector
from perception_nodes.teacher.subjects import SUBJECTS
from perception_nodes.training.loop import Schedule
from perception_nodes.training.run import Data, load_model, train

FIRST_ROUND_SHARE = 1 / 3


def learn_in_two_rounds(task: str, start: Path, data: Data, schedule: Schedule, out: Path, dino: str) -> None:
    """Write `out`. What an interrupted run needs in order to resume is kept beside it."""
    halfway, labels = out.with_name("first_round.onnx"), out.with_name("relabelled.jsonl")
    if not halfway.exists():
        train(*load_model(task, start), data, _part(schedule, FIRST_ROUND_SHARE), halfway)
    if not labels.exists():
        write_labels(labels, _relabelled(task, start, halfway, data, dino), ".jpg")
    data = replace(data, sets=[read_labels(labels, TASKS[task].offline().label_type)])
    train(*load_model(task, halfway), data, _part(schedule, 1 - FIRST_ROUND_SHARE), out, seed=1)


def _part(schedule: Schedule, share: float) -> Schedule:
    steps = schedule.steps and max(1, round(share * schedule.steps))
    return replace(schedule, minutes=share * schedule.minutes, steps=steps)


def _relabelled(task: str, start: Path, halfway: Path, data: Data, dino: str) -> Iterator[tuple[Image, Label]]:
    """The teacher is slow, so it looks again only where the old model has no safe area."""
    old, teacher = TASKS[task].detector(model=start), TaughtDetector(task, {"model": halfway}, dino)
    frames = [frame for frames in data.sets for frame in frames]
    for frame in progress(frames, len(frames), "labelling again"):
        image, label = frame.load()
        yield image, label if len(old(image).safe_area) else SUBJECTS[task].label(*teacher(image))
