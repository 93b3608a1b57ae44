"""Scoring each frame, and picturing the worst. What comes out is small, so it can come from another process."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.images import encode_image, resize
from perception_nodes.core.polylines import draw_line, from_json
from perception_nodes.core.result import SAFE_COLOUR, tint
from perception_nodes.data.tallies import Output, Tallies
from perception_nodes.evaluation.outputs import Answer, output_of
from perception_nodes.tasks import TASKS

WORST_FRAMES = 9
PICTURE_WIDTH = 640
# To rank frames whose labels give none of the task's headline figures.
OTHER_HEADLINES = ("mask_miou", "f1", "safe_precision")
MIN_SAFE_PRECISION = 0.75  # A safe area with less of itself on the way is a wrong one.
HALF_MAGENTA = np.column_stack([np.eye(3) / 2, [127, 0, 127]])  # It mixes a colour with magenta.
FAULTS = ("wrong safe area", "false stop", "")


class Mark(NamedTuple):
    """How one frame scored."""

    number: int  # This is its place among the labels.
    status: str
    milliseconds: float
    tallies: Tallies


class Picture(NamedTuple):
    fault: int  # This indexes FAULTS, so the worst kind sorts first.
    value: float  # This is the frame's headline figure.
    number: int
    caption: str
    name: str
    jpeg: bytes


@dataclass
class Marks:
    frames: list[Mark] = field(default_factory=list)  # They are in the order of playing.
    worst: list[Picture] = field(default_factory=list)

    def add(self, other: "Marks") -> list[Mark]:
        """Takes in the frames that have no mark yet, and returns those."""
        known = {mark.number for mark in self.frames}
        new = [mark for mark in other.frames if mark.number not in known]
        self.frames += new
        self.worst = sorted([*self.worst, *(p for p in other.worst if p.number not in known)])[:WORST_FRAMES]
        return new


def headline(task: str, scores: dict[str, float]) -> str:
    return next((name for name in (*TASKS[task].offline().metrics.HEADLINES, *OTHER_HEADLINES) if name in scores), "")


def mark(task: str, answers: Iterable[Answer], pictured: Collection[int] | None = None) -> Marks:
    """Keeps pictures of the worst frames, or of those whose numbers are `pictured`."""
    metrics, marks = TASKS[task].offline().metrics, Marks()
    worst: list[tuple[Picture, Answer]] = []
    for answer in answers:
        output = _scored_output(task, answer)
        tallies = {name: t for name, t in metrics.score(output, answer.label).items() if answer.label.judges(name)}
        status = answer.output.record["status"] if answer.output else "missing"
        marks.frames.append(Mark(answer.number, status, round(1000 * answer.seconds, 2), tallies))
        if answer.output if pictured is None else answer.number in pictured:
            scores = metrics.summarise(tallies)
            figure, fault = headline(task, scores), _fault(scores)
            value = scores.get(figure, 1.0)
            caption = ", ".join(filter(None, [FAULTS[fault], figure and f"{figure} {value:.3f}", status]))
            worst.append((Picture(fault, value, answer.number, caption, answer.frame.name, b""), answer))
            worst = sorted(worst, key=lambda pair: pair[0])[:WORST_FRAMES]
    # Drawing takes longer than detecting, so only the frames that stay among the worst are drawn.
    marks.worst = [picture._replace(jpeg=_drawing(task, answer)) for picture, answer in worst]
    return marks


def _nothing(task: str, answer: Answer) -> Output:
    return output_of(TASKS[task].detector.result_type(*answer.label.size, "bad_frame"))


def _scored_output(task: str, answer: Answer) -> Output:
    """A labelled frame without a result is scored as one in which nothing was found."""
    output = answer.output if answer.output and answer.output.maps else _nothing(task, answer)
    if output.maps["mask"].shape != answer.label.space.shape:
        found = "{width}x{height}".format(**output.record)
        raise PerceptionError(f"{answer.frame.place}: the bag's frame is {found}, unlike the labelled image")
    return output


def _fault(scores: dict[str, float]) -> int:
    overruns = scores.get("obstacles_overrun") or scores.get("switches_overrun")
    if overruns or scores.get("safe_precision", 1) < MIN_SAFE_PRECISION:
        return FAULTS.index("wrong safe area")
    return FAULTS.index("false stop" if scores.get("false_stops") else "")


def _drawing(task: str, answer: Answer) -> bytes:
    (width, height), output = answer.label.size, _scored_output(task, answer)
    canvas, safe_area = answer.image.copy(), from_json(output.record["safe_area"])
    marked = output.maps["mask"] != _nothing(task, answer).maps["mask"]
    cv2.copyTo(cv2.transform(canvas, HALF_MAGENTA), marked.view(np.uint8), canvas)
    canvas = tint(canvas, safe_area)
    draw_line(canvas, safe_area, SAFE_COLOUR, width / 200, closed=True)
    for rail in ("left_rail", "right_rail"):  # The mask shows every track, not the one that was chosen.
        draw_line(canvas, from_json(output.record.get(rail, [])), (0, 220, 255), width / 250)
    truth = np.zeros_like(canvas)
    answer.label.draw(truth)
    # White alone would be lost on snow and sky.
    rim = cv2.dilate(cv2.extractChannel(truth, 0), np.ones((3, 3), np.uint8)) > 127
    cv2.copyTo(canvas // 3, rim.view(np.uint8), canvas)
    small = resize(np.maximum(canvas, truth), (PICTURE_WIDTH, max(1, height * PICTURE_WIDTH // width)))
    return encode_image(small, ".jpg")
