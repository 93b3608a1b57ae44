"""From the network's maps to lines: start where a line is certain and follow it both ways."""

import math

import cv2
import numpy as np

from perception_nodes.core.arrays import Mask, Points
from perception_nodes.core.polylines import smooth
from perception_nodes.lanes.result import Lane

MIN_FOLLOW_SCORE = 0.2  # A line goes on while its score reaches this.
MIN_END_SCORE = 0.35  # It ends where its score last reached this.
MAX_GAP_ROWS = 5
MIN_ROWS = 7
MAX_SEEDS = 24  # This bounds the time that noise can take.
STIFFNESS = 1000.0


def trace_lines(score: Mask, offset: Mask, slope: Mask, min_confidence: float) -> list[Lane]:
    """The lines on the grid, the strongest first. They have no position or id yet."""
    seeds = cv2.blur(score, (1, 3))
    taken = np.zeros(score.shape, bool)
    columns = np.arange(score.shape[1])
    traces = []
    for _ in range(MAX_SEEDS):
        row, column = divmod(int(seeds.argmax()), score.shape[1])
        if seeds[row, column] < min_confidence:
            break
        seeds[max(0, row - 1) : row + 2, max(0, column - 2) : column + 3] = 0
        start = column + offset.item(row, column)
        nearer, farther = (_follow(score, offset, slope, taken, row, start, step) for step in (1, -1))
        found = np.array(nearer[::-1] + farther[1:]).reshape(-1, 4)
        if not len(found):
            continue
        x, y, scores, slopes = found.T
        rows, apart = y.astype(int), np.abs(columns - x[:, None]) / np.hypot(1, slopes)[:, None]
        seeds[rows] *= apart > 2
        trace = _finish(x, y, scores, score.shape)
        if trace and trace.confidence >= min_confidence:
            taken[rows] |= apart < 0.6
            traces.append(trace)
    return traces


def _follow(
    score: Mask, offset: Mask, slope: Mask, taken: Mask, row: int, x: float, step: int
) -> list[tuple[float, int, float, float]]:
    """(x, row, score, slope) row by row, until the line fades, leaves the grid or meets another."""
    height, width = score.shape
    found, gap, last_slope, last = [], 0, 0.0, width - 0.5
    score_at, offset_at, slope_at, is_taken = score.item, offset.item, slope.item, taken.item  # This loop is hot.
    while 0 <= row < height and -0.5 < x < last and gap <= MAX_GAP_ROWS:
        column = int(x + 0.5)
        here = score_at(row, column)
        # Off the ridge the offsets mean nothing, so a gap is crossed straight.
        if here >= MIN_FOLLOW_SCORE / 2:
            shift, reach = offset_at(row, column), 1.5 * math.hypot(1, last_slope)
            x += reach if shift > reach else -reach if shift < -reach else shift
            column = 0 if x < 0 else int(x + 0.5) if x < last else width - 1
            here, last_slope = score_at(row, column), slope_at(row, column)
        if is_taken(row, column):
            break
        gap = 0 if here >= MIN_FOLLOW_SCORE else gap + 1
        found.append((x, row, here, last_slope))
        x, row = x - step * last_slope, row + step
    return found


def _finish(x: Mask, y: Mask, scores: Mask, shape: tuple[int, ...]) -> Lane | None:
    """Trim the weak ends, smooth, and place both ends between rows."""
    strong = np.flatnonzero(scores >= MIN_END_SCORE)
    if len(strong) < MIN_ROWS:
        return None
    near, far = int(np.argmax(scores >= MIN_FOLLOW_SCORE)), int(strong[-1]) + 1
    beyond = scores[far] if far < len(scores) else 0.0
    reaches_border = near == 0
    x, y, scores = x[near:far], y[near:far], scores[near:far]
    # A ridge's score falls in proportion as the line ends within a row.
    overshoot = min(0.5 if y[-1] == 0 else 1.0, (scores[-1] - MIN_END_SCORE) / (scores[-1] - beyond + 1e-6))
    x = smooth(x, scores**2 + 1e-3, STIFFNESS)
    points = np.column_stack([x, y])
    points[-1] += overshoot * (points[-1] - points[-2])
    if reaches_border:
        points[0] = _to_border(points[0], points[0] - points[1], shape)
    return Lane(points, 0, float(scores.mean()))


def _to_border(point: Points, direction: Points, shape: tuple[int, ...]) -> Points:
    """Carry a near end on by up to a row, as far as the picture goes."""
    side = shape[1] - 0.5 if direction[0] > 0 else -0.5
    to_side = (side - point[0]) / direction[0] if direction[0] else 1.0
    return np.asarray(point + direction * max(0.0, min(1.0, to_side, shape[0] - 0.5 - point[1])))
