"""Following the lines through a sequence: lasting ids, less jitter, no flicker and no ghosts."""

from dataclasses import dataclass, replace

import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points, Size
from perception_nodes.core.polylines import x_at
from perception_nodes.lanes.result import Lane

USUAL_FRAME_SECONDS = 1 / 30  # This much is taken to have passed where a camera's stamps stand still.
SMOOTHING_SECONDS = 0.08
CONFIRM_SECONDS = 0.09  # A new line is reported once it has been seen for this long.
REMEMBER_SECONDS = 0.16  # A lost line or obstacle still counts for this long.
KEEP_ID_SECONDS = 0.18
MAX_STEP_SHARE = 0.06  # Between two frames, a line moves by at most this share of the picture's width.
MAX_PULL_SHARE = 0.012  # The past moves a line by at most this share of the width, which bounds any lag.
MATCHED_ROWS = 48


@dataclass
class _Line:
    lane: Lane
    measured: Array  # This is where it was last seen, on MATCHED_ROWS rows, in shares of the picture's width.
    columns: Array  # This is its smoothed place on each row of the grid, and NaN beyond its ends.
    speeds: Array  # The columns move by this many cells a second.
    seen_seconds: float  # It is 0 once the line is lost, and only its id is kept.
    unseen_seconds: float = 0.0


class LaneTracker:
    """An alpha-beta filter on each row of each line. It follows steady motion, as in a lane change, without lag."""

    def __init__(self, grid: Size) -> None:
        self._width, self._rows = grid[0], np.arange(grid[1], dtype=float)
        self._lines: dict[int, _Line] = {}
        self._last_id = 0
        self._started = False
        self._clear_seconds = np.full(grid[::-1], np.inf)

    def obstacles(self, blocked: Mask, elapsed: float) -> Mask:
        """The cells that are blocked or just were, since an obstacle that one frame misses is still there."""
        self._clear_seconds = np.where(blocked, 0, self._clear_seconds + (elapsed or USUAL_FRAME_SECONDS))
        return self._clear_seconds <= REMEMBER_SECONDS

    def lines(self, seen: list[Lane], elapsed: float) -> list[Lane]:
        """The lines to report, with their ids, from those that one frame shows. Remembered ones come last."""
        elapsed = elapsed or USUAL_FRAME_SECONDS
        measured = [x_at(lane.points, np.linspace(0, self._rows[-1], MATCHED_ROWS)) / self._width for lane in seen]
        earlier, ids, lines = self._lines, self._match(measured), {}
        for index, lane in enumerate(seen):
            self._last_id += index not in ids
            lane.id, columns = ids.get(index, self._last_id), x_at(lane.points, self._rows)
            seen_seconds = elapsed if self._started else CONFIRM_SECONDS
            lines[lane.id] = _Line(lane, measured[index], columns, np.zeros_like(columns), seen_seconds)
            if index in ids and earlier[lane.id].seen_seconds:
                self._smooth(lines[lane.id], earlier[lane.id], elapsed)
        # When all lines go at once the view has changed, and nothing is worth remembering.
        same_view = any(lines[number].seen_seconds >= CONFIRM_SECONDS for number in ids.values())
        for number, line in earlier.items():
            if number not in lines and line.unseen_seconds + elapsed <= KEEP_ID_SECONDS:
                lines[number] = self._coast(line, elapsed, same_view)
        self._lines, self._started = lines, True
        return [line.lane for line in lines.values() if line.seen_seconds >= CONFIRM_SECONDS]

    def _match(self, measured: list[Array]) -> dict[int, int]:
        """The id of the nearest earlier line, by the index of each new line that has one."""
        earlier = [line.measured for line in self._lines.values()]
        apart = np.abs(np.reshape(measured, (-1, 1, MATCHED_ROWS)) - np.reshape(earlier, (-1, MATCHED_ROWS)))
        shared_rows = np.isfinite(apart).sum(axis=2)
        distances = np.where(shared_rows > 0, np.nansum(apart, axis=2) / np.maximum(shared_rows, 1), np.inf)
        ids, numbers = dict[int, int](), list(self._lines)
        for index, other in sorted(
            np.argwhere(distances < MAX_STEP_SHARE).tolist(), key=lambda at: distances[tuple(at)]
        ):
            if index not in ids and numbers[other] not in ids.values():
                ids[index] = numbers[other]
        return ids

    def _smooth(self, line: _Line, before: _Line, elapsed: float) -> None:
        """Pull a line that was just seen towards where its past predicts it."""
        innovation = line.columns - before.columns - before.speeds * elapsed
        # Rows that only one of the two frames shows take the innovation of their nearest neighbours.
        known = np.isfinite(innovation)
        innovation = np.interp(self._rows, self._rows[known], innovation[known]) if known.any() else 0 * self._rows
        alpha = 1 - np.exp(-elapsed / SMOOTHING_SECONDS)
        beta = alpha**2 / (2 - alpha)
        pull = (alpha - 1) * innovation
        pull *= min(1, MAX_PULL_SHARE * self._width / max(np.abs(pull).max(), 1e-9))
        line.lane.points, line.columns = self._shifted(line.lane.points, pull), line.columns + pull
        line.speeds, line.seen_seconds = before.speeds + beta * innovation / elapsed, before.seen_seconds + elapsed

    def _coast(self, line: _Line, elapsed: float, same_view: bool) -> _Line:
        """Move a line that this frame does not show on at its last speed."""
        step, line.unseen_seconds = line.speeds * elapsed, line.unseen_seconds + elapsed
        if not same_view or line.seen_seconds < CONFIRM_SECONDS or line.unseen_seconds > REMEMBER_SECONDS:
            return replace(line, seen_seconds=0.0)
        lane = replace(line.lane, points=self._shifted(line.lane.points, step), confidence=0.0)
        return replace(line, lane=lane, columns=line.columns + step)

    def _shifted(self, points: Points, shifts: Array) -> Points:
        return np.column_stack([points[:, 0] + np.interp(points[:, 1], self._rows, shifts), points[:, 1]])
