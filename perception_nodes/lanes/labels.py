"""Lane labels, in TuSimple's format."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from perception_nodes.core.arrays import IGNORE, Array, Image, Mask, Points
from perception_nodes.core.polylines import draw_line, from_json, x_at
from perception_nodes.data import labels
from perception_nodes.data.entries import Record
from perception_nodes.data.labels import near_to_far
from perception_nodes.data.warp import AffineWarp
from perception_nodes.lanes.data import data_sets, labelme

ABSENT = -2
ROWS = 56  # TuSimple has this many.


@dataclass
class Label(labels.Label):
    lines: list[Points]  # Each runs from near to far.
    rows: Array  # The file samples the lines on these rows.
    complete: bool = True  # Otherwise other lines may be unlabelled.
    exact_ends: bool = True  # Otherwise a line may go on beyond its far end.
    kerbs: list[int] = field(default_factory=list)  # These index the lines that are not paint.

    image_key = "raw_file"

    vocabulary, data_set = labelme.VOCABULARY, staticmethod(data_sets.read)

    @classmethod
    def parse(cls, record: Record, folder: Path, space: Mask) -> Label:
        if "polylines" in record:
            drawn = [near_to_far(line) for line in map(from_json, record["polylines"]) if len(line) >= 2]
            return cls(space, drawn, _rows_over(drawn, len(space)))
        rows = np.array(record["h_samples"], np.float64)
        if rows.ndim != 1 or not (np.diff(rows) > 0).all():
            raise ValueError("h_samples must be a list of increasing rows")
        lines: list[Points] = []
        kerbs: list[int] = []
        painted = record.get("painted", [True] * len(record["lanes"]))
        if len(painted) != len(record["lanes"]):
            raise ValueError("painted must have one entry for each lane")
        for columns, is_paint in zip(record["lanes"], painted, strict=True):
            x = np.array(columns, np.float64)
            if x.shape != rows.shape or not np.isfinite(x).all():
                raise ValueError(f"each lane needs one number for each of the {len(rows)} h_samples")
            if np.count_nonzero(x >= 0) >= 2:
                kerbs += [] if is_paint else [len(lines)]
                lines.append(np.column_stack([x, rows])[x >= 0][::-1])
        # Only model-labelled files say whether they are complete, and their lines stop short.
        return cls(space, lines, rows, bool(record.get("complete", True)), "complete" not in record, kerbs)

    def sample(self, line: Points) -> Array:
        """A line's x on this label's rows, ABSENT where it is not in the picture."""
        x = x_at(line, self.rows)
        return np.where((x >= 0) & (x < self.size[0]), x, ABSENT)

    def record(self) -> Record:
        sampled = [self.sample(line) for line in self.lines]
        kept = [index for index, x in enumerate(sampled) if np.count_nonzero(x >= 0) >= 2]
        record = {"h_samples": self.rows.tolist(), "lanes": [sampled[index].round(1).tolist() for index in kept]}
        if not (self.complete and self.exact_ends):
            record |= {"complete": self.complete, "painted": [index not in self.kerbs for index in kept]}
        return record

    def warped(self, warp: AffineWarp) -> Label:
        middle = np.column_stack([np.full(len(self.rows), self.size[0] / 2), self.rows])
        lines = [warp.points(line) for line in self.lines]
        return replace(self, space=warp.classes(self.space, IGNORE), lines=lines, rows=warp.points(middle)[:, 1])

    def draw(self, canvas: Image) -> None:
        for line in self.lines:
            draw_line(canvas, line, (255, 255, 255), self.size[0] / 500)


def _rows_over(lines: list[Points], height: int) -> Array:
    """Rows to score free-hand lines on. Each row of sky would count as right, so they begin just above the lines."""
    heights = np.concatenate(lines)[:, 1] if lines else np.array([0, height])
    top, bottom = heights.min() - 0.15 * np.ptp(heights), heights.max()
    return np.unique(np.clip(np.linspace(top, bottom, ROWS), 0, height - 1).astype(int)).astype(np.float64)
