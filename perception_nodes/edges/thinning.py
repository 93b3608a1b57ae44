"""From a strength map to edges one pixel wide."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask

MIN_EXAMINED_STRENGTH = 3


def suppress_non_maxima(strength: Mask, among: Mask | None = None) -> Mask:
    """Keep the crest of each ridge in a uint8 map, or only those of its pixels that are `among`."""
    values = strength.astype(np.float32)
    soft = cv2.GaussianBlur(values, (7, 7), 1.5)
    where = np.flatnonzero(strength >= MIN_EXAMINED_STRENGTH if among is None else among)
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
