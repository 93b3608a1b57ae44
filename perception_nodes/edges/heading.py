"""The most open direction near a goal. It is advice: unlike the safe area, it needs no proof that the way is free.

Everything is weighed as a berth: the angle in radians by which the vehicle must miss it. Nearer things need more.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from perception_nodes.core.arrays import Array, Mask, Points, Size, size_of
from perception_nodes.core.camera import Lens
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.polylines import rescale
from perception_nodes.edges.depth import Depth
from perception_nodes.edges.things import Layout

COARSENESS = 3  # Directions are tried on a grid that is this many times coarser than the maps.
MAX_OPEN_NEARNESS = 0.6  # Without depth, a way is open if all on it has less than this share of the near nearness.
MIN_CLUTTER_NEARNESS = 0.22  # Most wires show only against the sky, so no other background counts as farther.
MIN_THING_NEARNESS = 0.31
MIN_AIRBORNE_NEARNESS = 0.43  # Nothing tells how far a wire or an aircraft is, so it is taken to be quite near.
CLOSING_SECONDS = 1.5  # A thing that would be reached this soon closes a way, however far it looks.
MIN_SPANNING_WIRE_NEARNESS = 0.9  # It gets a wide berth from afar.
LEVELS = 2.0 ** np.arange(-2.5, 2, 0.5)  # Berths are rounded to these multiples of the one that closes a way.
COMFORT = 2.0  # A thing repels the heading as far as this many berths.
CROWDING_COST = 0.9  # Radians of detour are worth this much, to avoid a thing that only just closes the way.
# A radian above or below the goal costs this much more than one beside it. Far ground looks open and is not, and what
# is overhead leaves the picture long before it is reached.
CLIMBING_COST = 1.5
TURNING_COST = 0.4  # A radian away from the last heading costs this share of one away from the goal.
BORDER_RADIANS = 0.05  # Nothing is known beyond the picture, so the heading keeps away from its border.
SOFTNESS_RADIANS = 0.01
STRAIGHT_AHEAD = np.array([0.0, 0.0, 1.0])


def checked_goal(goal: ArrayLike) -> Array:
    direction = np.asarray(goal)
    if direction.shape != (3,) or direction.dtype.kind not in "iuf" or not 0 < np.linalg.norm(direction) < np.inf:
        raise PerceptionError(f"goal must be a direction as right, down and ahead, not {goal!r}")
    return direction


def berths_by_sight(layout: Layout, times_to_contact: list[float | None]) -> Mask:
    """Each cell's berth, in units of the one that closes a way. There is a time for each of the layout's things."""
    nearness = np.maximum(np.exp(layout.nearness), ~layout.sky * np.float32(MIN_CLUTTER_NEARNESS))
    nearness[layout.sky_gaps] = nearness[layout.sky_gaps].clip(min=MIN_AIRBORNE_NEARNESS)
    nearness[layout.spanning_wires] = nearness[layout.spanning_wires].clip(min=MIN_SPANNING_WIRE_NEARNESS)
    berths = nearness / np.float32(MAX_OPEN_NEARNESS)
    for thing, seconds in zip(layout.things, times_to_contact, strict=True):
        if not thing.backdrop:
            least = (MIN_AIRBORNE_NEARNESS if thing.airborne else MIN_THING_NEARNESS) / MAX_OPEN_NEARNESS
            # Nearness has no scale, and a time to contact has.
            least = max(least, CLOSING_SECONDS / seconds if seconds else 0)
            np.maximum(berths[thing.box], thing.cells * np.float32(least), out=berths[thing.box])
    return np.asarray(berths)


def berths_by_depth(by_sight: Mask, depth: Depth, free_range: float) -> Mask:
    """Likewise, where a reading within `free_range` closes a way. A cell without one keeps what the picture says."""
    measured = (free_range / depth.nearest.clip(min=1e-3)).astype(np.float32)
    return np.asarray(np.where(depth.known, measured, np.maximum(measured, by_sight)))


@lru_cache(maxsize=4)
def _rays(lens: Lens, size: Size, grid: Size) -> Array:
    """A unit vector for each direction that is tried, or NaN."""
    rays = lens.directions(rescale(np.indices(grid[::-1])[::-1].reshape(2, -1).T, grid, size))
    return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True), np.float32).reshape(*grid[::-1], 3)


def _coarse(values: Mask) -> Mask:
    """The greatest value around each direction, so that no wire is lost."""
    grid = values.shape[1] // COARSENESS, values.shape[0] // COARSENESS
    greatest = cv2.dilate(values, np.ones((COARSENESS + 2,) * 2, np.uint8))
    return cv2.resize(greatest, grid, interpolation=cv2.INTER_NEAREST_EXACT)


def crowding(berths: Mask, unit_cells: float) -> tuple[Mask, Mask]:
    """How much each direction is hemmed in, and whether it is closed. A berth of 1 spans `unit_cells`."""
    crowded, closed = np.zeros_like(berths), np.zeros(berths.shape, bool)
    for level in LEVELS[berths.max() >= LEVELS].tolist():
        # A level also stands for all that is up to the next one.
        away = cv2.distanceTransform((berths < level).view(np.uint8), cv2.DIST_L2, 3) / (level * unit_cells)
        np.maximum(crowded, level * np.minimum(1, (COMFORT - away) / (COMFORT - 1)), out=crowded)
        if level >= 1:
            closed |= away <= LEVELS[1] / LEVELS[0]
    return crowded, closed


def choose_heading(
    berths: Mask, unit: float, barred: Mask, lens: Lens, goal: Array, previous: Points | None
) -> Points | None:
    """A cell of the maps' grid, which `lens` describes, or None if no way is open.

    A berth of 1 is `unit` radians. No heading points at a cell that is `barred`.
    """
    size, berths = size_of(berths), _coarse(berths)
    grid, cells_a_radian = size_of(berths), lens.matrix[0, 0] / COARSENESS
    rays = _rays(lens, size, grid)
    crowded, closed = crowding(berths, unit * cells_a_radian)
    goal = _within_elevations(goal, rays[:, grid[0] // 2, 1])
    climb = np.abs(rays[..., 1] - np.float32(goal[1]))
    cost = CROWDING_COST * crowded + _angles(rays, goal) + CLIMBING_COST * climb
    if previous is not None and np.isfinite(before := lens.directions(previous[None])[0]).all():
        cost += TURNING_COST * _angles(rays, before)
    cost[closed | _coarse(barred.view(np.uint8)).view(bool) | np.isnan(cost)] = np.inf
    border = int(np.clip(BORDER_RADIANS * cells_a_radian, 1, min(grid) / 4))
    inner = cost[border:-border, border:-border]
    y, x = np.add(np.unravel_index(inner.argmin(), inner.shape), border)
    if np.isinf(cost[y, x]):
        return None
    # Neighbours that are nearly as good pull the heading, so that it glides from cell to cell.
    pull = np.exp((cost[y, x] - cost[y - 1 : y + 2, x - 1 : x + 2].clip(min=cost[y, x])) / SOFTNESS_RADIANS)
    offset = np.array([pull.sum(0), pull.sum(1)]) @ (-1, 0, 1) / pull.sum()
    return rescale(np.add((x, y), offset.clip(-0.5, 0.5)), grid, size)


def _within_elevations(goal: Array, downs: Array) -> Array:
    """The goal as a unit vector, no steeper than the picture shows. All is equally far from one that is underneath."""
    unit = goal / np.linalg.norm(goal)
    if not (level := np.hypot(unit[0], unit[2])) or np.isnan(downs).all():
        return np.asarray(unit)
    down = np.clip(unit[1], np.nanmin(downs), np.nanmax(downs))
    return np.asarray(unit * (1, 0, 1) / level * np.sqrt(1 - down**2) + (0, down, 0))


def _angles(rays: Array, direction: Array) -> Mask:
    return np.asarray(np.arccos((rays @ (direction / np.linalg.norm(direction)).astype(np.float32)).clip(-1, 1)))
