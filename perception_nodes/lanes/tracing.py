"""From the network's maps to lines: start where a line is certain and follow it both ways, in any direction."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import permutations

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points
from perception_nodes.core.polylines import smooth
from perception_nodes.lanes.far_ends import align_far_ends, split_at_apex
from perception_nodes.lanes.maps import LaneMaps
from perception_nodes.lanes.result import Lane
from perception_nodes.lanes.vague_edges import with_sharp_edges

MIN_FOLLOW_SCORE = 0.2  # A line goes on while its score reaches this.
MIN_END_SCORE = 0.4  # It ends where its score last reached this.
MIN_DIRECTION_LENGTH = 0.5
MIN_TURN_COSINE = 0.8
RIDGE_CELLS = 0.9  # This is the standard deviation of a line's ridge.
STEP_CELLS = 1.5
MAX_GAP_STEPS = 5
MIN_STEPS = 5
MAX_STEPS = 150  # This and MAX_SEEDS bound the time that noise or a ring can take.
MAX_SEEDS = 24
STIFFNESSES = (10_000.0, 100.0, 0.3)  # A line is smoothed with the first of these that keeps it on its ridge.
MAX_SMOOTHING_CELLS = 0.5
SIDE_INSET_CELLS = 0.35  # TuSimple's training labels stop this short of the picture's sides.
MAX_SHARE_BESIDE = 0.6
CORNER_CELLS = 3.0  # Two lines whose ends are this close may be the legs of a corner.
MAX_LEG_DESCENT = 0.12  # The sine by which a corner's second leg may come back down the picture.

Step = tuple[float, float, float]  # It is x, y and the line's score there.


def trace_lines(maps: LaneMaps, min_confidence: float) -> list[Lane]:
    """The lines on the grid, the strongest first. They have no position or id yet."""
    maps = with_sharp_edges(maps)
    field = _Field(maps)
    seeds = cv2.blur(maps.line, (3, 3)) * field.on_crest
    # Blurred, a thin ridge is about two thirds as high.
    least, traces = 0.6 * min_confidence, []
    beside_taken = np.zeros_like(field.taken)
    for _ in range(MAX_SEEDS):
        row, column = divmod(int(seeds.argmax()), seeds.shape[1])
        if seeds.item(row, column) < least:
            break
        steps = field.follow(row, column, 1)[::-1] + field.follow(row, column, -1)[1:]
        cv2.circle(seeds, (column, row), 2, 0, -1)
        if not steps:
            continue
        array = np.array(steps)
        cv2.polylines(seeds, [_cells(array)], False, 0, 4)
        for trace in _finish(array, maps.ego):
            cells = _cells(trace)
            # The two stripes of a double line, or the two flanks of a broad one, are one line.
            if _confidence(trace) >= min_confidence and _mean_at(beside_taken, cells) < MAX_SHARE_BESIDE:
                cv2.polylines(field.taken, [cells], False, 1, 1, cv2.LINE_4)
                cv2.polylines(beside_taken, [cells], False, 1, 2)
                traces.append(trace if trace[0, 1] >= trace[-1, 1] else trace[::-1])
    width = seeds.shape[1]
    return [_as_lane(trace, maps.edge) for trace in align_far_ends(_join_corners(traces, width), width)]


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
                    onward = tx * dx + ty * dy
                    if abs(onward) < MIN_TURN_COSINE:  # It has run into another line, or come to a corner.
                        break
                    dx, dy = (tx, ty) if onward > 0 else (-tx, -ty)
            if taken(cell):
                break
            gap = 0 if score >= MIN_FOLLOW_SCORE else gap + 1
            steps.append((x, y, score))
            x, y = x + STEP_CELLS * dx, y + STEP_CELLS * dy
        return steps


def _finish(steps: Array, ego: Mask) -> Iterator[Array]:
    """The lines in what was followed from one seed."""
    legs = [(steps, strong := (steps[:, 2] >= MIN_END_SCORE).nonzero()[0])]
    if len(strong) >= MIN_STEPS and (split := split_at_apex(steps[strong[0] : strong[-1] + 1], ego)):
        legs = [(leg, (leg[:, 2] >= MIN_END_SCORE).nonzero()[0]) for leg in split]
    for leg, strong in legs:
        if len(strong) >= MIN_STEPS:
            yield _trimmed(leg, strong.item(0), strong.item(-1), ego.shape)


def _trimmed(steps: Array, first: int, last: int, shape: tuple[int, ...]) -> Array:
    """The steps from `first` to `last`, smoothed, with both ends placed between steps."""
    trace = steps[first : last + 1].copy()
    found, weights = steps[first : last + 1, :2], trace[:, 2:] ** 2
    for stiffness in STIFFNESSES:
        trace[:, :2] = _smoother(len(found), stiffness) @ found
        if (np.abs(trace[:, :2] - found) * weights).max() < MAX_SMOOTHING_CELLS:
            break
    for end, inner, beyond in (0, 1, first - 1), (-1, -2, last + 1):
        (x, y, score), (inner_x, inner_y, _) = trace[end].tolist(), trace[inner].tolist()
        # A ridge's score falls in proportion as the line ends within a step.
        share = (score - MIN_END_SCORE) / (score - steps.item(beyond, 2)) if 0 <= beyond < len(steps) else 0.0
        to_border = min(
            _steps_to_border(x, x - inner_x, shape[1], SIDE_INSET_CELLS), _steps_to_border(y, y - inner_y, shape[0], 0)
        )
        # The network is less sure at the picture's border, so a line that nearly reaches it does.
        share = max(-0.95, to_border) if to_border < 2 else share
        trace[end, :2] = x + share * (x - inner_x), y + share * (y - inner_y)
    return trace


@lru_cache(maxsize=256)
def _smoother(count: int, stiffness: float) -> Array:
    return smooth(np.eye(count), np.ones(count), stiffness)


def _steps_to_border(place: float, step: float, cells: int, inset: float) -> float:
    return ((cells - 0.5 - inset if step > 0 else inset - 0.5) - place) / step if abs(step) > 0.05 else math.inf


def _join_corners(traces: list[Array], width: int) -> list[Array]:
    """In the picture a right-angle bend is an acute corner, whose legs were traced apart.

    The lines of a straight road meet at their far ends too, but both come back down the picture from there.
    """
    ends = [(trace[0].tolist(), trace[-1].tolist()) for trace in traces]
    for first, second in permutations(range(len(traces)), 2):
        x, y, _ = ends[first][1]
        for (start, end), order in (ends[second], 1), (ends[second][::-1], -1):
            if math.hypot(start[0] - x, start[1] - y) < CORNER_CELLS < x < width - 1 - CORNER_CELLS:
                leg = traces[second][::order]
                onward = leg[min(len(leg) - 1, 8)].tolist(), end
                if all(to[1] - start[1] < MAX_LEG_DESCENT * math.dist(to[:2], start[:2]) for to in onward):
                    traces[first] = np.vstack([traces[first], leg])
                    return _join_corners(traces[:second] + traces[second + 1 :], width)
    return traces


def _as_lane(trace: Array, edge: Mask | None) -> Lane:
    lane = Lane(trace[:, :2], 0, _confidence(trace))
    if edge is not None:
        lane.kind = "edge" if _mean_at(edge, lane.points) > 0.5 else "marking"
    return lane


def _cells(trace: Array) -> Array:
    return np.rint(trace[:, :2]).astype(np.int32)


def _confidence(trace: Array) -> float:
    return float(trace[:, 2].sum() / len(trace))


def _mean_at(values: Mask, points: Points) -> float:
    return float(cv2.mean(values_at(values, points))[0])


def values_at(values: Mask, points: Points) -> Array:
    """A map's value in the cell of each point, or in the nearest cell for a point outside it."""
    places = points.astype(np.float32).reshape(1, -1, 2)
    return cv2.remap(values, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE).reshape(
        points.shape[:-1]
    )
