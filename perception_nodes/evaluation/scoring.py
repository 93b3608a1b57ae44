"""From answers to figures with their intervals."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from perception_nodes.core.arrays import Image
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.images import resize
from perception_nodes.core.polylines import from_json
from perception_nodes.core.result import tint
from perception_nodes.core.scoring import Output, Tallies
from perception_nodes.evaluation.outputs import Answer, output_of
from perception_nodes.tasks import part

FORMAT_VERSION = 1
RESAMPLES = 500
WORST_FRAMES = 6
PICTURE_WIDTH = 640


@dataclass
class Evaluation:
    task: str
    scores: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)  # 95 %, by resampling frames
    frames: list[dict[str, Any]] = field(default_factory=list)  # name, status, milliseconds and scores
    worst: list[tuple[float, str, bytes]] = field(default_factory=list)  # headline figure, name, JPEG

    @property
    def statuses(self) -> dict[str, int]:
        return dict(Counter(frame["status"] for frame in self.frames))

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "task": self.task,
            "frames": len(self.frames),
            "statuses": self.statuses,
            "scores": self.scores,
            "intervals": self.intervals,
            "per_frame": self.frames,
        }


def evaluate(task: str, answers: Iterable[Answer]) -> Evaluation:
    metrics, result_type = part(task, "metrics"), part(task, "detector").Detector.result_type
    evaluation, tallies = Evaluation(task), []
    for answer in answers:
        # A labelled frame without a result is scored as one in which nothing was found.
        nothing = output_of(result_type(*answer.label.size, "bad_frame"))
        output = answer.output if answer.output and answer.output.maps else nothing
        if output.maps["mask"].shape != answer.label.space.shape:
            found = "{width}x{height}".format(**output.record)
            raise PerceptionError(f"{answer.frame.place}: the bag's frame is {found}, unlike the labelled image")
        tallies.append(metrics.score(output, answer.label))
        scores = metrics.summarise(tallies[-1])
        status = answer.output.record["status"] if answer.output else "missing"
        name, milliseconds = answer.frame.name, round(1000 * answer.seconds, 2)
        evaluation.frames.append({"frame": name, "status": status, "milliseconds": milliseconds, "scores": scores})
        figure = next((scores[key] for key in metrics.HEADLINES if key in scores), 1.0)
        if len(evaluation.worst) < WORST_FRAMES or figure < evaluation.worst[-1][0]:
            picture = _picture(answer, output, nothing)
            evaluation.worst = sorted([*evaluation.worst, (figure, name, picture)])[:WORST_FRAMES]

    stacked = _stack(tallies)
    evaluation.scores = metrics.summarise({name: values.sum(axis=0) for name, values in stacked.items()})
    rng, even = np.random.default_rng(0), np.full(len(tallies), 1 / len(tallies))
    resampled = [
        metrics.summarise({name: np.tensordot(draws, values, 1) for name, values in stacked.items()})
        for draws in (rng.multinomial(len(tallies), even) for _ in range(RESAMPLES))
    ]
    for name in evaluation.scores:
        low, high = np.percentile([figures[name] for figures in resampled if name in figures], [2.5, 97.5])
        evaluation.intervals[name] = float(low), float(high)
    return evaluation


def _stack(tallies: list[Tallies]) -> Tallies:
    """One array for each name, with a row for each frame; zeros where a frame has no such tally."""
    blanks = {name: np.zeros_like(value) for frame in tallies for name, value in frame.items()}
    return {name: np.array([frame.get(name, blank) for frame in tallies]) for name, blank in blanks.items()}


def _picture(answer: Answer, output: Output, nothing: Output) -> bytes:
    canvas: Image = answer.image.copy()
    marked = output.maps["mask"] != nothing.maps["mask"]
    canvas[marked] = canvas[marked] // 2 + np.array([127, 0, 127], np.uint8)
    canvas = tint(canvas, from_json(output.record["safe_area"]))
    answer.label.draw(canvas)
    width, height = answer.label.size
    small = resize(canvas, (PICTURE_WIDTH, max(1, height * PICTURE_WIDTH // width)))
    return cv2.imencode(".jpg", small)[1].tobytes()
