"""The gauge on each row, where the routes of a switch overlap and the map shows only the span of both."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.corridor import Corridor

# Each pair is the gauge as a share of the span: the middle of what is tried, and how far the search goes either way.
NEAR_END_SHARES, FAR_END_SHARES, FROG_SHARES = (0.82, 0.22), (0.65, 0.45), (0.5, 0.08)
SEARCH_GRID = np.stack(np.meshgrid(*[np.linspace(-1, 1, 17)] * 2), 2).reshape(-1, 2)
SEARCH_ZOOMS = (1, 0.15)  # The second pass searches finely around the first one's best.
MAX_ROWS = 32
WIDTH_PENALTY, EXCESS_PENALTY = 0.5, 8.0  # Both are in rail scores for each row.


def fit_gauge(span: Corridor, whole: Array, reaches_frog: bool, rails: Mask) -> Array:
    """On flat ground the gauge falls evenly with the row, so this searches for its values at the span's two ends.

    `whole` is false on the rows where the picture cuts the span off.
    """
    rows = np.flatnonzero(whole) if whole.any() else np.arange(len(span))
    rows = rows[:: len(rows) // MAX_ROWS + 1]
    onward = (np.arange(len(span)) - rows[0]) / max(1, len(span) - 1 - rows[0])
    # A pair of shares times this matrix gives the gauge on every row.
    ends = np.stack([span.widths[rows[0]] * (1 - onward), span.widths[-1] * onward])
    best, reach = np.array([NEAR_END_SHARES, FROG_SHARES if reaches_frog else FAR_END_SHARES]).T
    for zoom in SEARCH_ZOOMS:
        tried = best + reach * zoom * SEARCH_GRID
        best = tried[_support(span[rows], tried @ ends[:, rows], rails).argmax()]
    return np.asarray(np.maximum(best @ ends, 0.5))


def _support(span: Corridor, gauges: Array, rails: Mask) -> Array:
    """For each row of `gauges`, how much rail lies one gauge inside each border of the span."""
    x = np.hstack([span.left + gauges, span.right - gauges])
    y = np.broadcast_to(np.tile(span.rows, 2), x.shape)
    met = cv2.remap(rails, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR).sum(axis=1)
    # The span's own borders are rails too, so the narrower track wins a tie, and none is wider than the span.
    shares = gauges / span.widths
    return np.asarray(met - (WIDTH_PENALTY * shares + EXCESS_PENALTY * np.maximum(0, shares - 1)).sum(axis=1))
