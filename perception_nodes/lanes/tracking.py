"""Keeping each line's id through a sequence."""

from dataclasses import dataclass

import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.polylines import x_at
from perception_nodes.lanes.result import Lane

SAME_LINE = 0.06  # the most that a line moves between frames, as a share of the picture's width
MEMORY = 5  # frames for which a lost line's id is kept; the line itself is not reported


@dataclass
class _Known:
    columns: Array
    unseen: int = 0


class LaneTracker:
    def __init__(self) -> None:
        self._known: dict[int, _Known] = {}
        self._next_id = 1

    def identify(self, lanes: list[Lane], width: int, height: int) -> None:
        """Give each lane the id of the nearest earlier line, or a new one."""
        rows = np.linspace(0, height - 1, 48)
        columns = [x_at(lane.points, rows) / width for lane in lanes]
        earlier = [known.columns for known in self._known.values()]
        distances = _distances(*(np.reshape(lines, (-1, len(rows))) for lines in (columns, earlier))).tolist()
        pairs = sorted(
            (distance, index, number)
            for index, row in enumerate(distances)
            for distance, number in zip(row, self._known, strict=True)
        )
        matched: dict[int, int] = {}
        for distance, index, number in pairs:
            if distance < SAME_LINE and index not in matched and number not in matched.values():
                matched[index] = number
        for known in self._known.values():
            known.unseen += 1
        for index, lane in enumerate(lanes):
            lane.id = matched.get(index, self._next_id)
            self._next_id += index not in matched
            self._known[lane.id] = _Known(columns[index])
        self._known = {number: known for number, known in self._known.items() if known.unseen <= MEMORY}


def _distances(first: Array, second: Array) -> Array:
    """For each pair of lines, their mean distance on the rows that they share."""
    apart = np.abs(first[:, None] - second)
    shared = np.isfinite(apart)
    counts = shared.sum(axis=2)
    return np.where(counts > 0, apart.sum(axis=2, where=shared) / np.maximum(counts, 1), np.inf)
