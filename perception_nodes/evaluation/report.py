"""`metrics.json`, and `report.html`: one file with no scripts and no outside links."""

import base64
import json
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from perception_nodes.core.files import replacing
from perception_nodes.core.sequence import SECOND
from perception_nodes.evaluation.charts import COLOURS, chart
from perception_nodes.evaluation.intervals import Interval
from perception_nodes.evaluation.marking import Picture, headline
from perception_nodes.evaluation.scoring import Evaluation
from perception_nodes.tasks import TASKS

FORMAT_VERSION = 1
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
table { border-collapse: collapse } th, td { padding: .3rem .9rem .3rem 0; text-align: left; vertical-align: top }
td { border-top: 1px solid #d8dde4; font-variant-numeric: tabular-nums } .note, small { color: #5b6675 }
.wide { overflow-x: auto } .wide td, th { white-space: nowrap } .wide td.note { white-space: normal; min-width: 16rem }
.facts td + td, figcaption, .warning { overflow-wrap: anywhere }
.warning { background: #fff3d6; border-left: 4px solid #c77700; padding: .5rem .8rem }
.frames { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr)); gap: 1rem }
.frames.pairs { grid-template-columns: 1fr 1fr } figure { margin: 0 } img, svg { width: 100% }
svg { min-width: 40rem } svg text { font-size: 13px; fill: #5b6675 }
"""


@dataclass
class Findings:
    """One model, or two on the same frames."""

    labels: str
    through: str
    models: list[str] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    partial: list[str] = field(default_factory=list)  # These say why a bag could not be read whole.
    unchecked: int = 0  # This many predictions were left out.
    accepted: int = 0  # This many predictions were checked and not changed.

    def to_json(self) -> dict[str, Any]:
        first, *others = self.evaluations
        record = {"format_version": FORMAT_VERSION, "task": first.task, "labels": self.labels, "through": self.through}
        record |= {"partial": self.partial, "unchecked": self.unchecked, "accepted": self.accepted}
        record |= {"model": self.models[0], **first.to_json()}
        for other in others:
            gains = {name: {"value": gain, "interval": span} for name, (gain, span) in first.differences(other).items()}
            record["compared"] = {"model": self.models[1], "differences": gains, **other.to_json()}
        return record

    def warnings(self) -> list[str]:
        counted = {
            "Labelled frames without a result, counted as misses": self.evaluations[0].statuses.get("missing"),
            "Predictions that nobody has checked, left out": self.unchecked,
            "Labels that are unchanged predictions, and so favour the model that made them": self.accepted,
        }
        incomplete = [f"These scores are incomplete. {cause}." for cause in self.partial]
        return incomplete + [f"{text}: {count}." for text, count in counted.items() if count]


def write_results(findings: Findings, folder: Path) -> Path:
    """Returns the report's path."""
    with replacing(folder / "metrics.json") as draft:
        draft.write_text(json.dumps(findings.to_json(), indent=1), encoding="utf-8")
    with replacing(folder / "report.html") as draft:
        draft.write_text(_page(findings), encoding="utf-8", errors="replace")
    return folder / "report.html"


def span_text(span: Interval, sign: str = "") -> str:
    """Frames that all score alike say nothing of how far the figure could be off."""
    return "no spread" if span[1] - span[0] < 1e-9 else f"{span[0]:{sign}.3f} to {span[1]:{sign}.3f}"


def _page(findings: Findings) -> str:
    evaluations, first = findings.evaluations, findings.evaluations[0]
    marks = [f'<b style="color:{c}">{letter}</b> ' for c, letter in zip(COLOURS, "AB", strict=True)]
    marks = marks if len(evaluations) > 1 else [""]
    facts = [("labels", findings.labels), ("through", findings.through)]
    for mark, model, evaluation in zip(marks, findings.models, evaluations, strict=True):
        statuses = ", ".join(f"{count} {status}" for status, count in evaluation.statuses.items())
        times = [frame["milliseconds"] for frame in evaluation.frames if frame["status"] != "missing"]
        latency = "median {:.1f} ms, 95 % within {:.1f} ms".format(*np.percentile(times, [50, 95]))
        facts += [(f"{mark}model", model), (f"{mark}frames", f"{len(evaluation.frames)} ({statuses}); {latency}")]
    key = "White is the label, magenta the mask, green the safe area" + ", yellow the ego rails" * (
        first.task == "rail"
    )
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{first.task} report</title><link rel="icon" href="data:,"><style>{STYLE}</style>
<h1>Report: {first.task}</h1>{"".join(f"<p class=warning>{escape(text)}</p>" for text in findings.warnings())}
<table class=facts>{"".join(f"<tr><td>{name}<td>{escape(value)}" for name, value in facts)}</table>
<h2>Scores</h2><div class=wide>{_scores(evaluations, marks)}</div>
<p class=note>The 95 % intervals come from resampling {first.stretches} stretches of frames. They hold for more footage
like this, not for other places, weather or cameras.</p>{_recordings(evaluations, marks)}
<h2>Over time</h2><div class=wide>{_charts(evaluations)}</div>
<h2>Worst frames{" of A, and B on the same" * (len(marks) > 1)}</h2><p class=note>{key}.</p>
<div class="frames{" pairs" * (len(marks) > 1)}">{_pictures(evaluations, marks)}</div></html>
"""


def _scores(evaluations: list[Evaluation], marks: list[str]) -> str:
    first, meanings = evaluations[0], TASKS[evaluations[0].task].offline().metrics.MEANINGS
    gains = first.differences(evaluations[1]) if len(evaluations) > 1 else None
    rows = "<tr><th>figure" + "".join(f"<th>{mark}score<th>95 % interval<th>frames" for mark in marks)
    rows += ("" if gains is None else "<th>A &minus; B") + "<th>meaning"
    sizes = [each.sample_sizes for each in evaluations]
    for name in dict.fromkeys(name for each in evaluations for name in each.scores):
        rows += f"<tr><td>{name}"
        for each, size in zip(evaluations, sizes, strict=True):
            if name in each.scores:
                rows += f"<td><b>{each.scores[name]:.3f}</b><td>{span_text(each.intervals[name])}<td>{size[name]}"
            else:
                rows += "<td colspan=3>not measurable"
        if gains is not None:
            rows += "<td>" + (_gain(*gains[name]) if name in gains else "")
        rows += f"<td class=note>{escape(meanings.get(name, ''))}"
    return f"<table>{rows}</table>"


def _recordings(evaluations: list[Evaluation], marks: list[str]) -> str:
    first = evaluations[0]
    if not first.recordings:
        return ""
    names = [name for name in first.scores if any(name in row.scores for row in first.recordings)]
    table = "<tr><th>recording<th>frames played<th>scored" + "".join(f"<th>{name}" for name in names) + "<th>note"
    for rows in zip(*(each.recordings for each in evaluations), strict=True):
        table += f"<tr><td>{escape(rows[0].path)}<td>{rows[0].played_frames}<td>{rows[0].scored_frames}"
        for name in names:
            cells = (f"{m}{row.scores[name]:.3f}" for m, row in zip(marks, rows, strict=True) if name in row.scores)
            table += "<td>" + "<br>".join(cells)
        note = rows[0].fault or ("" if rows[0].scored_frames else "None of its frames is labelled.")
        table += f"<td class=note>{escape(note)}"
    return f"<h2>Recordings</h2><div class=wide><table>{table}</table></div>"


def _gain(value: float, span: Interval) -> str:
    clear = span[0] < span[1] and span[0] * span[1] > 0  # The interval leaves out zero.
    return (f"<b>{value:+.3f}</b>" if clear else f"{value:+.3f}") + f"<br><small>{span_text(span, '+')}</small>"


def _charts(evaluations: list[Evaluation]) -> str:
    frames = evaluations[0].frames  # Both models answer in the same order.
    stamps = {frame["stamp"] for frame in frames}
    if None not in stamps and len(stamps) == len(frames) and len({frame["sequence"] for frame in frames}) == 1:
        start = min(stamps)
        places, axis = [(frame["stamp"] - start) / SECOND for frame in frames], "seconds"
    else:
        places, axis = list(range(len(frames))), "frame, in the order of playing"
    name = headline(evaluations[0].task, evaluations[0].scores)
    scores = [[frame["scores"].get(name) for frame in each.frames] for each in evaluations]
    times = [[None if f["status"] == "missing" else f["milliseconds"] for f in each.frames] for each in evaluations]
    return chart(name, axis, places, scores) + chart("latency in milliseconds", axis, places, times)


def _pictures(evaluations: list[Evaluation], marks: list[str]) -> str:
    by_number = [{picture.number: picture for picture in each.worst} for each in evaluations]
    return "".join(
        _figure(mark, pictures[worst.number])
        for worst in evaluations[0].worst
        for mark, pictures in zip(marks, by_number, strict=True)
    )


def _figure(mark: str, picture: Picture) -> str:
    name = escape(picture.name)
    return (
        f'<figure><img alt="{name}" src="data:image/jpeg;base64,{base64.b64encode(picture.jpeg).decode()}">'
        f"<figcaption>{mark}{escape(picture.caption)}<br><small>{name}</small></figcaption></figure>"
    )
