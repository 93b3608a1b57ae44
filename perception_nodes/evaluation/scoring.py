"""From answers to figures with their intervals."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.sequence import SECOND, continues
from perception_nodes.data.labels import Label
from perception_nodes.data.tallies import BOTH_SIDES_MEANINGS, Tallies, quotients, ratio
from perception_nodes.evaluation.intervals import (
    Interval,
    eventless_interval,
    interval,
    resample,
    stretches,
    unanimous_interval,
)
from perception_nodes.evaluation.marking import Marks, Picture, headline, mark
from perception_nodes.evaluation.outputs import Answer
from perception_nodes.tasks import TASKS

# Somebody who accepts a prediction would also have accepted another whose headline figure against it reaches this.
AS_GOOD = 0.85
COLLAPSES = "collapses_a_minute"


class _Scored(NamedTuple):
    frame: LabelledFrame[Label]
    tallies: Tallies
    scores: dict[str, float]


@dataclass(frozen=True)
class RecordingRow:
    """One recording's part in an evaluation."""

    path: str
    topic: str = ""
    played_frames: int = 0
    scored_frames: int = 0
    fault: str = ""  # This says why it could not be read whole, or at all.
    done_earlier: bool = False
    scores: dict[str, float] = field(default_factory=dict)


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
    recordings: list[RecordingRow] = field(default_factory=list)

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
            "recordings": [asdict(row) for row in self.recordings],
            "per_frame": self.frames,
        }


def evaluate(task: str, answers: Iterable[Answer], pictured: Collection[int] | None = None) -> Evaluation:
    """Keeps pictures of the worst frames, or of those whose numbers are `pictured`."""
    frames = {}

    def noting() -> Iterator[Answer]:
        for answer in answers:
            frames[answer.number] = answer.frame
            yield answer

    return combine(task, frames, mark(task, noting(), pictured))


def overall(task: str, tallies: list[Tallies]) -> dict[str, float]:
    """The figures of some frames taken together."""
    totals = _totals(tallies, [0] * len(tallies))
    return TASKS[task].offline().metrics.summarise({name: values[0] for name, values in totals.items()})


def combine(task: str, frames: Mapping[int, LabelledFrame[Label]], marks: Marks) -> Evaluation:
    """`frames` has the labelled frame for each mark's number."""
    metrics, evaluation, scored = TASKS[task].offline().metrics, Evaluation(task, worst=marks.worst), {}
    for number, status, milliseconds, tallies in marks.frames:
        frame, scores = frames[number], metrics.summarise(tallies)
        facts = {"frame": frame.name, "stamp": frame.stamp, "sequence": frame.sequence, "status": status}
        evaluation.frames.append({**facts, "milliseconds": milliseconds, "scores": scores})
        scored[number] = _Scored(frame, tallies, scores)

    # They are taken in the labels' order, so that nothing depends on the order in which results came.
    evaluation.scored = in_order = [scored[number] for number in sorted(scored)]
    _count_collapses(in_order)
    parts = stretches([each.frame.sequence for each in in_order])
    totals = _totals([each.tallies for each in in_order], parts)
    sums = {name: values.sum(axis=0) for name, values in totals.items()}
    found, draws = _figures(task, totals)
    evaluation.scores = {name: found[name] for name in metrics.MEANINGS if name in found} | found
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
