"""The safe area as points for a costmap, which knows only obstacles and rays that clear them."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from perception_nodes.core.arrays import Array, Points
from perception_nodes.core.camera import Mounting
from perception_nodes.core.polylines import densify
from perception_nodes.core.settings import Checked, is_unset, setting

FENCE_HEIGHT_METRES = 0.3  # Nav2 ignores points on the ground.
FENCE_SPACING_METRES = 0.04  # This is finer than a costmap's usual cell.
POINTS_PER_WIDTH = 40  # A toy's costmap has smaller cells, so a narrow way gets a finer fence.
MAX_FENCE_POINTS = 20_000
# The costmap frees what lies under the robot. Whatever its size, one of these rings lies just outside it.
RING_RADII_METRES = np.geomspace(0.05, 8.0, 36)
CLEARING_RAYS = 4096  # They reach every cell of a costmap that is up to 400 cells wide.
CLEARING_RANGE_METRES = 1000.0  # Nav2 cuts each ray off at its map's border.


@dataclass(frozen=True)
class FenceSettings(Checked):
    fence_width: float = setting(
        math.nan, "Metres that `boundary` leaves free around the robot; unless set, the way's width.", (0.01, 100.0)
    )
    fence_behind: float = setting(
        math.nan, "Metres behind the origin at which `boundary` closes; unless set, `fence_width`.", (0.0, 1000.0)
    )


def with_height(points: Array, height: float) -> Array:
    return np.column_stack([points, np.full(len(points), height)])


def fence(safe_area: Points, mounting: Mounting, settings: FenceSettings = FenceSettings()) -> Array:
    """A closed fence around a ground safe area and the robot, or rings that block every way if the area is empty.

    The area's polygon runs from its near left corner to its near right one.
    """
    if len(safe_area) < 3:
        return _rings()
    # As complex numbers, turned so that the camera looks along the real axis.
    heading = np.exp(1j * mounting.camera_yaw)
    area = safe_area @ (1, 1j) / heading
    left, right = area[0], area[-1]
    width = _width(area) if is_unset(settings.fence_width) else settings.fence_width
    back = -(width if is_unset(settings.fence_behind) else settings.fence_behind)
    # The camera cannot see beside the robot, so there the sides run straight back.
    sides = max(left.imag, width / 2), min(right.imag, -width / 2)
    behind = [right.real + 1j * sides[1], back + 1j * sides[1], back + 1j * sides[0], left.real + 1j * sides[0]]
    loop = np.concatenate([area, behind, [left]]) * heading
    spacing = max(min(FENCE_SPACING_METRES, width / POINTS_PER_WIDTH), np.abs(np.diff(loop)).sum() / MAX_FENCE_POINTS)
    return with_height(densify(np.column_stack([loop.real, loop.imag]), spacing), FENCE_HEIGHT_METRES)


def _width(area: Array) -> float:
    """A strip's width: that of its near end, or its mean where the picture's border cuts that end short."""
    following = np.roll(area, -1)
    surface, perimeter = abs((area.conj() * following).imag.sum()) / 2, np.abs(following - area).sum()
    return float(max(abs(area[0] - area[-1]), 2 * surface / max(perimeter, 1e-9), FENCE_SPACING_METRES))


def _circle(radius: float, count: int) -> Array:
    bearings = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return with_height(radius * np.column_stack([np.cos(bearings), np.sin(bearings)]), FENCE_HEIGHT_METRES)


@cache
def _rings() -> Array:
    counts = np.maximum(np.ceil(2 * np.pi * RING_RADII_METRES / FENCE_SPACING_METRES), 8 * POINTS_PER_WIDTH)
    return np.vstack([_circle(radius, int(count)) for radius, count in zip(RING_RADII_METRES, counts, strict=True)])


@cache
def clearing_rays() -> Array:
    """The ends of rays that wipe a costmap layer clean, before it marks the latest fence."""
    return _circle(CLEARING_RANGE_METRES, CLEARING_RAYS)
