"""Runs of set cells along the rows of a mask."""

import numpy as np

from perception_nodes.core.arrays import Mask

Run = tuple[int, int]  # These are the first cell and the one past the last.


def row_runs(mask: Mask) -> list[list[Run]]:
    padded = np.zeros((mask.shape[0], mask.shape[1] + 2), bool)
    padded[:, 1:-1] = mask
    rows, columns = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), mask.shape[1] + 1)
    runs: list[list[Run]] = [[] for _ in mask]
    for row, start, end in zip(rows[::2].tolist(), columns[::2].tolist(), columns[1::2].tolist(), strict=True):
        runs[row].append((start, end))
    return runs
