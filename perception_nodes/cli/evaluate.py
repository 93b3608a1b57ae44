"""Score a detector, or the real node, against labelled frames.

example:
  perception evaluate lanes my_frames --bag drive_bag --out out/drive --min accuracy=0.92
  perception evaluate lanes my_frames --model mine.onnx --compare shipped --out out/mine
"""

import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from perception_nodes.cli.options import add_labels, add_settings, add_task, add_topic, settings_of
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.labels import LabelledFrame, read_checked_labels
from perception_nodes.data.labelme import Names
from perception_nodes.data.labels import Label
from perception_nodes.evaluation import report, scoring
from perception_nodes.evaluation.inputs import open_recording
from perception_nodes.evaluation.outputs import Answer, in_process, library_for
from perception_nodes.evaluation.playback import play_bags
from perception_nodes.evaluation.report import Findings, span_text
from perception_nodes.io.packing import new_bag
from perception_nodes.io.progress import progress
from perception_nodes.io.recording import Recording
from perception_nodes.tasks import TASKS

SHIPPED = "shipped"


@dataclass(frozen=True)
class Playing:
    """Where the frames come from, if not from the labels' own images."""

    bags: list[Path] = field(default_factory=list)
    topic: str | None = None
    node: bool = True
    record: Path | None = None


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
    add(
        "--bag", type=Path, action="append", default=[], help="play this bag or video to the real node; may be repeated"
    )
    add_topic(parser)
    add("--no-node", action="store_true", help="play the bags to the library instead, which needs no ROS")
    add("--record", type=Path, metavar="BAG", help="save the node's results and masks to this new bag")
    add("--compare", metavar="MODEL", help=f"also score this model file, or '{SHIPPED}', and show both")
    for flag, side in (("--min", "below"), ("--max", "above")):
        text = f"exit with status 1 if the figure is {side} the value; may be repeated"
        add(flag, type=_limit, action="append", default=[], metavar="NAME=VALUE", help=text)
    add_settings(parser)


def score(
    task: str,
    labels: list[Path],
    out: Path,
    settings: dict[str, Any],
    playing: Playing,
    compare: str | None = None,
    names: Names = (),
) -> Findings:
    """Evaluate, print the scores and write the report."""

    sets = [read_checked_labels(path, TASKS[task].offline().label_type, names) for path in dict.fromkeys(labels)]
    frames = [frame for found, _ in sets for frame in found]
    models = [settings] + ([{**settings, "model": "" if compare == SHIPPED else compare}] if compare else [])
    for model in models:
        TASKS[task].detector(**model)  # A bad model is our error, now, and not the node's later.
    topics = frozenset(frame.record["topic"] for frame in frames if "topic" in frame.record)
    bags = [open_recording(path, playing.topic, topics) for path in playing.bags]
    through = "the node" if bags and playing.node else "the library"
    through += "".join(f", from {bag.topic} in {bag.path}" if bag.topic else f", from {bag.path}" for bag in bags)
    findings = report.Findings(", ".join(map(str, labels)), through)
    findings.unchecked = sum(unchecked for _, unchecked in sets)
    findings.accepted = sum(frame.record.get("prediction") is True for frame in frames)
    out.mkdir(parents=True, exist_ok=True)

    pictured = None
    for model in models:
        with ExitStack() as stack:
            record = playing.record if model is settings else None
            # Masks are mostly zeros.
            writer = stack.enter_context(new_bag(record, compressed=True)) if record else None
            findings.partial = []
            answers = _answers(task, model, frames, bags, playing.node, writer, findings.partial)
            # Closing the answers ends a node.
            evaluation = scoring.evaluate(task, stack.enter_context(closing(answers)), pictured)
        findings.models.append(model.get("model") or "shipped weights")
        findings.evaluations.append(evaluation)
        pictured = {picture.number for picture in evaluation.worst}
    _print(findings, report.write_results(findings, out))
    return findings


def _answers(
    task: str,
    settings: dict[str, Any],
    frames: list[LabelledFrame[Label]],
    bags: list[Recording],
    node: bool,
    writer: Any,
    faults: list[str],
) -> Generator[Answer, None, None]:

    make_detector = partial(TASKS[task].detector, **settings)
    if not bags:
        yield from progress(in_process(make_detector(), frames), len(frames), "scoring")
    elif not node:
        yield from play_bags(bags, frames, partial(library_for, make_detector), faults)
    else:
        try:
            from perception_nodes.ros.harness.recorder import Recorder
            from perception_nodes.ros.harness.replay import node_for
        except ImportError as error:
            cure = "add --no-node, or source a ROS 2 workspace in which this package is built"
            raise PerceptionError(f"--bag starts the node, but {error.name} cannot be imported; {cure}") from None
        yield from play_bags(bags, frames, partial(node_for, task, settings, writer and Recorder(writer)), faults)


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
    playing = Playing(options.bag, options.topic, not options.no_node, options.record)
    findings = score(
        options.task, options.labels, options.out, settings_of(options), playing, options.compare, tuple(options.rename)
    )
    if findings.partial:
        raise PerceptionError(findings.partial[0])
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
