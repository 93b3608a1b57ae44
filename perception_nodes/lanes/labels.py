"""Lane labels: polylines, or TuSimple's x for each row."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from perception_nodes.core.arrays import IGNORE, Array, Image, Mask, Points
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import draw_line, from_json, to_json, x_at
from perception_nodes.data import labels
from perception_nodes.data.entries import Record
from perception_nodes.data.labels import near_to_far, read_map
from perception_nodes.data.warp import AffineWarp
from perception_nodes.lanes.data import data_sets, labelme
from perception_nodes.lanes.geometry import lane_mask, positions

ABSENT = -2
ROWS = 56  # TuSimple has this many.
# The values of a `way` map, besides IGNORE. A HIDDEN pixel is covered, and so shows no line and no lane.
OTHER, EGO, HIDDEN = 0, 1, 2


@dataclass
class Label(labels.Label):
    lines: list[Points]  # Each runs from near to far.
    rows: Array  # TuSimple's score samples the lines on these rows.
    complete: bool = True  # Otherwise other lines may be unlabelled.
    exact_ends: bool = True  # Otherwise a line may go on beyond its far end.
    edges: list[int] = field(default_factory=list)  # These index the lines that are not paint.
    unsure: list[Points] = field(default_factory=list)  # It is neither right nor wrong to find these.
    way: Mask | None = None  # This shows the ego lane, if that is known better than the lines tell.

    image_key = "raw_file"

    vocabulary, data_set = labelme.VOCABULARY, staticmethod(data_sets.read)

    @classmethod
    def parse(cls, record: Record, folder: Path, space: Mask) -> Label:
        drawn = "polylines" in record
        rows = np.array(record.get("h_samples", []) if drawn else record["h_samples"], np.float64)
        if rows.ndim != 1 or not (np.diff(rows) > 0).all():
            raise ValueError("h_samples must be a list of increasing rows")
        lines = [from_json(line) for line in record["polylines"]] if drawn else _from_rows(record["lanes"], rows)
        painted = record.get("painted", [True] * len(lines))
        if len(painted) != len(lines):
            raise ValueError("painted must have one entry for each lane")
        kept = [index for index, line in enumerate(lines) if len(line) >= 2]
        lines = [near_to_far(lines[index]) for index in kept]
        return cls(
            space,
            lines,
            rows_over(lines, len(space)) if drawn and not len(rows) else rows,
            complete=bool(record.get("complete", True)),
            # Only model-labelled files say whether they are complete, and their lines stop short.
            exact_ends="complete" not in record,
            edges=[place for place, index in enumerate(kept) if not painted[index]],
            unsure=[from_json(line) for line in record.get("unsure", [])],
            way=read_map(folder, record["way"], (space.shape[1], len(space))) if "way" in record else None,
        )

    def sample(self, line: Points) -> Array:
        """A line's x on this label's rows, ABSENT where it is not in the picture."""
        x = x_at(line, self.rows)
        return np.where((x >= 0) & (x < self.size[0]), x, ABSENT)

    def ego_way(self) -> Mask:
        """The `way` map. Where the file has none, the ego lane lies between lines -1 and +1."""
        if self.way is not None:
            return self.way
        sides = dict(zip(positions(self.lines, self.size), self.lines, strict=True))
        if -1 in sides and 1 in sides:
            return lane_mask(sides[-1], sides[1], self.size) if self.complete else np.full_like(self.space, IGNORE)
        return np.full_like(self.space, OTHER if self.complete and not self.lines else IGNORE)

    def corridor(self) -> Corridor | None:
        """The ego lane, row by row."""
        lane = self.ego_way() == EGO
        rows = np.flatnonzero(lane.any(axis=1))[::-1]
        left, right = lane[rows].argmax(axis=1) - 0.5, self.size[0] - 0.5 - lane[rows, ::-1].argmax(axis=1)
        return Corridor(rows.astype(float), left, right) if len(rows) else None

    def record(self) -> Record:
        """TuSimple's form, and polylines too where rows would lose a line or a part of it."""
        sampled = [self.sample(line) for line in self.lines]
        kept = [index for index, x in enumerate(sampled) if np.count_nonzero(x >= 0) >= 2]
        record: Record = {"h_samples": self.rows.tolist()}
        if self.way is not None or any((np.diff(line[:, 1]) >= 0).any() for line in self.lines):
            kept = list(range(len(self.lines)))
            record["polylines"] = [to_json(line) for line in self.lines]
            sampled = [self.sample(from_json(line)) for line in record["polylines"]]
        record["lanes"] = [sampled[index].round(1).tolist() for index in kept]
        if not (self.complete and self.exact_ends):
            record["complete"] = self.complete
        if self.edges:
            record["painted"] = [index not in self.edges for index in kept]
        if self.unsure:
            record["unsure"] = [to_json(line) for line in self.unsure]
        return record if self.way is None else record | {"way": self.way}

    def warped(self, warp: AffineWarp) -> Label:
        middle = np.column_stack([np.full(len(self.rows), self.size[0] / 2), self.rows])
        return replace(
            self,
            space=warp.classes(self.space, IGNORE),
            lines=[warp.points(line) for line in self.lines],
            rows=warp.points(middle)[:, 1],
            unsure=[warp.points(line) for line in self.unsure],
            way=warp.classes(self.ego_way(), IGNORE),
        )

    def draw(self, canvas: Image) -> None:
        for line in self.lines:
            draw_line(canvas, line, (255, 255, 255), self.size[0] / 500)


def _from_rows(lanes: list[list[float]], rows: Array) -> list[Points]:
    lines = []
    for columns in lanes:
        x = np.array(columns, np.float64)
        if x.shape != rows.shape or not np.isfinite(x).all():
            raise ValueError(f"each lane needs one number for each of the {len(rows)} h_samples")
        lines.append(np.column_stack([x, rows])[x >= 0])
    return lines


def rows_over(lines: list[Points], height: int) -> Array:
    """Rows to score free-hand lines on. Each row of sky would count as right, so they begin just above the lines."""
    heights = np.concatenate(lines)[:, 1] if lines else np.array([0, height])
    top, bottom = heights.min() - 0.15 * np.ptp(heights), heights.max()
    return np.unique(np.clip(np.linspace(top, bottom, ROWS), 0, height - 1).astype(int)).astype(np.float64)
