"""From a strength map to edges one pixel wide."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask

FAINT = 3  # strengths below this are not worth examining


def suppress_non_maxima(strength: Mask, among: Mask | None = None) -> Mask:
    """Keep the crest of each ridge in a uint8 map, or only those of its pixels that are `among`."""
    values = strength.astype(np.float32)
    soft = cv2.GaussianBlur(values, (7, 7), 1.5)
    where = np.flatnonzero(strength >= FAINT if among is None else among)
    xx, xy, yy = (cv2.Sobel(soft, -1, dx, dy).ravel()[where] for dx, dy in ((2, 0), (1, 1), (0, 2)))
    # Across a ridge the strength curves most: down on its crest, up on its flanks.
    sign = np.where(xx + yy > 0, np.float32(1), np.float32(-1))
    angle = 0.5 * np.arctan2(2 * xy * sign, (xx - yy) * sign)
    across = np.column_stack([np.cos(angle), np.sin(angle)])
    rows, columns = np.divmod(where, strength.shape[1])
    centres = np.column_stack([columns, rows]).astype(np.float32)
    rival = np.maximum(_sample(values, centres + across), _sample(values, centres - across))
    crest = where[1.01 * values.ravel()[where] >= rival]
    thin = np.zeros(strength.size, np.uint8)
    thin[crest] = strength.ravel()[crest]
    return thin.reshape(strength.shape)


def _sample(values: Mask, points: Array) -> Array:
    # OpenCV wants the points as an image whose sides fit in 16 bits.
    grid = np.zeros((len(points) // 1024 + 1, 1024, 2), np.float32)
    grid.reshape(-1, 2)[: len(points)] = points
    found = cv2.remap(values, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(found.ravel()[: len(points)])


def _removable(turn: int) -> Array:
    """For each pattern of eight neighbours, whether Guo and Hall's thinning removes the centre."""
    x = [(np.arange(256) >> (bit + turn) % 8 & 1).astype(bool) for bit in range(9)]
    crossings = sum((~x[i] & (x[i + 1] | x[i + 2])).astype(int) for i in (0, 2, 4, 6))
    fewer = np.min([np.sum([x[i + j] | x[i + j + 1] for i in (0, 2, 4, 6)], axis=0) for j in (0, 1)], axis=0)
    return np.asarray((crossings == 1) & (fewer >= 2) & (fewer <= 3) & ~((x[1] | x[2] | ~x[7]) & x[0]), np.uint8)


_PASSES = _removable(0), _removable(4)
_NEIGHBOUR_BITS = np.array([[8, 4, 2], [16, 0, 1], [32, 64, 128]], np.float32)  # anticlockwise from the east


def thin(edges: Mask) -> Mask:
    """Thin to one pixel, keeping lines connected, as MATLAB's `bwmorph(..., 'thin', inf)` does."""
    edges, count = edges.astype(np.uint8), -1
    while count != (count := cv2.countNonZero(edges)):
        for removable in _PASSES:
            pattern = cv2.filter2D(edges, -1, _NEIGHBOUR_BITS, borderType=cv2.BORDER_CONSTANT)
            edges = cv2.subtract(edges, cv2.LUT(pattern, removable))
    return edges.view(bool)
