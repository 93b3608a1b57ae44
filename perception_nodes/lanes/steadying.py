"""Steadying the lines of a sequence: less jitter, no flicker and no ghosts."""

from dataclasses import dataclass

import numpy as np

from perception_nodes.core.arrays import Array, Points, Size
from perception_nodes.core.polylines import x_at
from perception_nodes.lanes.result import Lane

FRAME = 1 / 30  # seconds; taken to have passed where a camera's stamps stand still
SETTLING = 0.08  # seconds over which a line's place is averaged
MAX_PULL = 0.012  # of the picture's width: the most that the past may move a line, which bounds any lag
CONFIRM = 0.09  # seconds for which a new line must be seen
REMEMBER = 0.16  # seconds for which a lost line stays


@dataclass
class Line:
    id: int
    points: Points  # from near to far
    confidence: float  # 0 if this frame does not show it
    columns: Array  # for each row of the grid; NaN beyond the line's ends
    speeds: Array  # of those, in cells a second
    age: float  # seconds for which it has been seen
    unseen: float = 0.0


class Steadier:
    """An alpha-beta filter on each row of each line. It follows steady motion, as in a lane change, without lag."""

    def __init__(self) -> None:
        self._lines: dict[int, Line] = {}
        self._started = False

    def update(self, lanes: list[Lane], elapsed: float, grid: Size) -> list[Line]:
        """The lines to report, from those of one frame with their ids. Remembered ones come last."""
        rows = np.arange(grid[1], dtype=float)
        earlier, lines = self._lines, {}
        for lane in lanes:
            if before := earlier.get(lane.id):
                lines[lane.id] = _followed(before, lane, elapsed, rows, grid[0])
            else:
                age = elapsed if self._started else CONFIRM
                columns = x_at(lane.points, rows)
                lines[lane.id] = Line(lane.id, lane.points, lane.confidence, columns, 0 * rows, age)
        # When all lines go at once the view has changed, and nothing is worth remembering.
        if any(line.age >= CONFIRM for number, line in lines.items() if number in earlier):
            for number, line in earlier.items():
                if number not in lines and line.age >= CONFIRM and line.unseen + elapsed <= REMEMBER:
                    line.confidence, line.unseen = 0.0, line.unseen + elapsed
                    line.points = _moved(line.points, line.speeds * elapsed, rows)
                    line.columns = line.columns + line.speeds * elapsed
                    lines[number] = line
        self._lines, self._started = lines, True
        return [line for line in lines.values() if line.age >= CONFIRM]


def _moved(points: Points, shifts: Array, rows: Array) -> Points:
    return np.column_stack([points[:, 0] + np.interp(points[:, 1], rows, shifts), points[:, 1]])


def _spread(values: Array, rows: Array) -> Array:
    """Rows without a value take their nearest neighbours'."""
    known = np.isfinite(values)
    return np.asarray(np.interp(rows, rows[known], values[known])) if known.any() else 0 * rows


def _followed(before: Line, lane: Lane, elapsed: float, rows: Array, width: int) -> Line:
    columns = x_at(lane.points, rows)
    surprise = _spread(columns - before.columns - before.speeds * elapsed, rows)
    alpha = 1 - np.exp(-elapsed / SETTLING)
    beta = alpha**2 / (2 - alpha)
    pull = (alpha - 1) * surprise
    pull *= min(1, MAX_PULL * width / max(np.abs(pull).max(), 1e-9))
    speeds = before.speeds + beta * surprise / elapsed
    return Line(lane.id, _moved(lane.points, pull, rows), lane.confidence, columns + pull, speeds, before.age + elapsed)
