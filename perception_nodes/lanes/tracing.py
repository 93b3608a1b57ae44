"""From the network's maps to lines: start where a line is certain and follow it both ways, in any direction."""

import math
from dataclasses import replace
from itertools import permutations

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points
from perception_nodes.core.polylines import smooth
from perception_nodes.lanes.maps import LaneMaps
from perception_nodes.lanes.result import Lane

MIN_FOLLOW_SCORE = 0.2  # A line goes on while its score reaches this.
MIN_END_SCORE = 0.4  # It ends where its score last reached this.
MIN_DIRECTION_LENGTH = 0.5
EDGE_GAIN = 2.0
RIDGE_CELLS = 0.9  # This is the standard deviation of a line's ridge.
STEP_CELLS = 1.5
MAX_GAP_STEPS = 5
MIN_STEPS = 5
MAX_STEPS = 150  # This and MAX_SEEDS bound the time that noise or a ring can take.
MAX_SEEDS = 24
STIFFNESSES = (300.0, 10.0, 0.1)  # A line is smoothed with the first of these that keeps it on its ridge.
MAX_SMOOTHING_CELLS = 0.5
CORNER_CELLS = 3.0  # Two lines whose ends are this close may be the legs of a corner.
MAX_LEG_DESCENT = 0.12  # The sine by which a corner's second leg may come back down the picture.

Step = tuple[float, float, float]  # It is x, y and the line's score there.


def trace_lines(maps: LaneMaps, min_confidence: float) -> list[Lane]:
    """The lines on the grid, the strongest first. They have no position or id yet."""
    maps = replace(maps, line=_with_vague_edges(maps))
    field = _Field(maps)
    seeds = cv2.blur(maps.line, (3, 3)) * field.on_crest
    # Blurred, a thin ridge is about two thirds as high.
    least, traces = 0.6 * min_confidence, []
    for _ in range(MAX_SEEDS):
        row, column = divmod(int(seeds.argmax()), seeds.shape[1])
        if seeds.item(row, column) < least:
            break
        steps = np.array(field.follow(row, column, 1)[::-1] + field.follow(row, column, -1)[1:]).reshape(-1, 3)
        cv2.circle(seeds, (column, row), 2, 0, -1)
        cv2.polylines(seeds, [np.rint(steps[:, :2]).astype(np.int32)], False, 0, 4)
        trace = _finish(steps, maps.line.shape)
        if trace is not None and trace[:, 2].mean() >= min_confidence:
            cv2.polylines(field.taken, [np.rint(trace[:, :2]).astype(np.int32)], False, 1, 1, cv2.LINE_4)
            traces.append(trace if trace[0, 1] >= trace[-1, 1] else trace[::-1])
    return [_as_lane(trace, maps.edge) for trace in _join_corners(traces)]


def _with_vague_edges(maps: LaneMaps) -> Mask:
    """The side of a trail has no exact place, so its ridge is broad and low. It is raised where the ego lane ends."""
    if maps.edge is None:
        return maps.line
    ego = cv2.blur(maps.ego, (5, 3))
    return np.asarray(np.minimum(1, maps.line * (1 + 4 * EDGE_GAIN * ego * (1 - ego) * maps.edge**2)))


class _Field:
    """The maps, as following a line needs them."""

    def __init__(self, maps: LaneMaps) -> None:
        self.to_x, self.to_y, cos, sin = maps.vectors
        angle = cv2.phase(cos, sin) / 2
        self.along_x, self.along_y = np.cos(angle), np.sin(angle)
        # A cell's middle is up to half a diagonal off the crest, and its score is lower by that.
        off_crest = np.minimum(self.to_x**2 + self.to_y**2, 0.5)
        self.on_crest = off_crest < 0.5
        # Where two lines meet, the direction is the mean of theirs, which is short and leads from one into the other.
        self.steers = (maps.line >= MIN_FOLLOW_SCORE / 2) & (cv2.magnitude(cos, sin) >= MIN_DIRECTION_LENGTH)
        self.crest = np.minimum(1, maps.line * np.exp(off_crest / (2 * RIDGE_CELLS**2)))
        self.taken = np.zeros(maps.line.shape, np.uint8)

    def follow(self, row: int, column: int, sense: int) -> list[Step]:
        """Steps from a cell until the line fades, meets another, or has left the grid."""
        # This loop is hot, so it uses plain numbers and no attributes.
        crest, taken, to_x, to_y = self.crest.item, self.taken.item, self.to_x.item, self.to_y.item
        along_x, along_y, (height, width) = self.along_x.item, self.along_y.item, self.crest.shape
        steers = self.steers.item
        x, y, right, bottom = float(column), float(row), width - 0.5, height - 0.5
        dx, dy = sense * along_x(row, column), sense * along_y(row, column)
        steps, gap, score = list[Step](), 0, 0.0
        while gap <= MAX_GAP_STEPS and len(steps) < MAX_STEPS:
            if not (-0.5 < x < right and -0.5 < y < bottom):
                steps.append((x, y, score))
                break
            cell = int(y + 0.5) * width + int(x + 0.5)
            score = crest(cell)
            # Off the ridge the vectors mean nothing, so a gap is crossed straight.
            if steers(cell):
                tx, ty = along_x(cell), along_y(cell)
                aside = (cell // width + to_y(cell) - y) * tx - (cell % width + to_x(cell) - x) * ty
                aside = 1.5 if aside > 1.5 else -1.5 if aside < -1.5 else aside
                x, y = x - aside * ty, y + aside * tx
                if -0.5 < x < right and -0.5 < y < bottom:
                    cell = int(y + 0.5) * width + int(x + 0.5)
                    score, tx, ty = crest(cell), along_x(cell), along_y(cell)
                if score >= MIN_FOLLOW_SCORE and steers(cell):
                    dx, dy = (tx, ty) if tx * dx + ty * dy > 0 else (-tx, -ty)
            if taken(cell):
                break
            gap = 0 if score >= MIN_FOLLOW_SCORE else gap + 1
            steps.append((x, y, score))
            x, y = x + STEP_CELLS * dx, y + STEP_CELLS * dy
        return steps


def _finish(steps: Array, shape: tuple[int, ...]) -> Array | None:
    """Trim the weak ends, smooth, and place both ends between steps."""
    strong = np.flatnonzero(steps[:, 2] >= MIN_END_SCORE)
    if len(strong) < MIN_STEPS:
        return None
    first, last = int(strong[0]), int(strong[-1])
    trace = steps[first : last + 1].copy()
    found, weights = steps[first : last + 1, :2], trace[:, 2] ** 2 + 1e-3
    for stiffness in STIFFNESSES:
        trace[:, :2] = smooth(found, weights, stiffness)
        if (np.abs(trace[:, :2] - found).max(axis=1) * weights).max() < MAX_SMOOTHING_CELLS:
            break
    for end, inner, beyond in (0, 1, first - 1), (-1, -2, last + 1):
        (x, y, score), (inner_x, inner_y, _) = trace[end].tolist(), trace[inner].tolist()
        # A ridge's score falls in proportion as the line ends within a step.
        share = (score - MIN_END_SCORE) / (score - steps.item(beyond, 2)) if 0 <= beyond < len(steps) else 0.0
        to_border = min(_steps_to_border(x, x - inner_x, shape[1]), _steps_to_border(y, y - inner_y, shape[0]))
        # The network is less sure at the picture's border, so a line that nearly reaches it does.
        share = max(-0.99, to_border) if to_border < 2 else share
        trace[end, :2] = x + share * (x - inner_x), y + share * (y - inner_y)
    return trace


def _steps_to_border(place: float, step: float, cells: int) -> float:
    return ((cells - 0.5 if step > 0 else -0.5) - place) / step if abs(step) > 0.05 else math.inf


def _join_corners(traces: list[Array]) -> list[Array]:
    """In the picture a right-angle bend is an acute corner, whose legs were traced apart.

    The lines of a straight road meet at their far ends too, but both come back down the picture from there.
    """
    for first, second in permutations(range(len(traces)), 2):
        for leg in traces[second], traces[second][::-1]:
            if math.dist(traces[first][-1, :2].tolist(), leg[0, :2].tolist()) < CORNER_CELLS:
                (dx, dy, _), rise = leg[min(len(leg) - 1, 8)] - leg[0], traces[first][0, 1] - traces[first][-1, 1]
                if dy < MAX_LEG_DESCENT * math.hypot(dx, dy) and leg[-1, 1] - leg[0, 1] < rise:
                    traces[first] = np.vstack([traces[first], leg])
                    return _join_corners(traces[:second] + traces[second + 1 :])
    return traces


def _as_lane(trace: Array, edge: Mask | None) -> Lane:
    lane = Lane(trace[:, :2], 0, float(trace[:, 2].mean()))
    if edge is not None:
        lane.kind = "edge" if values_at(edge, lane.points).mean() > 0.5 else "marking"
    return lane


def values_at(values: Mask, points: Points) -> Array:
    """A map's value in the cell of each point, or in the nearest cell for a point outside it."""
    places = points.astype(np.float32).reshape(1, -1, 2)
    return cv2.remap(values, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE).reshape(
        points.shape[:-1]
    )
