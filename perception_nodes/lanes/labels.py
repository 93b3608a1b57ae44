"""Lane labels, in TuSimple's format."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from perception_nodes.core import labels
from perception_nodes.core.arrays import Array, Image, Mask, Points
from perception_nodes.core.entries import Entry, Record
from perception_nodes.core.labelme import Vocabulary
from perception_nodes.core.labels import IGNORE, near_to_far
from perception_nodes.core.polylines import draw_line, from_json, x_at
from perception_nodes.core.view import View
from perception_nodes.lanes import data_sets, shapes

ABSENT = -2
ROWS = 56  # as in TuSimple


@dataclass
class Label(labels.Label):
    lines: list[Points]  # each from near to far
    rows: Array  # where the file samples them
    complete: bool = True  # false: other lines may be unlabelled
    exact_ends: bool = True  # false: a line may go on beyond its far end
    kerbs: list[int] = field(default_factory=list)  # indices of the lines that are not paint

    image_key = "raw_file"

    @staticmethod
    def vocabulary() -> Vocabulary:
        return shapes.VOCABULARY

    @staticmethod
    def data_set(path: Path) -> list[Entry] | None:
        return data_sets.read(path)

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

    def warped(self, view: View) -> Label:
        middle = np.column_stack([np.full(len(self.rows), self.size[0] / 2), self.rows])
        lines = [view.points(line) for line in self.lines]
        return replace(self, space=view.classes(self.space, IGNORE), lines=lines, rows=view.points(middle)[:, 1])

    def draw(self, canvas: Image) -> None:
        for line in self.lines:
            draw_line(canvas, line, (255, 255, 255), self.size[0] / 500)


def _rows_over(lines: list[Points], height: int) -> Array:
    """Rows to score free-hand lines on. Each row of sky would count as right, so they begin just above the lines."""
    heights = np.concatenate(lines)[:, 1] if lines else np.array([0, height])
    top, bottom = heights.min() - 0.15 * np.ptp(heights), heights.max()
    return np.unique(np.clip(np.linspace(top, bottom, ROWS), 0, height - 1).astype(int)).astype(np.float64)
