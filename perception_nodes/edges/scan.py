"""The nearest obstacle on each bearing, from depth."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from perception_nodes.core.arrays import Array, Size, size_of
from perception_nodes.core.camera import Lens
from perception_nodes.core.polylines import rescale
from perception_nodes.core.settings import Checked, setting
from perception_nodes.edges.result import EdgeResult

MIN_RANGE_METRES = 0.05
MAVLINK_SECTORS = 72
# PX4 finds a sector by rounding up, so one that came out a hair narrower than 5 degrees would shift them all.
MAVLINK_SECTOR_RADIANS = np.radians(5.0005)
# MAVROS cuts off to whole centimetres, and PX4 takes one more than the greatest range as clear.
ONE_CENTIMETRE_MORE = 0.015


@dataclass(frozen=True)
class ScanSettings(Checked):
    scan_frame: str = setting("camera_link", "The scan's frame: at the camera, x along its view, y left and z up.")
    scan_height: float = setting(1.0, "Metres: the scan covers a slab this high, centred on the camera.", (0.01, 1e3))
    scan_format: str = setting(
        "ros", "The scan follows REP 103 and 117, or is as MAVROS and PX4 read it.", choices=("ros", "mavros")
    )


@dataclass(frozen=True)
class Scan:
    """From right to left (REP 103). A range is NaN if unknown, inf if clear and -inf if too near (REP 117).

    `for_mavros` gives one with other conventions.
    """

    angle_min: float
    angle_increment: float
    range_max: float
    ranges: Array  # They are in metres, level with the camera.


def scan(result: EdgeResult, lens: Lens, settings: ScanSettings = ScanSettings()) -> Scan | None:
    """None for a result without depth."""
    lens.check(result.size)
    if result.depth is None:
        return None
    first, step, bins, stretch, rise = _bearings(lens, result.size, size_of(result.depth.nearest))
    nearest = result.depth.nearest.ravel()
    # Where the lens model fails, a cell has no bearing: its bin is the spare one at the end.
    ranges = np.full(bins[np.isfinite(stretch)].max(initial=0) + 2, np.nan)
    ranges[bins] = np.inf
    ranges[bins[~result.depth.known.ravel()]] = np.nan
    near = np.flatnonzero(nearest * stretch < result.free_range)
    near = near[nearest[near] * rise[near] <= settings.scan_height / 2]
    np.fmin.at(ranges, bins[near], nearest[near] * stretch[near])
    ranges[ranges < MIN_RANGE_METRES] = -np.inf
    found = Scan(first, step, result.free_range, ranges[:-1])
    return for_mavros(found) if settings.scan_format == "mavros" else found


def for_mavros(found: Scan) -> Scan:
    """The 72 sectors of MAVLink's OBSTACLE_DISTANCE, clockwise from straight ahead, with numbers for the infinities.

    Some versions of PX4 read only every second sector, so each also covers half of both its neighbours.
    """
    clockwise = -(found.angle_min + found.angle_increment * np.arange(len(found.ranges)))
    apart = np.arange(MAVLINK_SECTORS)[:, None] * MAVLINK_SECTOR_RADIANS - clockwise
    apart = np.abs((apart + np.pi) % (2 * np.pi) - np.pi)
    within = apart <= MAVLINK_SECTOR_RADIANS + found.angle_increment / 2
    nearest = np.fmin.reduce(np.where(within, found.ranges, np.inf), axis=1)
    # A sector is clear only if its middle is in view, and all that is in view of it has been measured.
    unknown = (within & np.isnan(found.ranges)).any(axis=1) | (apart.min(axis=1) > found.angle_increment)
    range_max = np.floor(100 * found.range_max + 1e-6) / 100
    ranges = nearest.clip(MIN_RANGE_METRES + ONE_CENTIMETRE_MORE, range_max + ONE_CENTIMETRE_MORE)
    ranges[unknown & (nearest == np.inf)] = np.nan
    # A millimetre keeps float32 from cutting the greatest range down by a centimetre.
    return Scan(0.0, float(MAVLINK_SECTOR_RADIANS), float(range_max) + 0.001, ranges)


@lru_cache(maxsize=4)
def _bearings(lens: Lens, size: Size, grid: Size) -> tuple[float, float, Array, Array, Array]:
    """The first bearing and the step; then each cell's bin, and its range and height for a metre of depth."""
    cells = np.indices(grid[::-1])[::-1].reshape(2, -1).T
    right, down, _ = lens.directions(rescale(cells, grid, size)).T
    bearings = -np.arctan(right)
    # Two cells to a bin leave none empty. A cell counts if any part of it is in the slab.
    cell_width, cell_height = np.divide(size, grid) / np.diag(lens.matrix)[:2]
    first, step = float(np.fmin.reduce(bearings, initial=0)), 2 * float(cell_width)
    bins = np.nan_to_num(np.round((bearings - first) / step), nan=-1).astype(int)
    return first, step, bins, np.hypot(1, right), np.abs(down) - cell_height / 2
