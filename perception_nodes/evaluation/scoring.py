"""From answers to figures with their intervals."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.images import resize
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.polylines import draw_line, from_json
from perception_nodes.core.result import SAFE_COLOUR, tint
from perception_nodes.core.sequence import SECOND, continues
from perception_nodes.data.labels import Label
from perception_nodes.data.tallies import BOTH_SIDES_MEANINGS, Output, Tallies, quotients, ratio
from perception_nodes.evaluation.intervals import (
    Interval,
    eventless_interval,
    interval,
    resample,
    stretches,
    unanimous_interval,
)
from perception_nodes.evaluation.outputs import Answer, output_of
from perception_nodes.tasks import TASKS

WORST_FRAMES = 9
PICTURE_WIDTH = 640
# To rank frames whose labels give none of the task's headline figures.
OTHER_HEADLINES = ("mask_miou", "f1", "safe_precision")
MIN_SAFE_PRECISION = 0.75  # A safe area with less of itself on the way is a wrong one.
# Somebody who accepts a prediction would also have accepted another whose headline figure against it reaches this.
AS_GOOD = 0.85
COLLAPSES = "collapses_a_minute"
FAULTS = ("wrong safe area", "false stop", "")


class Picture(NamedTuple):
    fault: int  # This indexes FAULTS, so the worst kind sorts first.
    value: float  # This is the frame's headline figure.
    number: int  # This is its place among the labels.
    caption: str
    name: str
    jpeg: bytes


class _Scored(NamedTuple):
    frame: LabelledFrame[Label]
    tallies: Tallies
    scores: dict[str, float]


@dataclass
class Evaluation:
    task: str
    scores: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)  # 95 %
    # Each has a name, stamp, status, milliseconds and scores.
    frames: list[dict[str, Any]] = field(default_factory=list)
    worst: list[Picture] = field(default_factory=list)
    stretches: int = 0  # The intervals take this many parts for independent.
    scored: list[_Scored] = field(default_factory=list)  # They are in the labels' order.

    @property
    def statuses(self) -> dict[str, int]:
        return dict(Counter(frame["status"] for frame in self.frames))

    @property
    def sample_sizes(self) -> dict[str, int]:
        return {name: sum(name in frame["scores"] for frame in self.frames) for name in self.scores}

    def differences(self, other: "Evaluation") -> dict[str, tuple[float, Interval]]:
        """This model's figures less another's. Both saw the same frames, which makes the intervals narrow."""
        parts = stretches([each.frame.sequence for each in self.scored])
        evened = [_evened(self.task, *pair) for pair in zip(self.scored, other.scored, strict=True)]
        ours, our_draws = _figures(self.task, _totals(evened, parts))
        theirs, their_draws = _figures(self.task, _totals([each.tallies for each in other.scored], parts))
        return {
            name: (ours[name] - theirs[name], interval(our_draws[name] - their_draws[name], self.stretches))
            for name in self.scores
            if name in ours and name in theirs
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
        status = answer.output.record["status"] if answer.output else "missing"
        facts = {"frame": frame.name, "stamp": frame.stamp, "sequence": frame.sequence, "status": status}
        evaluation.frames.append({**facts, "milliseconds": round(1000 * answer.seconds, 2), "scores": scores})
        scored[answer.number] = _Scored(frame, tallies, scores)
        figure = headline(task, scores)
        rank, worst = (_fault(scores), scores.get(figure, 1.0)), evaluation.worst
        among_worst = answer.output and (len(worst) < WORST_FRAMES or rank < worst[-1][:2])
        if among_worst if pictured is None else answer.number in pictured:
            caption = ", ".join(filter(None, [FAULTS[rank[0]], figure and f"{figure} {rank[1]:.3f}", status]))
            picture = Picture(*rank, answer.number, caption, frame.name, _picture(answer, output, nothing))
            evaluation.worst = sorted([*worst, picture])[:WORST_FRAMES]

    # They are taken in the labels' order, so that nothing depends on the order in which results came.
    evaluation.scored = in_order = [scored[number] for number in sorted(scored)]
    _count_collapses(in_order)
    parts = stretches([each.frame.sequence for each in in_order])
    totals = _totals([each.tallies for each in in_order], parts)
    sums = {name: values.sum(axis=0) for name, values in totals.items()}
    overall, draws = _figures(task, totals)
    evaluation.scores = {name: overall[name] for name in metrics.MEANINGS if name in overall} | overall
    evaluation.stretches = max(parts) + 1
    for name, value in evaluation.scores.items():
        if name == COLLAPSES and not value:
            evaluation.intervals[name] = eventless_interval(sums[name][1])
        elif name != COLLAPSES and value in (0, 1):
            measured = {part for part, each in zip(parts, in_order, strict=True) if name in each.scores}
            evaluation.intervals[name] = unanimous_interval(value, len(measured))
        else:
            evaluation.intervals[name] = interval(draws[name], evaluation.stretches)
    return evaluation


def _figures(task: str, totals: Tallies) -> tuple[dict[str, float], dict[str, Array]]:
    """Each figure, and its values in resampled stretches. The same labels always get the same draws."""
    summarise = TASKS[task].offline().metrics.summarise
    figures = summarise({name: values.sum(axis=0) for name, values in totals.items()})
    draws = [summarise(drawn) for drawn in resample(totals, max(map(len, totals.values()), default=1))]
    return figures, {name: np.array([drawn.get(name, np.nan) for drawn in draws]) for name in figures}


def _evened(task: str, ours: _Scored, theirs: _Scored) -> Tallies:
    """Our tallies, but a tie where the label is an accepted prediction and both models are as good as that.

    Such a label is exact only for the model that drew it. Stops and overruns do not hang on a pixel, and always count.
    """
    figure = headline(task, ours.scores)
    close = min(ours.scores.get(figure, 0), theirs.scores.get(figure, 0)) >= AS_GOOD
    if ours.frame.record.get("prediction") is not True or not close:
        return ours.tallies
    stopped = ours.scores.get("false_stops") or theirs.scores.get("false_stops")
    counted = {*BOTH_SIDES_MEANINGS, "switches_overrun", *(["safe_coverage"] if stopped else [])}
    return ours.tallies | {name: tally for name, tally in theirs.tallies.items() if name not in counted}


def _fault(scores: dict[str, float]) -> int:
    overruns = scores.get("obstacles_overrun") or scores.get("switches_overrun")
    if overruns or scores.get("safe_precision", 1) < MIN_SAFE_PRECISION:
        return FAULTS.index("wrong safe area")
    return FAULTS.index("false stop" if scores.get("false_stops") else "")


def _count_collapses(frames: list[_Scored]) -> None:
    """Give each frame that follows another a tally of whether a false stop begins, and of the minutes between them."""
    for before, now in pairwise(frames):
        first, second = before.frame, now.frame
        if first.stamp is None or second.stamp is None or first.sequence != second.sequence or second.extracted:
            continue
        elapsed = (second.stamp - first.stamp) / SECOND
        if elapsed and continues(elapsed) and "false_stops" in before.scores.keys() & now.scores.keys():
            now.tallies[COLLAPSES] = ratio(now.scores["false_stops"] > before.scores["false_stops"], elapsed / 60)
            now.scores.update(quotients({COLLAPSES: now.tallies[COLLAPSES]}))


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
