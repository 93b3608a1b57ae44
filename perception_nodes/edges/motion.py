"""How fast things come nearer, from the way that they grow between two pictures.

Places are points at z = 1 in the optical frame. A growth is a share of a thing's size between the two pictures.
"""

from typing import NamedTuple

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points, size_of
from perception_nodes.core.camera import Lens

BLOCK_CELLS = 10  # Each block of this side gives at most one point to follow.
MIN_GRADIENT = 12  # This is the sum of the two Sobel responses, about 1.5 grey levels a cell.
WINDOW_CELLS, PYRAMID_LEVELS = 9, 3
MAX_MISMATCH_GREY_LEVELS = 14
MIN_POINTS, MIN_POINTS_ON_A_THING = 12, 4
TRACKING_ERROR_CELLS = 0.12
NEARNESS_ERROR = 0.25  # The network's ratios of nearness are wrong by about this share.
HIDING_STEP = 0.3  # A point whose log nearness is this far above that of a thing lies on something in front of it.
FITTING_ROUNDS = 5
MIN_SIGNIFICANCE = 2.5  # A growth counts once it is this many standard deviations above zero.
OUTLINE_REACH = np.ones((5, 5), np.uint8)  # A point on an outline moves with the nearer side.
CONTRAST_CELLS, CONTRAST_GREY_LEVELS = 21, 70  # A cell that is e times as bright as those around it rises this much.
DARK_NOISE_GREY_LEVELS = 6


class Estimate(NamedTuple):
    value: float
    variance: float

    def joined(self, other: "Estimate") -> "Estimate":
        gain = self.variance / (self.variance + other.variance)
        return Estimate(self.value + gain * (other.value - self.value), (1 - gain) * self.variance)


UNKNOWN = Estimate(0.0, 1e6)


class Flow(NamedTuple):
    """Points of the present picture, and how they moved since an earlier one."""

    cells: Array  # These are their columns and rows in the grid.
    shifts: Points  # These are their motions in cells.
    places: Points  # They lie half way along each motion, where a turn's second-order terms cancel.
    motions: Points
    trust: Array  # Each 2 x 2 matrix turns an error into tracking errors. Along a straight edge it gives none.


def median(values: Array) -> Array:
    """Along the first axis. numpy's own imports a module at its first call, which would hold up a frame."""
    return np.asarray(np.partition(values, len(values) // 2, axis=0)[len(values) // 2])


def local_contrast(grey: Mask) -> Mask:
    """Cameras change their exposure as they fly, and the tracker compares plain grey levels. This does not change."""
    light = grey + np.float32(DARK_NOISE_GREY_LEVELS)
    ratio = light / cv2.blur(light, (CONTRAST_CELLS, CONTRAST_CELLS))
    return np.asarray(cv2.convertScaleAbs(np.log(ratio), alpha=CONTRAST_GREY_LEVELS, beta=128))


def follow(grey: Mask, earlier: Mask, ignored: Mask, lens: Lens) -> Flow | None:
    """Edges are followed as well as corners, since a plain panel has nothing else. `lens` is that of the grid."""
    gx, gy = (cv2.Sobel(grey, cv2.CV_32F, dx, 1 - dx) for dx in (1, 0))
    cells = _strongest_in_blocks((np.abs(gx) + np.abs(gy)) * (cv2.erode(ignored.view(np.uint8), np.ones((3, 3))) == 0))
    if len(cells) < MIN_POINTS:
        return None
    now, window = cells.astype(np.float32), (WINDOW_CELLS, WINDOW_CELLS)
    then, found, mismatch = cv2.calcOpticalFlowPyrLK(
        grey, earlier, now, None, winSize=window, maxLevel=PYRAMID_LEVELS, minEigThreshold=1e-6
    )
    ends = lens.directions(np.vstack([now, then]))[:, :2].reshape(2, -1, 2)
    kept = (found[:, 0] > 0) & (mismatch[:, 0] < MAX_MISMATCH_GREY_LEVELS) & np.isfinite(ends).all(axis=(0, 2))
    kept &= ((then > 1) & (then < np.subtract(size_of(grey), 2))).all(axis=1)
    if np.count_nonzero(kept) < MIN_POINTS:
        return None
    x, y = cells[kept].T
    xx, xy, yy = (cv2.blur(product, window)[y, x] for product in (gx * gx, gx * gy, gy * gy))
    trust = np.stack([xx, xy, xy, yy], 1).reshape(-1, 2, 2) / (xx + yy)[:, None, None]
    ends = ends[:, kept]
    scale = lens.matrix[0, 0] / TRACKING_ERROR_CELLS
    return Flow(cells[kept], (now - then)[kept], ends.mean(axis=0), ends[0] - ends[1], trust * scale)


def _strongest_in_blocks(gradient: Mask) -> Array:
    margin, side = WINDOW_CELLS // 2, BLOCK_CELLS
    rows, columns = (np.subtract(gradient.shape, 2 * margin) // side).tolist()
    blocks = gradient[margin : margin + rows * side, margin : margin + columns * side]
    blocks = blocks.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, side**2)
    down, across = np.divmod(blocks.argmax(2), side)
    cells = np.dstack([across + side * np.arange(columns), down + side * np.arange(rows)[:, None]]) + margin
    return np.asarray(cells[blocks.max(2) >= MIN_GRADIENT])


def _fit(fields: Array, motions: Points, trust: Array, spreads: Array) -> tuple[Array, Array]:
    """The mix of some fields (point x 2 x field) that explains most of the motions, and its covariance.

    `spreads` says how large each field's share can be. Points that move otherwise lose their say.
    """
    design, seen = trust @ fields, (trust @ motions[..., None])[..., 0]
    rows, weights = design.reshape(-1, len(spreads)), np.ones(len(seen))
    for _ in range(FITTING_ROUNDS):
        weighted = rows.T * weights.repeat(2)
        covariance = np.linalg.inv(weighted @ rows + np.diag(spreads**-2.0))
        mix = covariance @ (weighted @ seen.ravel())
        errors = ((design @ mix - seen) ** 2).sum(1)
        typical = max(1.0, 2 * float(median(errors)))
        weights = 1 / typical / (1 + errors / typical / 2) ** 2
    return mix, covariance


class Egomotion:
    """The camera's turn and travel, as they explain the whole picture's flow together with its nearness."""

    def __init__(self, flow: Flow, levels: Array, focal_error: float) -> None:
        """`levels` are the points' log nearness. `focal_error` is a share of the focal length."""
        (x, y), nearness, zero = flow.places.T, np.exp(levels), np.zeros(len(levels))
        turns = [[1 + x * x, x * y], [x * y, 1 + y * y], [-y, x]]
        # A turn enlarges one side of the picture, by an amount that depends on the focal length.
        wrong_focal = [[x * x, x * y], [x * y, y * y]]
        travels = [[nearness, zero], [zero, nearness], [x * nearness, y * nearness]]
        fields = np.array([*turns, *wrong_focal, *travels]).transpose(2, 1, 0)
        doubt = 2 * focal_error * np.abs(median(flow.motions)) + 1e-6
        mix, covariance = _fit(fields, flow.motions, flow.trust, np.array([1, 1, 1, *doubt, 1, 1, 1]))
        self._flow, self._levels, self._doubt = flow, levels, doubt
        self._travelled = flow.motions - fields[..., :5] @ mix[:5]
        self._forward = Estimate(mix[-1], covariance[-1, -1])

    def expected_growth(self, level: float) -> Estimate:
        """That of a thing which stands still, and has this log nearness."""
        nearness = np.exp(level)
        growth = self._forward.value * nearness
        return Estimate(growth, self._forward.variance * nearness**2 + (NEARNESS_ERROR * growth) ** 2)

    def own_growth(self, chosen: Array, level: float = np.inf) -> Estimate:
        """That of the thing which these points lie on, with the camera's turn taken out."""
        chosen = chosen & (self._levels < level + HIDING_STEP)
        if np.count_nonzero(chosen) < MIN_POINTS_ON_A_THING:
            return UNKNOWN
        places = self._flow.places[chosen]
        middle = places.mean(axis=0)
        fields = np.dstack([np.broadcast_to(np.eye(2), (len(places), 2, 2)), places - middle])
        mix, covariance = _fit(fields, self._travelled[chosen], self._flow.trust[chosen], np.ones(3))
        return Estimate(mix[2], covariance[2, 2] + float(self._doubt @ np.abs(middle) / 2) ** 2)
