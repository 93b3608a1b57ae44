"""From the map of reachable track to two rails, and where they stop being one track."""

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import smooth
from perception_nodes.core.runs import Run, overlap, row_runs

START_ZONE = 0.3  # the track must begin within this share of the picture above its bottom
MIN_ROWS = 8
MIN_GAUGE = 6  # cells, where the track begins
STIFFNESS = 20.0


def follow_track(reachable: Mask) -> tuple[Corridor, bool] | None:
    """Follow the track up from the bottom. Also says whether it ends by dividing in two."""
    runs = row_runs(reachable >= 0.5)
    lowest = len(runs) - 1
    for start in range(lowest, int(lowest * (1 - START_ZONE)), -1):
        wide = [run for run in runs[start] if run[1] - run[0] >= MIN_GAUGE]
        if not wide:
            continue
        chain, divided = _chain(runs, start, max(wide, key=lambda run: reachable[start, run[0] : run[1]].sum()))
        if len(chain) >= MIN_ROWS or divided:
            return _refine(reachable, start, np.array(chain)), divided
    return None


def _chain(runs: list[list[Run]], start: int, first: Run) -> tuple[list[Run], bool]:
    chain = [first]
    for row in range(start - 1, -1, -1):
        touching = [run for run in runs[row] if overlap(run, chain[-1]) >= 0]
        branches = [run for run in touching if run[1] - run[0] > (chain[-1][1] - chain[-1][0]) / 4]
        if len(branches) != 1:
            return chain, len(branches) > 1
        chain.append(branches[0])
    return chain, False


def _refine(reachable: Mask, start: int, runs: Array) -> Corridor:
    """Place each border within its cell: a cell's score is the share of it that is track."""
    rows = start - np.arange(len(runs))
    padded = np.pad(reachable[rows], ((0, 0), (1, 1)))
    index, (first, end) = np.arange(len(runs)), runs.T
    left = first + 0.5 - padded[index, first] - padded[index, first + 1]
    right = end - 1.5 + padded[index, end] + padded[index, end + 1]
    left, right = smooth(np.column_stack([left, right]), np.ones(len(runs)), STIFFNESS).T
    track = Corridor(rows.astype(float), left, right)
    return track.until(track.widths < 0.5)


def widening(track: Corridor, grid_width: int) -> Array:
    """Where the track is much wider than it was nearer by, which one track in perspective cannot be."""
    # Its first rows, and those that the picture's side cuts off, do not show its full width.
    partial = (track.left < 0.5) | (track.right > grid_width - 1.5) | (np.arange(len(track)) < MIN_ROWS)
    narrowest = np.minimum.accumulate(np.where(partial, np.inf, track.widths))
    return np.asarray(track.widths > 1.2 * narrowest + 1.5)
