"""What is painted or taped on a road, as strips.

A strip is three rows of numbers: places along the course, and its right and left border at each. Arrays of strips
are strip x 3 x POINTS.
"""

import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array

POINTS = 7
SYMBOLS = ("arrow", "turn_arrow", "diamond", "lettering", "crossing", "stop_line", "chevron")


def strips(starts: Array, length: float, left: float, width: float) -> Array:
    """Equal strips that begin at `starts`, and whose middle lies `left` of the course."""
    along = starts[:, None] + np.linspace(0, length, POINTS)
    return np.stack([along, np.full_like(along, left - width / 2), np.full_like(along, left + width / 2)], 1)


def _stroke(
    start: tuple[float, float], end: tuple[float, float], width: float, end_width: float | None = None
) -> Array:
    """One strip between two places, each along and left. It tapers if `end_width` is given."""
    along, middle = np.linspace(start, end, POINTS).T
    half = np.linspace(width, width if end_width is None else end_width, POINTS) / 2
    return np.stack([along, middle - half, middle + half])


def symbol(rng: Generator, kind: str, along: float, left: float, lane_width: float) -> Array:
    """One of SYMBOLS in the lane whose middle is `left` of the course. None of them is a line, or in the way."""
    # They are designed for a lane of width 1, and stretched along it, as road signs are.
    stem, side = rng.uniform(0.035, 0.1), rng.choice([-1, 1])
    if kind == "arrow":
        tip = rng.uniform(0.5, 0.7)
        parts = [_stroke((0, 0), (tip, 0), stem), _stroke((tip, 0), (1, 0), rng.uniform(2.5, 4.5) * stem, 0)]
    elif kind == "turn_arrow":
        parts = [_stroke((0, 0), (0.6, 0), stem), _stroke((0.55, 0), (0.75, 0.16 * side), 1.5 * stem)]
        parts += [_stroke((row, 0.14 * side), (0.75, 0.22 * side), 0, 0.16) for row in (0.45, 1)]
    elif kind == "diamond":
        half = rng.uniform(0.1, 0.22)
        parts = [_stroke((row, 0), (0.5, x), 0.7 * stem) for row in (0, 1) for x in (-half, half)]
        if rng.random() < 0.3:
            parts = [_stroke((row, 0), (0.5, 0), 0, 2 * half) for row in (0, 1)]
    elif kind == "lettering":
        corners = rng.choice([0, 0, 0.5, 1, 1], (4, 3, 2, 2)) * (0.7, 0.11)
        parts = [
            _stroke((a[0], a[1] + x), (b[0] + 0.08, b[1] + x), 0.035)
            for x, letter in zip(np.linspace(-0.33, 0.22, 4), corners, strict=True)
            for a, b in letter
        ]
    elif kind == "crossing":
        bars, share = int(rng.integers(3, 10)), rng.uniform(0.4, 0.6)
        parts = [_stroke((0, x), (0.8, x), share / bars) for x in (np.arange(bars) + 0.5) / bars - 0.5]
    elif kind == "stop_line":
        parts = [_stroke((0, 0), (rng.uniform(0.08, 0.2), 0), 0.95)]
    else:
        parts = [_stroke((0, x), (0.5, 0), 1.5 * stem) for x in (-0.25, 0.25)]
    scale = lane_width * np.array([rng.uniform(0.6, 1.8), 1, 1])
    return np.asarray(np.array(parts) * scale[:, None] + np.array([along, left, left])[:, None])
