"""Scoring labelled frames through the recordings that hold them, one job for each recording."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.labels import LabelledFrame, read_checked_labels
from perception_nodes.data.labelme import Names
from perception_nodes.data.labels import Label
from perception_nodes.data.tallies import Tallies
from perception_nodes.evaluation.finished import FinishedJob
from perception_nodes.evaluation.inputs import open_recording
from perception_nodes.evaluation.marking import Marks, mark
from perception_nodes.evaluation.outputs import Answer, Send, library_for
from perception_nodes.evaluation.playback import Played, moments_of, play
from perception_nodes.evaluation.scoring import Evaluation, RecordingRow, combine, overall
from perception_nodes.io.jobs import Failure, Workers, run_jobs
from perception_nodes.io.recording import Recording
from perception_nodes.tasks import TASKS

Start = Callable[[Recording], AbstractContextManager[Send]]


@dataclass(frozen=True)
class Labels:
    """Where the labels are. Each process reads them once, which costs less than sending them with every job."""

    task: str
    paths: tuple[Path, ...]
    names: Names
    run: str  # It differs from run to run, since a worker of a cluster outlives a change of the files.

    @lru_cache(maxsize=1)  # noqa: B019 - it holds on to one set of labels at most
    def read(self) -> tuple[list[LabelledFrame[Label]], int]:
        """The frames, and how many unchecked predictions were left out."""
        sets = [read_checked_labels(path, TASKS[self.task].offline().label_type, self.names) for path in self.paths]
        return [frame for frames, _ in sets for frame in frames], sum(unchecked for _, unchecked in sets)


@dataclass(frozen=True)
class ScoringJob:
    """It may run on another machine, so it is plain data."""

    labels: Labels
    settings: dict[str, object]
    path: Path
    topic: str | None
    among_several: bool
    pictured: frozenset[int] | None = None  # These frames are pictured, in place of the worst.
    finished: FinishedJob | None = None


def score_recording(job: ScoringJob, start: Start | None = None) -> tuple[Played, Marks]:
    """`start` gives what answers the frames, if that is not the library."""
    task, (frames, _) = job.labels.task, job.labels.read()
    topics = frozenset(frame.record["topic"] for frame in frames if "topic" in frame.record)
    recording = open_recording(job.path, job.topic, topics)
    moments = moments_of(frames, recording)
    if not any(moments):
        cause = "its frames have no 'stamp', and `perception bag` did not pack this bag from them"
        raise PerceptionError(f"{job.path}: cannot be matched to {frames[0].source}: {cause}")
    if job.finished and (earlier := job.finished.load(frames, moments, job.pictured)):
        return earlier
    start = start or partial(library_for, partial(TASKS[task].detector, **job.settings))
    played = Played(recording.topic)
    with (
        start(recording) as send,
        closing(play(recording, frames, moments, send, job.among_several, played)) as answers,
    ):
        marks = mark(task, answers, job.pictured)
    if job.finished:
        job.finished.save(frames, moments, job.pictured, played, marks)
    return played, marks


def score_recordings(
    labels: Labels, paths: list[Path], jobs: list[ScoringJob], workers: Workers, start: Start | None = None
) -> Evaluation:
    """`labels` and `paths` are the jobs' own, as the user named them.

    A frame that two recordings hold counts for the first, so nothing depends on the order in which jobs finish.
    """
    (frames, _), marks, rows = labels.read(), Marks(), []
    tallies: list[list[Tallies]] = [[] for _ in paths]
    outcomes = dict(run_jobs(partial(score_recording, start=start), jobs, workers))
    for number, path in enumerate(paths):
        if isinstance(outcome := outcomes[number], Failure):
            rows.append(RecordingRow(str(path), fault=outcome.about(path)))
            continue
        played, own = outcome[0], marks.add(outcome[1])
        rows.append(RecordingRow(str(path), played.topic, len(played.stamps), len(own), played.partial, played.earlier))
        tallies[number] = [each.tallies for each in own]
    if not marks.frames:
        where = f"no frame on {rows[0].topic}" if rows[0].topic else "no frame"
        cause = f"{paths[0]}: {where} is one of those labelled in {frames[0].source}"
        raise PerceptionError(next((row.fault for row in rows if row.fault), cause))
    unanswered = sorted({*range(len(frames))} - {each.number for each in marks.frames})
    marks.add(mark(labels.task, (_unanswered(n, frames[n]) for n in unanswered), jobs[0].pictured))
    evaluation = combine(labels.task, dict(enumerate(frames)), marks)  # This adds the tallies that span two frames.
    evaluation.recordings = [replace(r, scores=overall(labels.task, t)) for r, t in zip(rows, tallies, strict=True)]
    return evaluation


def _unanswered(number: int, frame: LabelledFrame[Label]) -> Answer:
    image, label = frame.load()
    return Answer(number, frame, image, label, None)
