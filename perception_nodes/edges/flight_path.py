"""How fast the nearest thing on the flight path grows. The optical axis is taken as that path.

No one way of telling which points lie on that thing is reliable, and among the wrong points the background's many
corners outvote it. So several sets of points are tried, and the growth that is most surely the greatest counts.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.camera import Lens
from perception_nodes.edges.motion import MIN_SIGNIFICANCE, OUTLINE_REACH, UNKNOWN, Egomotion, Estimate
from perception_nodes.edges.things import Layout

PATH_RADIANS = 0.11  # A vehicle is no point, so what lies this near to the axis is on its path.
PATH_PERCENTILE = 85  # The nearer part of that counts.
SURFACE_RADIANS = 0.3, 0.5  # A surface is followed this far from the axis. Beyond, it merges with floor and walls.
SURFACE_STEPS = -0.08, 0.3  # Its log nearness differs from that on the path by no more than this.
PATCH_MIDDLES = np.array([[0, 0], [0, 0.15], [0.15, 0], [-0.15, 0]])  # These are radians to the right, and down.
PATCH_POINTS = 10, 24
MIN_MISSED_RATIO = 1.4  # Of many small patches one is always a little fast. One that is this much faster is nearer.


def growths_ahead(
    camera: Egomotion, cells: Array, layout: Layout, owners: Mask, lens: Lens
) -> tuple[Estimate, Estimate] | None:
    """The growth that is seen, and that which its nearness lets expect. None where the path leads into the sky.

    `cells` are the points that `camera` has followed, and `owners` numbers the things on the grid.
    """
    path = _around_axis(lens, PATH_RADIANS)
    # What is unseen counts, since a plain panel looks like a cover on the lens.
    solid = np.sort(layout.nearness[path][~layout.sky[path]])
    if not len(solid):
        return None
    level = float(solid[len(solid) * PATH_PERCENTILE // 100])
    numbers = [number for number in np.unique(owners[path]) if number and not layout.things[number - 1].backdrop]
    parts = *(owners == number for number in numbers), *_surfaces(layout, level, lens)
    surface = max((camera.own_growth(_points_on(part, cells)) for part in parts), key=_at_least)
    patch = max(map(camera.own_growth, _patches(cells, layout.ground, lens)), key=_at_least)
    missed = _at_least(patch) > MIN_MISSED_RATIO * max(0.0, _at_least(surface)) or surface == UNKNOWN
    return patch if missed else surface, camera.expected_growth(level)


def _at_least(growth: Estimate) -> float:
    return float(growth.value - MIN_SIGNIFICANCE * math.sqrt(growth.variance))


def _around_axis(lens: Lens, radians: float) -> tuple[slice, ...]:
    reach = max(1, radians * lens.matrix[0, 0])
    return tuple(slice(max(0, round(at - reach)), max(0, round(at + reach) + 1)) for at in lens.matrix[1::-1, 2])


def _points_on(mask: Mask, cells: Array) -> Array:
    return np.asarray(cv2.dilate(mask.view(np.uint8), OUTLINE_REACH)[cells[:, 1], cells[:, 0]] > 0)


def _surfaces(layout: Layout, level: float, lens: Lens) -> Iterator[Mask]:
    """What is about as near as the path's nearest part, and connected to it."""
    step = layout.nearness - level
    # The ground is as near as a thing along the line of its foot, and is no part of it.
    alike = (step > SURFACE_STEPS[0]) & (step < SURFACE_STEPS[1]) & ~layout.ground
    for radians in SURFACE_RADIANS:
        window, inside = _around_axis(lens, radians), np.zeros(alike.shape, np.uint8)
        inside[window] = alike[window]
        _, labels = cv2.connectedComponents(inside, connectivity=4, ltype=cv2.CV_16U)
        counts = np.bincount(labels[_around_axis(lens, PATH_RADIANS)].ravel().astype(int), minlength=2)[1:]
        yield (labels == 1 + counts.argmax()) & counts.any()


def _patches(cells: Array, ground: Mask, lens: Lens) -> Iterator[Array]:
    """The points nearest to some places around the path, for a thing that nearness misses."""
    standing = _points_on(~ground, cells)
    for middle in lens.matrix[:2, 2] + lens.matrix[0, 0] * PATCH_MIDDLES:
        ranks = np.hypot(*(cells - middle).T).argsort().argsort()
        yield from (standing & (ranks < count) for count in PATCH_POINTS)
