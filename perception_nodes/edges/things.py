"""Separate obstacles: what stands in front of its surroundings. Maps have a cell for each 2 x 2 pixels of the input."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points, size_of
from perception_nodes.core.polylines import densify, rescale
from perception_nodes.edges.depth import Depth
from perception_nodes.edges.geometry import thin_gaps

MAX_OBSTACLES = 64
# Steps are differences in log nearness: 0.1 is a tenth nearer.
MIN_STEP = 0.13
MIN_DIVIDING_STEP = 0.2  # Two things that overlap are told apart where nearness changes this much across an edge.
STEP_CELLS = 5  # The network spreads a step in nearness over about this many cells.
BORDER_CELLS = 4  # A thing is compared with what lies this far outside it.
MIN_BORDER_SHARE = 0.3  # It is in front along at least this share of its border.
MIN_CELLS, MIN_CELLS_IN_SKY = 60, 2
MIN_SKY_SHARE = 0.8  # A thing with this share of sky around it is in the air.
MIN_BACKDROP_SHARE = 0.03  # What stands before nothing, as a wall may, counts from this share of the picture.
SNAP_SPACING_PIXELS, SNAP_REACH_PIXELS = 10, 4  # These are pixels of the network's input.
MIN_SNAP_STRENGTH = 50
SQUARE = np.ones((3, 3), np.uint8)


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
    ground: Mask
    edges: Mask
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


def dividing_edges(nearness: Mask, edges: Mask, sky: Mask) -> Mask:
    """The far side of each edge at which one thing hides another. A wire in the sky is all edge, and stays whole."""
    hidden = cv2.dilate(nearness, np.ones((STEP_CELLS, STEP_CELLS), np.uint8)) - nearness > MIN_DIVIDING_STEP
    return np.asarray(edges & hidden & ~thin_gaps(sky, STEP_CELLS))


def judged(part: Thing, nearness: Mask, beyond_step: Mask, sky: Mask) -> Thing | None:
    """A part as a thing, unless it is a speck or texture."""
    rows, columns = part.box
    top, left = max(0, rows.start - BORDER_CELLS), max(0, columns.start - BORDER_CELLS)
    around = np.s_[top : rows.stop + BORDER_CELLS, left : columns.stop + BORDER_CELLS]
    inside = np.zeros(nearness[around].shape, np.uint8)
    inside[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left] = part.cells
    window = np.ones((2 * BORDER_CELLS + 1,) * 2, np.uint8)
    border = cv2.dilate(inside, window) > cv2.dilate(inside, SQUARE)
    length, area = np.count_nonzero(border), part.area
    if np.count_nonzero(border & sky[around]) > MIN_SKY_SHARE * length:
        return part._replace(airborne=True, exact=True)
    if area < MIN_CELLS:
        return None
    # Each cell of the border is compared with the nearest of the part's cells around it.
    own = cv2.dilate(np.where(inside, nearness[around], np.float32(-99)), window)
    behind = np.count_nonzero(border & (own - nearness[around] > MIN_STEP) & beyond_step[around])
    if behind > MIN_BORDER_SHARE * length:
        return part
    return part._replace(backdrop=True) if area >= MIN_BACKDROP_SHARE * nearness.size else None


def find_things(nearness: Mask, front: Mask, edges: Mask, standing: Mask, sky: Mask) -> list[Thing]:
    """The largest first."""
    front = front & ~sky
    rest = standing & ~cv2.dilate(front.view(np.uint8), SQUARE).view(bool)
    candidates = parts((front | rest) & ~dividing_edges(nearness, edges, sky), MIN_CELLS_IN_SKY)
    # Sloping ground is as near as the mean around it. What lies just beyond a step is farther.
    beyond_step = cv2.blur(nearness, (4 * BORDER_CELLS + 1,) * 2) - nearness > MIN_STEP / 6
    return [thing for part in candidates if (thing := judged(part, nearness, beyond_step, sky))]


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
