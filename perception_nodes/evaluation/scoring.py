"""From answers to figures with their intervals."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.images import resize
from perception_nodes.core.polylines import draw_line, from_json
from perception_nodes.core.result import SAFE_COLOUR, tint
from perception_nodes.data.tallies import Output, Tallies
from perception_nodes.evaluation.intervals import Interval, interval, resample, stretches
from perception_nodes.evaluation.outputs import Answer, output_of
from perception_nodes.tasks import TASKS

WORST_FRAMES = 9
PICTURE_WIDTH = 640
# To rank frames whose labels give none of the task's headline figures.
OTHER_HEADLINES = ("mask_miou", "f1", "safe_precision")


class Picture(NamedTuple):
    value: float  # This is the frame's headline figure.
    number: int  # This is its place among the labels.
    caption: str
    name: str
    jpeg: bytes


@dataclass
class Evaluation:
    task: str
    scores: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)  # 95 %
    # Each has a name, stamp, status, milliseconds and scores.
    frames: list[dict[str, Any]] = field(default_factory=list)
    worst: list[Picture] = field(default_factory=list)
    stretches: int = 0  # The intervals take this many parts for independent.
    resampled: dict[str, Array] = field(default_factory=dict)  # The same labels always get the same draws.

    @property
    def statuses(self) -> dict[str, int]:
        return dict(Counter(frame["status"] for frame in self.frames))

    @property
    def sample_sizes(self) -> dict[str, int]:
        return {name: sum(name in frame["scores"] for frame in self.frames) for name in self.scores}

    def differences(self, other: "Evaluation") -> dict[str, tuple[float, Interval]]:
        """This model's figures less another's. Both saw the same frames, which makes the intervals narrow."""
        return {
            name: (value - other.scores[name], interval(self.resampled[name] - other.resampled[name], self.stretches))
            for name, value in self.scores.items()
            if name in other.scores
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "frames": len(self.frames),
            "statuses": self.statuses,
            "scores": self.scores,
            "intervals": self.intervals,
            "sample_sizes": self.sample_sizes,
            "per_frame": self.frames,
        }


def headline(task: str, scores: dict[str, float]) -> str:
    return next((name for name in (*TASKS[task].offline().metrics.HEADLINES, *OTHER_HEADLINES) if name in scores), "")


def evaluate(task: str, answers: Iterable[Answer], pictured: Collection[int] | None = None) -> Evaluation:
    """Keeps pictures of the worst frames, or of those whose numbers are `pictured`."""
    metrics, result_type = TASKS[task].offline().metrics, TASKS[task].detector.result_type
    evaluation, scored = Evaluation(task), {}
    for answer in answers:
        # A labelled frame without a result is scored as one in which nothing was found.
        nothing = output_of(result_type(*answer.label.size, "bad_frame"))
        output = answer.output if answer.output and answer.output.maps else nothing
        if output.maps["mask"].shape != answer.label.space.shape:
            found = "{width}x{height}".format(**output.record)
            raise PerceptionError(f"{answer.frame.place}: the bag's frame is {found}, unlike the labelled image")
        tallies = {name: t for name, t in metrics.score(output, answer.label).items() if answer.label.judges(name)}
        frame, scores = answer.frame, metrics.summarise(tallies)
        scored[answer.number] = tallies, frame.sequence
        status = answer.output.record["status"] if answer.output else "missing"
        facts = {"frame": frame.name, "stamp": frame.stamp, "sequence": frame.sequence, "status": status}
        evaluation.frames.append({**facts, "milliseconds": round(1000 * answer.seconds, 2), "scores": scores})
        figure = headline(task, scores)
        value, worst = scores.get(figure, 1.0), evaluation.worst
        among_worst = answer.output and (len(worst) < WORST_FRAMES or value < worst[-1].value)
        if among_worst if pictured is None else answer.number in pictured:
            caption = f"{figure} {value:.3f}, {status}" if figure else status
            picture = Picture(value, answer.number, caption, frame.name, _picture(answer, output, nothing))
            evaluation.worst = sorted([*worst, picture])[:WORST_FRAMES]

    # In the labels' order, so that nothing depends on the order in which results came.
    in_order, sequences = zip(*(scored[number] for number in sorted(scored)), strict=True)
    totals = _totals(in_order, parts := stretches(sequences))
    evaluation.scores = metrics.summarise({name: values.sum(axis=0) for name, values in totals.items()})
    evaluation.stretches = max(parts) + 1
    draws = [metrics.summarise(drawn) for drawn in resample(totals, evaluation.stretches)]
    for name in evaluation.scores:
        evaluation.resampled[name] = np.array([figures.get(name, np.nan) for figures in draws])
        evaluation.intervals[name] = interval(evaluation.resampled[name], evaluation.stretches)
    return evaluation


def _totals(tallies: Iterable[Tallies], parts: list[int]) -> Tallies:
    """One array for each name, with a row for each stretch."""
    totals: Tallies = {}
    for frame, row in zip(tallies, parts, strict=True):
        for name, value in frame.items():
            if name not in totals:
                totals[name] = np.zeros((max(parts) + 1, *value.shape))
            totals[name][row] += value
    return totals


def _picture(answer: Answer, output: Output, nothing: Output) -> bytes:
    width, height = answer.label.size
    canvas, safe_area = answer.image.copy(), from_json(output.record["safe_area"])
    marked = output.maps["mask"] != nothing.maps["mask"]
    canvas[marked] = canvas[marked] // 2 + np.array([127, 0, 127], np.uint8)
    canvas = tint(canvas, safe_area)
    draw_line(canvas, safe_area, SAFE_COLOUR, width / 200, closed=True)
    for rail in ("left_rail", "right_rail"):  # The mask shows every track, not the one that was chosen.
        draw_line(canvas, from_json(output.record.get(rail, [])), (0, 220, 255), width / 250)
    truth = np.zeros_like(canvas)
    answer.label.draw(truth)
    # White alone would be lost on snow and sky.
    canvas[cv2.dilate(truth[..., 0], np.ones((3, 3), np.uint8)) > 127] //= 3
    canvas = np.maximum(canvas, truth)
    small = resize(canvas, (PICTURE_WIDTH, max(1, height * PICTURE_WIDTH // width)))
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
