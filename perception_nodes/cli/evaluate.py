"""Score a detector, or the real node, against labelled frames.

example:
  perception evaluate lanes test.jsonl --bag test_bag --out out/test --min accuracy=0.92
"""

import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from perception_nodes.cli.options import add_settings, add_task, add_topic, labelled_frames, settings_of
from perception_nodes.core.errors import PerceptionError
from perception_nodes.tasks import part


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
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a label file")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for metrics.json and report.html")
    parser.add_argument("--bag", type=Path, help="play this bag to the real node, and score what it publishes")
    add_topic(parser)
    for flag, side in (("--min", "below"), ("--max", "above")):
        text = f"exit with status 1 if the figure is {side} the value; may be repeated"
        parser.add_argument(flag, type=_limit, action="append", default=[], metavar="NAME=VALUE", help=text)
    add_settings(parser)


def score(
    task: str, labels: Path, out: Path, settings: dict[str, Any], bag: Path | None = None, topic: str | None = None
) -> dict[str, float]:
    """Evaluate, print the scores and write the report."""
    from perception_nodes.evaluation import bags, outputs, report, scoring

    frames = labelled_frames(task, labels)
    detector = part(task, "detector").Detector(**settings)  # a bad model is our error, not the node's
    out.mkdir(parents=True, exist_ok=True)
    about = {"labels": str(labels), "model": settings.get("model") or "shipped weights", "through": "the library"}
    if bag:
        from perception_nodes.ros.replay import through_node

        source = bags.Bag(bag, topic)
        answers = through_node(task, settings, source, frames)
        about["through"] = f"the node, from {source.topic} in {bag}"
    else:
        answers = outputs.in_process(detector, frames)
    try:
        evaluation = scoring.evaluate(task, tqdm(answers, total=len(frames), unit="frame", leave=False, disable=None))
    finally:
        answers.close()  # stops the node
    path = report.write_results(evaluation, about, out)
    statuses = ", ".join(f"{count} {status}" for status, count in evaluation.statuses.items())
    print(f"{task}: {len(frames)} frames ({statuses})")
    for name, value in evaluation.scores.items():
        print("  {:<18} {:.4f}  ({:.3f} to {:.3f})".format(name, value, *evaluation.intervals[name]))
    print(f"  report: {path}")
    return evaluation.scores


def run(options: Namespace) -> int:
    known = part(options.task, "metrics").MEANINGS
    for name, _ in options.min + options.max:
        if name not in known:
            raise PerceptionError(f"{options.task} has no figure {name!r}; it has {', '.join(known)}")
    scores = score(options.task, options.labels, options.out, settings_of(options), options.bag, options.topic)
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
