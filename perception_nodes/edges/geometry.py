"""Polygons from the edge network's maps."""

from dataclasses import dataclass

import cv2
import numpy as np

from perception_nodes.core.arrays import Mask, Points
from perception_nodes.core.polylines import between, no_points
from perception_nodes.core.runs import Run, row_runs

NEARLY_ALL = 0.99
MIN_OPENING_CELLS = 2  # Neighbouring rows of the safe area must share this many cells.


@dataclass(slots=True)
class Chain:
    """A stack of overlapping runs, one for each row, as its last run and the chain before that."""

    area: int
    row: int
    run: Run
    shared: Run  # These are the cells that the last run has in common with the one before.
    before: "Chain | None"


def largest_opening(free: Mask) -> Points:
    """The largest polygon of free cells that has one unbroken span in each column, or in each row.

    Such a polygon is simple and has no holes, so it can never enclose a wire or an aircraft.
    Its corners are centres of free cells.
    """
    by_columns = _best_chain(free.T)
    # A chain of rows can gain next to nothing where the columns hold nearly all that is free.
    by_rows = by_columns if by_columns.area >= NEARLY_ALL * np.count_nonzero(free) else _best_chain(free)
    return _outline(by_columns)[:, ::-1] if by_columns.area >= by_rows.area else _outline(by_rows)


def _best_chain(free: Mask) -> Chain:
    best, previous = Chain(0, 0, (0, 0), (0, 0), None), list[Chain]()
    for row, runs in enumerate(row_runs(free)):
        chains = []
        for run in runs:
            if run[1] - run[0] >= MIN_OPENING_CELLS:
                chains.append(chain := _extended(previous, row, run))
                if chain.area > best.area:
                    best = chain
        previous = chains
    return best


def _extended(chains: list[Chain], row: int, run: Run) -> Chain:
    """The largest of the previous row's chains that a run can continue, with that run added."""
    (start, end), before, area = run, None, 0
    for chain in chains:
        # Three rows in a row must share an opening, or the two sides would touch on the middle one.
        low, high = chain.shared
        if chain.area > area and high - start >= MIN_OPENING_CELLS and end - low >= MIN_OPENING_CELLS:
            before, area = chain, chain.area
    shared = (max(start, before.run[0]), min(end, before.run[1])) if before else run
    return Chain(area + end - start, row, run, shared, before)


def _outline(chain: Chain | None) -> Points:
    spans = []
    while chain:
        spans.append((chain.row, chain.run[0], chain.run[1] - 1))
        chain = chain.before
    if len(spans) < 2:
        return no_points()
    rows, first, last = np.array(spans, float).T
    return between(_staircase(first, rows, np.maximum), _staircase(last, rows, np.minimum))


def _staircase(x: Points, rows: Points, inner: np.ufunc) -> Points:
    """One side of the outline. Between two rows it keeps to the columns that both have."""
    shared = inner(x[:-1], x[1:])
    points = np.column_stack([np.repeat(shared, 2), np.column_stack([rows[:-1], rows[1:]]).ravel()])
    moved = np.repeat(np.diff(shared) != 0, 2)
    return np.asarray(points[np.concatenate([[True], moved, [True]])])


def thin_gaps(mask: Mask, width: int) -> Mask:
    """What is not in `mask`, but has it on both sides within `width` cells."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_BLACKHAT, np.ones((width, width), np.uint8)).view(bool)
