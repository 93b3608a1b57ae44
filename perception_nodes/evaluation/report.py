"""`metrics.json`, and `report.html`: one file with no scripts and no outside links."""

import base64
import json
from html import escape
from pathlib import Path

from perception_nodes.core.files import replacing
from perception_nodes.evaluation.scoring import Evaluation
from perception_nodes.tasks import part

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
table { border-collapse: collapse } th, td { padding: .3rem .9rem .3rem 0; text-align: left }
td { border-top: 1px solid #d8dde4; font-variant-numeric: tabular-nums } .note { color: #5b6675 }
.frames { display: grid; grid-template-columns: repeat(auto-fill, minmax(20rem, 1fr)); gap: 1rem }
figure { margin: 0 } img, svg { width: 100% } figcaption { overflow-wrap: anywhere }
svg text { font-size: 12px; fill: #5b6675 }
"""


def write_results(evaluation: Evaluation, about: dict[str, str], folder: Path) -> Path:
    """`about` says what was scored. Returns the report's path."""
    with replacing(folder / "metrics.json") as draft:
        draft.write_text(json.dumps({**about, **evaluation.to_json()}, indent=1), encoding="utf-8")
    with replacing(folder / "report.html") as draft:
        draft.write_text(_page(evaluation, about), encoding="utf-8", errors="replace")
    return folder / "report.html"


def _page(evaluation: Evaluation, about: dict[str, str]) -> str:
    metrics = part(evaluation.task, "metrics")
    statuses = ", ".join(f"{count} {status}" for status, count in evaluation.statuses.items())
    facts = {**about, "frames": f"{len(evaluation.frames)} ({statuses})"}
    fact_rows = "".join(f"<tr><td>{escape(key)}<td>{escape(value)}" for key, value in facts.items())
    score_rows = "".join(
        f"<tr><td>{name}<td><b>{evaluation.scores[name]:.3f}</b><td>{low:.3f} to {high:.3f}"
        f"<td class=note>{escape(metrics.MEANINGS[name])}"
        for name, (low, high) in evaluation.intervals.items()
    )
    headline = next((name for name in metrics.HEADLINES if name in evaluation.scores), "")
    pictures = "".join(
        f'<figure><img alt="" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'
        f"<figcaption>{figure:.3f} &middot; {escape(name)}</figcaption></figure>"
        for figure, name, jpeg in evaluation.worst
    )
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{evaluation.task} report</title><style>{STYLE}</style>
<h1>Report: {evaluation.task}</h1><table>{fact_rows}</table>
<h2>Scores</h2><table><tr><th>figure<th>score<th>95 % interval<th>meaning{score_rows}</table>
<p class=note>Intervals come from resampling frames. They are too narrow where frames resemble each other.</p>
<h2>Frame by frame</h2>
{_chart(headline, [frame["scores"].get(headline) for frame in evaluation.frames], 1.0)}
{_chart("milliseconds", [frame["milliseconds"] for frame in evaluation.frames], 1.0)}
<h2>Worst frames</h2><p class=note>White is the label, magenta the mask, green the safe area.</p>
<div class=frames>{pictures}</div></html>
"""


def _chart(title: str, values: list[float | None], least_top: float) -> str:
    top = max([least_top, *(value for value in values if value is not None)])
    dots = "".join(
        f"M{50 + 940 * (index + 0.5) / len(values):.1f} {120 - 95 * value / top:.1f}h0"
        for index, value in enumerate(values)
        if value is not None
    )
    return (
        f'<svg viewBox="0 0 1000 140" role="img" aria-label="{title} for each frame"><text x="50" y="14">{title}</text>'
        f'<text x="0" y="29">{top:.4g}</text><text x="0" y="124">0</text>'
        '<path d="M50 25H990M50 120H990" stroke="#d8dde4"/>'
        f'<path d="{dots}" stroke="#1763c6" stroke-width="5" stroke-linecap="round"/></svg>'
    )
