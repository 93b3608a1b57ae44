"""The strip of ground between two lines: a lane, or a track."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points, Size
from perception_nodes.core.polylines import between, no_points, rescale, x_at


@dataclass(frozen=True)
class Corridor:
    """A left and a right x for each row. Rows run from near to far, so they decrease."""

    rows: Array
    left: Array
    right: Array

    @classmethod
    def of(cls, left: Points, right: Points, height: int) -> Corridor:
        """On whole rows, from where both lines are present to where one ends or they meet."""
        rows = np.arange(height - 1, -1, -1.0)
        x_left, x_right = x_at(left, rows), x_at(right, rows)
        open_ = x_right > x_left
        near = int(open_.argmax())
        return cls(rows[near:], x_left[near:], x_right[near:]).until(~open_[near:])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Array) -> Corridor:
        return Corridor(self.rows[part], self.left[part], self.right[part])

    def __add__(self, farther: Corridor) -> Corridor:
        pairs = (self.rows, farther.rows), (self.left, farther.left), (self.right, farther.right)
        return Corridor(*map(np.concatenate, pairs))

    @property
    def widths(self) -> Array:
        return np.asarray(self.right - self.left)

    @property
    def sides(self) -> tuple[Points, Points]:
        return np.column_stack([self.left, self.rows]), np.column_stack([self.right, self.rows])

    def widened(self, margin: Array) -> Corridor:
        return Corridor(self.rows, self.left - margin, self.right + margin)

    def until(self, stop: Array, margin: float = 0.0) -> Corridor:
        """The part before the first row where `stop` holds, less `margin` times the width there, in rows."""
        end = len(self)
        if stop.any():
            end = int(stop.argmax())
            if margin:
                end = max(0, end - int(np.ceil(margin * self.widths[end])))
        return self[:end]

    def coverage(self, size: Size) -> Mask:
        """The share of each pixel that lies inside."""
        columns = np.arange(size[0], dtype=np.float32)
        left, right = self.left.astype(np.float32)[:, None], self.right.astype(np.float32)[:, None]
        shares = np.zeros(size[::-1], np.float32)
        inside = np.minimum(columns + 0.5, right) - np.maximum(columns - 0.5, left)
        shares[self.rows.astype(int)] = np.maximum(inside, 0)
        return shares

    def inside(self, width: int) -> Mask:
        """For each of its rows, which cells of a grid of this width lie inside."""
        columns = np.arange(width)
        return np.asarray((columns >= self.left[:, None]) & (columns <= self.right[:, None]))

    def across(self, values: Mask) -> Array:
        """Each row of `values`, a map on this corridor's grid, with zero outside the corridor."""
        return np.asarray(values[self.rows.astype(int)] * self.inside(values.shape[1]))

    def means(self, values: Mask) -> Array:
        """The mean of a map across the corridor on each row, of at least one cell."""
        sums, rows = cv2.integral(values, sdepth=cv2.CV_64F), self.rows.astype(int)
        first = np.minimum(np.maximum(np.ceil(self.left), 0), values.shape[1] - 1).astype(int)
        end = np.minimum(np.maximum(np.floor(self.right), first) + 1, values.shape[1]).astype(int)
        return np.asarray(
            (sums[rows + 1, end] - sums[rows + 1, first] - sums[rows, end] + sums[rows, first]) / (end - first)
        )

    def rescaled(self, grid: Size, size: Size) -> Corridor:
        """From a network's grid to the pixels of its picture."""
        sides = self.sides
        if len(self) >= 2 and self.rows[0] == grid[1] - 1:
            for side in sides:  # Each side goes on from the middle of the bottom cell to the picture's edge.
                side[0] += (side[0] - side[1]) / 2
        left, right = (rescale(side, grid, size) for side in sides)
        return Corridor(left[:, 1], left[:, 0], right[:, 0])

    def outline(self, size: Size) -> Points:
        """A simple polygon within a picture of `size`."""
        left, right = (np.clip(side, 0, np.subtract(size, 1)) for side in self.sides)
        # Both sides meet the picture's border where the corridor leaves it.
        visible = Corridor(left[:, 1], left[:, 0], right[:, 0])
        visible = visible.until((visible.widths < 1) | (np.diff(visible.rows, prepend=np.inf) > -0.02))
        return between(*visible.sides) if len(visible) >= 2 else no_points()
