"""The safe area's boundary, as points that a costmap takes for obstacles."""

import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.camera import Mounting
from perception_nodes.core.polylines import densify

FENCE_HEIGHT_METRES = 0.3  # Nav2 ignores points on the ground.
FENCE_SPACING_METRES = 0.04  # This is finer than a costmap's usual cell.
BLOCK_RADIUS_METRES = 1.0  # By default Nav2 marks obstacles within 2.5 m.


def with_height(points: Array, height: float) -> Array:
    return np.column_stack([points, np.full(len(points), height)])


def fence(safe_area: Array, mounting: Mounting) -> Array:
    """Points along a ground safe area's sides and far end, or an arc that blocks the way if it is empty.

    The polygon runs from its near left corner to its near right one, so the way in stays open.
    """
    if len(safe_area) >= 3:
        line = safe_area[:, :2]
    else:
        bearings = np.linspace(-np.pi / 2, np.pi / 2, 19)
        line = mounting.from_camera(BLOCK_RADIUS_METRES * np.column_stack([np.cos(bearings), np.sin(bearings)]))
    return with_height(densify(line, FENCE_SPACING_METRES), FENCE_HEIGHT_METRES)
