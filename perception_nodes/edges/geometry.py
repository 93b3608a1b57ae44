"""Polygons from the edge network's maps."""

from typing import TypeAlias

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points
from perception_nodes.core.polylines import between, no_points
from perception_nodes.core.runs import Run, row_runs

MIN_OPENING = 2  # cells that neighbouring columns of the safe area must share
MAX_OBSTACLES = 64

# The area so far, a row, its run, the entry that this one continues, and the part that their runs share.
Entry: TypeAlias = tuple[int, int, Run, "Entry | None", Run]


def largest_opening(free: Mask) -> Points:
    """The largest polygon of free cells that has one unbroken span in each column, or in each row.

    Such a polygon is simple and has no holes, so it can never enclose a wire or an aircraft.
    Its corners are centres of free cells.
    """
    by_columns, by_rows = _best_chain(free.T), _best_chain(free)
    return by_columns[1][:, ::-1] if by_columns[0] >= by_rows[0] else by_rows[1]


def _best_chain(free: Mask) -> tuple[int, Points]:
    """The area and outline of the largest stack of overlapping runs, one for each row."""
    best: Entry | None = None
    previous: list[Entry] = []
    for row, runs in enumerate(row_runs(free)):
        current: list[Entry] = []
        for run in runs:
            start, end = run
            if end - start < MIN_OPENING:
                continue
            below, area, shared = None, 0, run
            for entry in previous:
                # Three rows in a row must share an opening, or the two sides would touch on the middle one.
                low, high = entry[4]
                if entry[0] > area and high - start >= MIN_OPENING and end - low >= MIN_OPENING:
                    below, area, (low, high) = entry, entry[0], entry[2]
                    shared = low if low > start else start, high if high < end else end
            current.append((area + end - start, row, run, below, shared))
            if best is None or current[-1][0] > best[0]:
                best = current[-1]
        previous = current
    area, chain = best[0] if best else 0, []
    while best:
        chain.append((best[1], best[2][0], best[2][1] - 1))
        best = best[3]
    if len(chain) < 2:
        return 0, no_points()
    rows, first, last = np.array(chain, float).T
    return area, between(_staircase(first, rows, np.maximum), _staircase(last, rows, np.minimum))


def _staircase(x: Points, rows: Points, inner: np.ufunc) -> Points:
    """One side of the outline. Between two rows it keeps to the columns that both have."""
    shared = inner(x[:-1], x[1:])
    points = np.column_stack([np.repeat(shared, 2), np.column_stack([rows[:-1], rows[1:]]).ravel()])
    moved = np.repeat(np.diff(shared) != 0, 2)
    return np.asarray(points[np.concatenate([[True], moved, [True]])])


def outlines(obstacle: Mask) -> list[Points]:
    """The outer outline of each obstacle, the largest first."""
    # Doubling gives a wire one cell wide an outline with an inside.
    doubled = cv2.resize(obstacle.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer = [contour for index, contour in enumerate(contours) if hierarchy[0, index, 3] < 0]
    found = []
    for contour in sorted(outer, key=cv2.contourArea, reverse=True)[:MAX_OBSTACLES]:
        simpler = cv2.approxPolyDP(contour, 1.5, True)
        found.append((simpler if len(simpler) >= 3 else contour)[:, 0] / 2 - 0.25)
    return found


def outlines_with_least(obstacle: Mask, values: Array) -> list[tuple[Points, float]]:
    """Each obstacle's outline, and the least of `values` on it."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(obstacle.view(np.uint8))
    found = []
    for outline in outlines(obstacle):
        label = labels[round(outline[0, 1]), round(outline[0, 0])]
        x, y, width, height = boxes[label, :4]
        box = np.s_[y : y + height, x : x + width]
        found.append((outline, float(values[box][labels[box] == label].min())))
    return found


def thin_gaps(mask: Mask, width: int) -> Mask:
    """What is not in `mask`, but has it on both sides within `width` cells."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_BLACKHAT, np.ones((width, width), np.uint8)).view(bool)
