"""Separate obstacles: what stands in front of its surroundings. Maps have a cell for each 2 x 2 pixels of the input."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points, size_of
from perception_nodes.core.polylines import densify, rescale
from perception_nodes.edges.depth import Depth
from perception_nodes.edges.nearness import SKY_LOG_NEARNESS

MAX_OBSTACLES = 64
# Steps are differences in log nearness: 0.1 is a tenth nearer.
MIN_STEP, MIN_HOLLOW = 0.13, 0.02
MIN_DIVIDING_STEP = 0.2  # Two things that overlap are told apart where nearness changes this much across an edge.
STEP_CELLS = 5  # The network spreads a step in nearness over about this many cells.
BORDER_CELLS = 4  # A thing is compared with what lies this far outside it.
MIN_BORDER_SHARE = 0.3  # It is in front along at least this share of its border.
MIN_CELLS, MIN_CELLS_IN_SKY = 60, 2
MIN_SKY_SHARE = 0.8  # A thing with this share of sky around it is in the air.
MIN_BACKDROP_SHARE = 0.03  # What stands before nothing, as a wall may, counts from this share of the picture.
SNAP_SPACING_PIXELS, SNAP_REACH_PIXELS = 10, 4  # These are pixels of the network's input.
MIN_SNAP_STRENGTH = 50
MIN_UPRIGHT_HEIGHT_SHARE, MIN_UPRIGHT_ASPECT = 0.25, 1.8
MIN_CUT_OFF_ASPECT = 1.3  # A strip that leaves the picture at the top is taller than it shows.
MIN_UPRIGHT_FILL = 0.45  # A strip fills this share of its box, even if it leans.
MAX_UPRIGHT_RECESS = 0.03  # A strip that lies a larger step behind its surroundings is a gap or a doorway.
MAX_FRONT_SHARE = 0.9
EDGE_CELLS = 2  # An edge covers this much of the surface on either side.


class Thing(NamedTuple):
    box: tuple[slice, slice]  # These are its rows and columns in the grid.
    cells: Mask  # This covers the box.
    airborne: bool = False
    backdrop: bool = False  # It is large, and stands in front of nothing.
    exact: bool = False  # Its cells do not come from nearness, so they are sharp already.

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.cells))

    @property
    def corners(self) -> Array:
        """The box's left, top, right and bottom."""
        return np.array([self.box[1].start, self.box[0].start, self.box[1].stop, self.box[0].stop], float)


class Layout(NamedTuple):
    """What one frame shows, on the grid."""

    nearness: Mask  # This is the logarithm.
    sky: Mask
    sky_gaps: Mask  # These cells have sky close by on both sides, as a wire does.
    ground: Mask
    edges: Mask
    spanning_wires: Mask
    unseen: Mask
    things: list[Thing]
    depth: Depth | None


def parts(mask: Mask, min_cells: int = 1) -> list[Thing]:
    """The connected parts of a mask, the largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), ltype=cv2.CV_16U)
    found = []
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_OBSTACLES]:
        x, y, width, height, area = stats[label].tolist()
        if area >= min_cells:
            box = slice(y, y + height), slice(x, x + width)
            found.append(Thing(box, labels[box] == label))
    return found


def numbered(things: list[Thing], like: Mask) -> Mask:
    """A map of each cell's thing, counted from 1, or 0."""
    numbers = np.zeros(like.shape, np.uint8)
    for number, thing in reversed(list(enumerate(things, 1))):
        numbers[thing.box][thing.cells] = number
    return numbers


def dividing_edges(nearness: Mask, edges: Mask, sky_gaps: Mask) -> Mask:
    """The far side of each edge at which one thing hides another. A wire in the sky is all edge, and stays whole."""
    hidden = cv2.dilate(nearness, np.ones((STEP_CELLS, STEP_CELLS), np.uint8)) - nearness > MIN_DIVIDING_STEP
    return np.asarray(edges & hidden & ~sky_gaps)


def _box_with_margin(part: Thing) -> tuple[slice, slice]:
    rows, columns = part.box
    top, left = max(0, rows.start - BORDER_CELLS), max(0, columns.start - BORDER_CELLS)
    return slice(top, rows.stop + BORDER_CELLS), slice(left, columns.stop + BORDER_CELLS)


def _with_margin(part: Thing, like: Mask) -> Thing:
    """The same part in a box that is BORDER_CELLS larger, as far as the grid goes."""
    (rows, columns), box = part.box, _box_with_margin(part)
    top, left = box[0].start, box[1].start
    cells = np.zeros(like[box].shape, bool)
    cells[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left] = part.cells
    return Thing(box, cells)


def _grown(mask: Mask, cells: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * cells + 1,) * 2, np.uint8)).view(bool)


def judged(part: Thing, nearness: Mask, beyond_step: Mask, sky: Mask) -> Thing | None:
    """A part as a thing, unless it is a speck or texture."""
    area, beside = part.area, sky[_box_with_margin(part)]
    if area < MIN_CELLS and np.count_nonzero(beside) < beside.size / 2:  # Most parts end here, which saves time.
        return None
    around, inside, *_ = _with_margin(part, nearness)
    border = _grown(inside, BORDER_CELLS) & ~_grown(inside, 1)
    length = np.count_nonzero(border)
    if np.count_nonzero(border & sky[around]) > MIN_SKY_SHARE * length:
        return part._replace(airborne=True, exact=True)
    if area < MIN_CELLS:
        return None
    # Each cell of the border is compared with the nearest of the part's cells around it.
    window = np.ones((2 * BORDER_CELLS + 1,) * 2, np.uint8)
    own = cv2.dilate(np.where(inside, nearness[around], np.float32(SKY_LOG_NEARNESS)), window)
    behind = np.count_nonzero(border & (own - nearness[around] > MIN_STEP) & beyond_step[around])
    if behind > MIN_BORDER_SHARE * length:
        return part
    return part._replace(backdrop=True) if area >= MIN_BACKDROP_SHARE * nearness.size else None


def uprights(nearness: Mask, front: Mask, surfaces: Mask) -> list[Thing]:
    """Tall, plain strips between edges that are no farther than their surroundings, and are not `front` already.

    Where its foot cannot be seen, a plain pole looks to the network like a stripe on the wall.
    """
    found = []
    for part in parts(surfaces, 2 * MIN_CELLS):
        height, width = part.cells.shape
        aspect = MIN_CUT_OFF_ASPECT if part.box[0].start == 0 else MIN_UPRIGHT_ASPECT
        is_tall = height >= max(MIN_UPRIGHT_HEIGHT_SHARE * len(nearness), aspect * width)
        if not is_tall or part.cells.mean() < MIN_UPRIGHT_FILL or front[part.box][part.cells].mean() > MAX_FRONT_SHARE:
            continue
        around, inside, *_ = _with_margin(part, nearness)
        border = _grown(inside, BORDER_CELLS) & ~_grown(inside, EDGE_CELLS)
        if border.any() and nearness[around][inside].mean() > nearness[around][border].mean() - MAX_UPRIGHT_RECESS:
            found.append(Thing(around, _grown(inside, EDGE_CELLS)))
    return found


def find_things(nearness: Mask, front: Mask, edges: Mask, standing: Mask, sky: Mask, sky_gaps: Mask) -> list[Thing]:
    """The largest first."""
    front = front & ~sky
    things = uprights(nearness, front, standing & ~edges)
    taken = dividing_edges(nearness, edges, sky_gaps) | (numbered(things, nearness) > 0)
    # A gap of one cell parts what is in front from what it stands before.
    candidates = parts((front | (standing & ~_grown(front, 1))) & ~taken, MIN_CELLS_IN_SKY)
    # Sloping ground is as near as the mean around it. What lies just beyond a step is farther.
    beyond_step = cv2.blur(nearness, (4 * BORDER_CELLS + 1,) * 2) - nearness > MIN_HOLLOW
    things += [thing for part in candidates if (thing := judged(part, nearness, beyond_step, sky))]
    return sorted(things, key=lambda thing: -thing.area)[:MAX_OBSTACLES]


def near_first(things: list[Thing], depth: Depth | None, free_range: float) -> list[Thing]:
    """With depth, whatever it shows within `free_range` is a thing, and takes the place of those that it overlaps."""
    if depth is None:
        return things
    near = depth.nearest < free_range
    found = [part._replace(exact=True) for part in parts(near)]
    for thing in things:
        beyond = np.zeros_like(near)
        beyond[thing.box] = thing.cells & ~near[thing.box]
        whole = np.count_nonzero(beyond) == thing.area
        found += [thing] if whole else [thing._replace(box=part.box, cells=part.cells) for part in parts(beyond)]
    return found[:MAX_OBSTACLES]


def distance(thing: Thing, depth: Depth | None) -> float:
    """Metres to the nearest reading on a thing, or NaN."""
    least = float(depth.nearest[thing.box][thing.cells].min()) if depth else math.inf
    return least if least < math.inf else math.nan


def outline(thing: Thing) -> Points:
    """The outer one, in cells of the grid."""
    # Doubling gives a wire one cell wide an outline with an inside.
    doubled = cv2.resize(thing.cells.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    (contour,), _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    simpler = cv2.approxPolyDP(contour, 1.5, True)
    corners = (simpler if len(simpler) >= 3 else contour)[:, 0] / 2 - 0.25
    return np.asarray(corners + thing.corners[:2])


def along_edges(polygon: Points, strength: Mask) -> Points:
    """An outline in cells, with each corner moved onto the strongest edge beside it. Nearness has blurred borders."""
    size = size_of(strength)
    grid = size[0] // 2, size[1] // 2
    points = densify(rescale(np.vstack([polygon, polygon[:1]]), grid, size), SNAP_SPACING_PIXELS)[:-1]
    along = np.roll(points, -1, 0) - np.roll(points, 1, 0)
    normals = along[:, ::-1] * (1, -1) / np.hypot(*along.T).clip(min=1e-6)[:, None]
    shifts = np.arange(-SNAP_REACH_PIXELS, SNAP_REACH_PIXELS + 1)
    tried = (points[:, None] + shifts[:, None] * normals[:, None]).astype(np.float32)
    found = cv2.remap(strength, tried, None, cv2.INTER_LINEAR) / (1 + np.abs(shifts) / SNAP_REACH_PIXELS)
    moved = np.where(found.max(1)[:, None] >= MIN_SNAP_STRENGTH, tried[np.arange(len(tried)), found.argmax(1)], points)
    simpler = cv2.approxPolyDP(moved.astype(np.float32), 1.0, True)[:, 0]
    return rescale(simpler.astype(float), size, grid) if len(simpler) >= 3 else polygon
