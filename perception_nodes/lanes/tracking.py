"""Following the lines through a sequence: lasting ids, less jitter, no flicker and no ghosts."""

import math
from dataclasses import dataclass, replace

import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points, Size
from perception_nodes.core.sequence import USUAL_FRAME_SECONDS
from perception_nodes.lanes.geometry import arc_lengths
from perception_nodes.lanes.result import Lane

SMOOTHING_SECONDS = 0.065
CONFIRM_SECONDS = 0.09  # A new line is confirmed once it has been seen for this long.
REMEMBER_SECONDS = 0.16  # A lost line still counts for this long.
KEEP_ID_SECONDS = 0.18
MAX_STEP_SHARE = 0.045  # Between two frames, a line moves across itself by at most this share of the picture's width.
MAX_PULL_SHARE = 0.008  # The past moves a line by at most this share of the width, which bounds any lag.
MATCH_STEP = 4
POINTS = 40  # Every line is resampled to this many, so that all can be compared at once.
_INDICES = np.arange(POINTS, dtype=float)
_NEXT, _PREVIOUS = np.minimum(np.arange(POINTS) + 1, POINTS - 1), np.maximum(np.arange(POINTS) - 1, 0)


@dataclass
class _Line:
    """Points and directions are x + iy."""

    lane: Lane
    points: Array
    normals: Array
    speeds: Array  # Each point moves along its normal by this many cells a second.
    seen_seconds: float  # It is 0 once the line is lost, and only its id is kept.
    unseen_seconds: float = 0.0


class LaneTracker:
    """An alpha-beta filter across each line, at each of its points. It follows steady motion without lag."""

    def __init__(self, grid: Size) -> None:
        self._width = grid[0]
        self._lines: dict[int, _Line] = {}
        self._last_id = 0
        self._started = False

    def lines(self, seen: list[Lane], elapsed: float) -> list[Lane]:
        """The lines of one frame with their ids, and then those that are only remembered."""
        elapsed = elapsed or USUAL_FRAME_SECONDS
        earlier, new = self._lines, [self._begin(lane, elapsed) for lane in seen]
        for line in earlier.values():
            line.points = line.points + line.normals * line.speeds * elapsed
        self._match(new, list(earlier.values()), elapsed)
        for line in new:
            if not line.lane.id:
                line.lane.id = self._last_id = self._last_id + 1
        lines = {line.lane.id: line for line in new}
        # When all lines go at once the view has changed, and nothing is worth remembering.
        same_view = any(line.seen_seconds >= CONFIRM_SECONDS for number, line in lines.items() if number in earlier)
        for number, line in earlier.items():
            line.unseen_seconds += elapsed
            if number not in lines and line.unseen_seconds <= KEEP_ID_SECONDS:
                remembered = same_view and self.confirmed(line.lane) and line.unseen_seconds <= REMEMBER_SECONDS
                line.lane.confidence, line.seen_seconds = 0.0, line.seen_seconds * remembered
                lines[number] = line
        self._lines, self._started = lines, True
        return [replace(line.lane, points=_as_points(line.points)) for line in lines.values() if line.seen_seconds]

    def confirmed(self, lane: Lane) -> bool:
        """Whether a line has lasted long enough to be no ghost."""
        return self._lines[lane.id].seen_seconds >= CONFIRM_SECONDS

    def _begin(self, lane: Lane, elapsed: float) -> _Line:
        lengths = arc_lengths(lane.points)
        points = np.interp(_INDICES * (lengths[-1] / (POINTS - 1)), lengths, lane.points[:, 0] + 1j * lane.points[:, 1])
        steps = points[_NEXT] - points[_PREVIOUS]
        normals = 1j * steps / (np.abs(steps) + 1e-9)
        return _Line(
            replace(lane, id=0), points, normals, np.zeros(POINTS), elapsed if self._started else CONFIRM_SECONDS
        )

    def _match(self, new: list[_Line], earlier: list[_Line], elapsed: float) -> None:
        """Give each new line the id of the nearest earlier one, and smooth it with that one's past."""
        if not new or not earlier:
            return
        now, before = (np.array([line.points for line in lines]) for lines in (new, earlier))
        # A few points of each new line are enough to tell which it is.
        _, across, shared = _compare(now[:, None, ::MATCH_STEP], before, np.array([line.normals for line in earlier]))
        counts = shared.sum(axis=2)
        costs = (np.abs(across) * shared).sum(axis=2) / np.maximum(counts, 1)
        pairs = np.argwhere((costs < MAX_STEP_SHARE * self._width) & (counts > 0)).tolist()
        matched: dict[int, int] = {}
        for index, other in sorted(pairs, key=lambda pair: costs.item(*pair) / counts.item(*pair)):
            if index not in matched and other not in matched.values():
                matched[index], new[index].lane.id = other, earlier[other].lane.id
        if followed := [
            (new[index], earlier[other]) for index, other in matched.items() if earlier[other].seen_seconds
        ]:
            self._smooth(followed, elapsed)

    def _smooth(self, pairs: list[tuple[_Line, _Line]], elapsed: float) -> None:
        """Pull each line that was just seen towards where its past predicts it."""
        now, before, past_normals = np.array([(a.points, b.points, b.normals) for a, b in pairs]).swapaxes(0, 1)
        nearest, across, shared = _compare(now, before, past_normals)
        alpha = 1 - math.exp(-elapsed / SMOOTHING_SECONDS)
        beta = alpha**2 / (2 - alpha)
        for (line, past), at, apart, known in zip(pairs, nearest, across, shared, strict=True):
            # Points that only this frame shows take the innovation of their nearest neighbours.
            innovation = np.interp(_INDICES, _INDICES[known], apart[known])
            pull = (alpha - 1) * min(1, MAX_PULL_SHARE * self._width / ((1 - alpha) * np.abs(innovation).max() + 1e-9))
            # A line that runs across the picture may have swapped its ends, and so its normals.
            sense = 1 if at[-1] >= at[0] else -1
            line.points = line.points + sense * pull * innovation * line.normals
            line.speeds = sense * (past.speeds[at] + beta / elapsed * innovation)
            line.seen_seconds = past.seen_seconds + elapsed


def _compare(points: Array, lines: Array, normals: Array) -> tuple[Array, Array, Mask]:
    """For points and the lines that they broadcast with: the nearest point's index, the way across, and any overlap."""
    flat, corners = _as_points(points), _as_points(lines)
    # These are the squared distances, less a term that is the same for each of a point's candidates.
    nearest = ((lines.real**2 + lines.imag**2)[:, None] - 2 * flat @ corners.swapaxes(1, 2)).argmin(axis=-1)
    at = nearest + POINTS * np.arange(len(lines))[:, None]
    apart = (points - lines.take(at)) * normals.take(at).conj()
    return nearest, apart.real, ((nearest > 0) & (nearest < POINTS - 1)) | (np.abs(apart.imag) < 1)


def _as_points(values: Array) -> Points:
    return np.ascontiguousarray(values).view(np.float64).reshape(*values.shape, 2)
