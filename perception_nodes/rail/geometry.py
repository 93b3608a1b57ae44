"""From the map of reachable track to stretches of it, each as far as it is in one piece."""

from dataclasses import dataclass

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import smooth
from perception_nodes.core.runs import Run, row_runs

MAX_START_SHARE = 0.3  # The track must begin within this share of the picture above its bottom.
MIN_ROWS = 8
MIN_START_GAUGE_CELLS = 6
MAX_GAP_ROWS = 3
STIFFNESS = 20.0


@dataclass(frozen=True)
class Stretch:
    """Over a facing switch, `way` spans both routes. Where they part, it ends."""

    way: Corridor
    heads: list[Run]  # It divides into these runs on the next row, from left to right. There are none if it just ends.


class TrackMap:
    def __init__(self, reachable: Mask) -> None:
        self.reachable, self._runs = reachable, row_runs(reachable >= 0.5)

    def first(self) -> Stretch | None:
        """The stretch that leads from the camera."""
        lowest = len(self._runs) - 1
        for start in range(lowest, int(lowest * (1 - MAX_START_SHARE)), -1):
            if wide := [run for run in self._runs[start] if run[1] - run[0] >= MIN_START_GAUGE_CELLS]:
                found = self._follow(start, max(wide, key=lambda run: self.reachable[start, run[0] : run[1]].sum()))
                if len(found.way) >= MIN_ROWS or found.heads:
                    return found
        return None

    def branch(self, stretch: Stretch, index: int) -> Stretch:
        return self._follow(int(stretch.way.rows[-1]) - 1, stretch.heads[index])

    def _follow(self, start: int, first: Run) -> Stretch:
        rows, chain, heads = [start], [first], list[Run]()
        for row in range(start - 1, -1, -1):
            (low, high), gap = chain[-1], rows[-1] - row - 1
            # Beyond a gap, only a run that is much like the last one counts.
            least, narrowest = (high - low) / 2 if gap else 0, (high - low) / 4
            runs = [(a, b) for a, b in self._runs[row] if b - a > narrowest and min(b, high) - max(a, low) >= least]
            if len(runs) > 1 or gap > MAX_GAP_ROWS:
                heads = [] if gap else runs
                break
            if runs:
                rows.append(row)
                chain.append(runs[0])
        way = self._refine(np.array(rows), np.array(chain))
        return Stretch(way, heads if len(way) and way.rows[-1] == rows[-1] else [])

    def _refine(self, rows: Array, runs: Array) -> Corridor:
        """Place each border within its cell: a cell's score is the share of it that is track."""
        padded = np.pad(self.reachable[rows], ((0, 0), (1, 1)))
        index, (first, end) = np.arange(len(runs)), runs.T
        left = first + 0.5 - padded[index, first] - padded[index, first + 1]
        right = end - 1.5 + padded[index, end] + padded[index, end + 1]
        every = np.arange(rows[0], rows[-1] - 1, -1.0)
        sides = np.column_stack([np.interp(-every, -rows, side) for side in (left, right)])
        track = Corridor(every, *smooth(sides, np.ones(len(every)), STIFFNESS).T)
        return track.until(track.widths < 0.5)

    def whole(self, track: Corridor) -> Array:
        """The rows on which the picture's sides do not cut a track off."""
        return np.asarray((track.left >= 0.5) & (track.right <= self.reachable.shape[1] - 1.5))

    def widening(self, track: Corridor) -> Array:
        """Where a track is much wider than it was nearer by, which one track in perspective cannot be."""
        # Its first rows may not show its full width.
        known = self.whole(track) & (np.arange(len(track)) >= min(MIN_ROWS, len(track) // 4))
        return np.asarray(track.widths > 1.2 * np.minimum.accumulate(np.where(known, track.widths, np.inf)) + 1.5)
