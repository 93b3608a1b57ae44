"""Where lines end towards the horizon. There they crowd into a few cells, so each trace alone ends badly.

A trace is an array of x, y and score for each step, on the network's grid.
"""

import math

import numpy as np

from perception_nodes.core.arrays import Array, Mask, size_of

APEX_ROWS = 2.0  # An arch's width is measured this far below its apex.
MAX_APEX_CELLS = 16.0  # Narrower than this, it is two lines that meet, and no hairpin.
CROWDED_STEPS = 3  # This many steps before such an apex are already bent towards the other line.
USUAL_END_SHARE = 0.033  # On average over its four training drives, TuSimple's labels end at this lane width.
USUAL_END_WEIGHT = 0.5  # The traces' own ends count for the rest.
MAX_END_SHIFT_ROWS = 3.0
MIN_RISE = 0.15  # A far end whose direction has a smaller sine runs across the picture, and not to the horizon.


def split_at_apex(trace: Array, ego: Mask) -> list[Array]:
    """Two lines that meet at the horizon can be traced as one, up the first and down the second. Others give []."""
    y = trace[:, 1]
    apex = int(y.argmin())
    if min(y.item(0), y.item(-1)) <= y.item(apex) + APEX_ROWS:
        return []
    column, row = np.clip(np.rint(trace[apex, :2] - (0, APEX_ROWS)), 0, np.subtract(size_of(ego), 1)).astype(int)
    if ego[row, column] > 0.5:  # The lane passes beyond it, so it is the inner line of a hairpin.
        return []
    low = np.flatnonzero(y > y[apex] + APEX_ROWS)
    before, after = low[low < apex], low[low > apex]
    if abs(trace[after[0], 0] - trace[before[-1], 0]) > MAX_APEX_CELLS:
        return []
    return [trace[: max(0, apex + 1 - CROWDED_STEPS)], trace[apex + CROWDED_STEPS :][::-1]]


def align_far_ends(traces: list[Array], width: int) -> list[Array]:
    """The lines of one road are seen about equally far. Those that nearly end on a common row are made to."""
    rising = [trace for trace in traces if 1 < trace.item(-1, 0) < width - 2 and _direction(trace)[1] < -MIN_RISE]
    if len(rising) < 2:
        return traces
    ends = sorted(trace.item(-1, 1) for trace in rising)
    row = (ends[len(ends) // 2] + ends[(len(ends) - 1) // 2]) / 2
    # The two steepest lines are neighbours, and the lane between them narrows evenly up the picture.
    first, second = sorted(rising, key=lambda trace: abs(_near_slope(trace)))[:2]
    top = max(first.item(-1, 1), second.item(-1, 1)) + 2
    rows = top, min(top + 8, first.item(0, 1), second.item(0, 1))
    one, other = (np.interp(rows, trace[::-1, 1], trace[::-1, 0]) for trace in (first, second))
    far, near = np.abs(one - other).tolist()
    if near > far + 1 and rows[1] > top + 2:
        usual = top + (USUAL_END_SHARE * width - far) * (rows[1] - top) / (near - far)
        row += USUAL_END_WEIGHT * (usual - row) * (abs(usual - row) < MAX_END_SHIFT_ROWS)
    near_row = {id(trace) for trace in rising if abs(trace[-1, 1] - row) < MAX_END_SHIFT_ROWS and trace[0, 1] > row + 4}
    return [_ended(trace, max(row, -0.5)) if id(trace) in near_row else trace for trace in traces]


def _direction(trace: Array) -> tuple[float, float]:
    """That of the last few steps but one."""
    x, y, _ = (trace[-2] - trace[-min(len(trace), 7)]).tolist()
    length = math.hypot(x, y) + 1e-9
    return x / length, y / length


def _near_slope(trace: Array) -> float:
    x, y, _ = (trace[0] - trace[len(trace) // 2]).tolist()
    return float(x / max(y, 1e-3))


def _ended(trace: Array, row: float) -> Array:
    """The trace, cut or continued to a row. Its last step is redone in any case."""
    (dx, dy), last = _direction(trace), len(trace) - 2
    while last > 1 and trace.item(last, 1) < row + 0.3:
        last -= 1
    x, y, score = trace[last].tolist()
    ended = trace[: last + 2].copy()
    ended[-1] = x + (row - y) * dx / dy, row, score
    return ended
