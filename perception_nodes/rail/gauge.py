"""The gauge on each row, where the routes of a switch overlap and the map shows only the span of both."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.corridor import Corridor

STEPS = np.linspace(-1, 1, 17)
# The gauge as a share of the span: the middle of what is tried, and how far either way.
NEAREST, FARTHEST, AT_FROG = (0.82, 0.22), (0.65, 0.45), (0.5, 0.08)
MAX_ROWS = 32


def fit_gauge(span: Corridor, whole: Array, divides: bool, rails: Mask) -> Array:
    """On flat ground the gauge falls evenly with the row, and a rail lies one gauge inside each border of the span.

    This searches for the straight line that meets most of `rails`.
    `whole` is false on the rows where the picture cuts the span off.
    """
    rows = np.flatnonzero(whole) if whole.any() else np.arange(len(span))
    rows = rows[:: len(rows) // MAX_ROWS + 1]
    onward = (np.arange(len(span)) - rows[0]) / max(1, len(span) - 1 - rows[0])
    left, right, widths = span.left[rows], span.right[rows], span.widths[rows]
    ends = np.stack([widths[0] * (1 - onward), span.widths[-1] * onward])
    shares, ranges = np.array([NEAREST, AT_FROG if divides else FARTHEST]).T
    for zoom in (1, 0.15):
        tried = shares + ranges * zoom * np.stack(np.meshgrid(STEPS, STEPS), 2).reshape(-1, 2)
        gauges = tried @ ends[:, rows]
        x = np.hstack([left + gauges, right - gauges])
        y = np.broadcast_to(np.tile(span.rows[rows], 2), x.shape)
        met = cv2.remap(rails, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR).sum(axis=1)
        # The span's own borders are rails too, so the narrower track wins a tie, and none is wider than the span.
        shares = tried[(met - (0.5 * gauges / widths + 8 * np.maximum(0, gauges / widths - 1)).sum(axis=1)).argmax()]
    return np.asarray(np.maximum(shares @ ends, 0.5))
