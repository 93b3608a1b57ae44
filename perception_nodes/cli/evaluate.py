"""Score a detector, or the real node, against labelled frames.

example:
  perception evaluate lanes my_frames --bag drive_bag --out out/drive --min accuracy=0.92
  perception evaluate lanes my_frames --model mine.onnx --compare shipped --out out/mine
  perception evaluate lanes my_frames --no-node --jobs 8 --bags fleet/* --out out/fleet
"""

import math
import secrets
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import Writer

from perception_nodes.cli.options import (
    add_labels,
    add_settings,
    add_task,
    add_topic,
    add_workers,
    portable_settings,
    settings_of,
    workers_of,
)
from perception_nodes.core.errors import BAD_INPUT, PerceptionError
from perception_nodes.data.labelme import Names
from perception_nodes.evaluation import report, scoring
from perception_nodes.evaluation.finished import FinishedJob
from perception_nodes.evaluation.marking import headline
from perception_nodes.evaluation.outputs import in_process
from perception_nodes.evaluation.recordings import Labels, ScoringJob, Start, score_recordings
from perception_nodes.evaluation.report import Findings, span_text
from perception_nodes.evaluation.scoring import Evaluation, RecordingRow
from perception_nodes.io.fingerprints import fingerprint, short_name
from perception_nodes.io.jobs import Workers
from perception_nodes.io.packing import new_bag
from perception_nodes.io.progress import progress
from perception_nodes.tasks import TASKS

FINISHED_FOLDER = ".recordings"
MOST_NAMED_RECORDINGS = 3  # The report's heading names this many, and its table all.
SHIPPED = "shipped"


@dataclass(frozen=True)
class Playing:
    """Where the frames come from, if not from the labels' own images."""

    bags: list[Path] = field(default_factory=list)
    topic: str | None = None
    node: bool = True
    record: Path | None = None
    workers: Workers = field(default_factory=Workers)


def _limit(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        if math.isfinite(float(value)):
            return name, float(value)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not NAME=VALUE")


def add_arguments(parser: ArgumentParser) -> None:
    add_task(parser)
    add_labels(parser)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="for metrics.json and report.html")
    text = "play this bag or video to the real node; may be repeated"
    add("--bag", type=Path, action="append", default=[], help=text)
    add("--bags", type=Path, action="extend", nargs="+", dest="bag", metavar="BAG", help="like --bag, for many at once")
    add_topic(parser)
    add("--no-node", action="store_true", help="play the bags to the library instead, which needs no ROS")
    add_workers(parser)
    add("--record", type=Path, metavar="BAG", help="save the node's results and masks to this new bag")
    add("--compare", metavar="MODEL", help=f"also score this model file, or '{SHIPPED}', and show both")
    for flag, side in (("--min", "below"), ("--max", "above")):
        text = f"exit with status 1 if the figure is {side} the value; may be repeated"
        add(flag, type=_limit, action="append", default=[], metavar="NAME=VALUE", help=text)
    add_settings(parser)


def score(
    task: str,
    label_paths: list[Path],
    out: Path,
    settings: dict[str, Any],
    playing: Playing,
    compare: str | None = None,
    names: Names = (),
) -> Findings:
    """Evaluate, print the scores and write the report."""
    labels = Labels(task, tuple(dict.fromkeys(label_paths)), names, secrets.token_hex(8))
    frames, unchecked = labels.read()
    models = [settings] + ([{**settings, "model": "" if compare == SHIPPED else compare}] if compare else [])
    # A bad model is our error, now, and not the node's later.
    detectors = [TASKS[task].detector(**model) for model in models]
    out.mkdir(parents=True, exist_ok=True)
    evaluations, pictured = [], None
    for model, detector in zip(models, detectors, strict=True):
        if playing.bags:
            evaluation = _play(labels, model, playing, pictured, out)
        else:
            answers = progress(in_process(detector, frames), len(frames), "scoring")
            evaluation = scoring.evaluate(task, answers, pictured)
        evaluations.append(evaluation)
        # The second model is shown on the first one's worst frames, and is not recorded.
        pictured, playing = frozenset(picture.number for picture in evaluation.worst), replace(playing, record=None)
    findings = Findings(", ".join(map(str, label_paths)), _through(playing, evaluations[0].recordings))
    findings.models, findings.evaluations = [model.get("model") or "shipped weights" for model in models], evaluations
    findings.partial = list(dict.fromkeys(row.fault for each in evaluations for row in each.recordings if row.fault))
    findings.unchecked, findings.accepted = unchecked, sum(frame.record.get("prediction") is True for frame in frames)
    _print(findings, report.write_results(findings, out))
    return findings


def _play(
    labels: Labels, settings: dict[str, Any], playing: Playing, pictured: frozenset[int] | None, out: Path
) -> Evaluation:
    paths = list(dict.fromkeys(playing.bags))
    jobs = [ScoringJob(labels, settings, path, playing.topic, len(paths) > 1, pictured) for path in paths]
    if playing.node:
        with ExitStack() as stack:
            # Masks are mostly zeros.
            writer = stack.enter_context(new_bag(playing.record, compressed=True)) if playing.record else None
            return score_recordings(labels, paths, jobs, playing.workers, _node(labels.task, settings, writer))
    if len(jobs) > 1:
        jobs = [replace(job, finished=_finished(job, out)) for job in jobs]
    if playing.workers.scheduler:
        jobs = [_portable(job) for job in jobs]
    return score_recordings(labels, paths, jobs, playing.workers)


def _portable(job: ScoringJob) -> ScoringJob:
    """A job that means the same in any working folder."""
    labels = replace(job.labels, paths=tuple(path.absolute() for path in job.labels.paths))
    settings, _ = portable_settings(labels.task, job.settings)
    return replace(job, labels=labels, settings=settings, path=job.path.absolute())


def _finished(job: ScoringJob, out: Path) -> FinishedJob:
    """Each recording has a file for the first model, and one for the model that it is compared with."""
    settings, files = portable_settings(job.labels.task, job.settings)
    name = short_name((job.path.absolute(), job.pictured is None))
    key = fingerprint((job.labels.task, settings, job.topic), [job.path, *files])
    return FinishedJob(out.absolute() / FINISHED_FOLDER / f"{name}.json", key)


def _node(task: str, settings: dict[str, Any], writer: Writer | None) -> Start:
    try:
        from perception_nodes.ros.harness.recorder import Recorder
        from perception_nodes.ros.harness.replay import node_for
    except ImportError as error:
        cure = "add --no-node, or source a ROS 2 workspace in which this package is built"
        raise PerceptionError(f"--bag starts the node, but {error.name} cannot be imported; {cure}") from None
    return partial(node_for, task, settings, Recorder(writer) if writer else None)


def _through(playing: Playing, rows: list[RecordingRow]) -> str:
    sources = [f"{row.topic} in {row.path}" if row.topic else row.path for row in rows]
    sources = sources if len(rows) <= MOST_NAMED_RECORDINGS else [f"{len(rows)} recordings"]
    return ", from ".join(["the node" if rows and playing.node else "the library", *sources])


def _print(findings: Findings, path: Path) -> None:

    first, *others = findings.evaluations
    statuses = ", ".join(f"{count} {status}" for status, count in first.statuses.items())
    print(f"{first.task}: {len(first.frames)} frames ({statuses})")
    gains, sizes = first.differences(others[0]) if others else {}, first.sample_sizes
    for name, value in first.scores.items():
        line = f"  {name:<18} {value:.4f}  ({span_text(first.intervals[name])}, {sizes[name]} frames)"
        if name in gains:
            line = f"{line:<60}{gains[name][0]:+.4f} ({span_text(gains[name][1], '+')}) against {findings.models[1]}"
        print(line)
    for row in first.recordings if len(first.recordings) > 1 else ():
        figure = headline(first.task, row.scores)
        line = f"  {row.path}: {row.scored_frames} of {row.played_frames} frames" + ", done earlier" * row.done_earlier
        print(f"{line}, {figure} {row.scores[figure]:.4f}" if figure else line)
    for warning in findings.warnings():
        print(f"  {warning}")
    print(f"  report: {path}")


def run(options: Namespace) -> int:
    known = TASKS[options.task].offline().metrics.MEANINGS
    for name, _ in options.min + options.max:
        if name not in known:
            raise PerceptionError(f"{options.task} has no figure {name!r}; it has {', '.join(known)}")
    if options.record and (options.no_node or not options.bag):
        raise PerceptionError("--record saves what the node publishes, so it needs --bag without --no-node")
    if options.record and options.out.resolve().is_relative_to(options.record.resolve()):
        raise PerceptionError(f"{options.record}: --record names a new folder of its own, such as DIR/outputs")
    if workers_of(options) != Workers() and not (options.bag and options.no_node):
        raise PerceptionError("--jobs and --scheduler spread recordings, so they need --bag and --no-node")
    playing = Playing(options.bag, options.topic, not options.no_node, options.record, workers_of(options))
    names = tuple(options.rename)
    findings = score(options.task, options.labels, options.out, settings_of(options), playing, options.compare, names)
    for cause in findings.partial:
        print(f"perception: {cause}", file=sys.stderr)
    if findings.partial:
        return BAD_INPUT
    scores = findings.evaluations[0].scores
    # A figure that could not be measured fails too, since NaN compares false.
    failures = [
        f"{name} is {scores.get(name, 'not measurable here')}, and must be at {side} {limit}"
        for side, sign, limits in (("least", 1, options.min), ("most", -1, options.max))
        for name, limit in limits
        if not sign * scores.get(name, math.nan) >= sign * limit
    ]
    for failure in failures:
        print(f"perception: {failure}", file=sys.stderr)
    return int(bool(failures))
