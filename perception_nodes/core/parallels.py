"""What two lines that run side by side on the ground say about the camera, and the way between them."""

from dataclasses import replace

import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points
from perception_nodes.core.camera import Mounting
from perception_nodes.core.polylines import x_at

SAMPLES = 24
MAX_MISFIT_SHARE = 0.02  # Lines that stray by more than this share of the nearest width are not parallel.
FARTHEST_WIDTH_SHARE = 0.15  # Where the way is narrower than this, bends and crests count for more than the pitch.


def estimate_pitch(mounting: Mounting, left: Array, right: Array) -> tuple[Mounting, float]:
    """The mounting with the pitch at which two lines of rays are parallel, and the metres between them then.

    Their distance in the picture shrinks evenly to nothing at the horizon, in a bend too.
    """
    sides = [level[level[:, 0] > 0.05] for level in (mounting.level(left), mounting.level(right))]
    # A level camera's picture, in which the horizon is row 0.
    lines = [-side[:, 1:] / side[:, :1] for side in sides]
    if min(map(len, lines)) < 2:
        return mounting, np.nan
    rows = np.linspace(min(line[0, 1] for line in lines), max(line[:, 1].min() for line in lines), SAMPLES)
    first, second = (x_at(line, rows) for line in lines)
    widths = second - first
    used = widths > max(0, FARTHEST_WIDTH_SHARE * widths[0])
    # Lines that are short beside their distance could meet anywhere.
    if used.sum() < 4 or widths[used].min() > 0.75 * widths[0]:
        return mounting, np.nan
    rows, widths, middle = rows[used], widths[used], (first + second)[used] / 2
    # Where the way runs at an angle, a row crosses it aslant.
    slant = np.hypot(1, middle - rows * np.gradient(middle, rows))
    widths = widths / slant
    # Theil and Sen's line, since a switch or the picture's border may spoil some rows.
    nearer, farther = np.triu_indices(len(rows), 1)
    slope = np.median((widths[nearer] - widths[farther]) / (rows[nearer] - rows[farther]))
    at_zero = np.median(widths - slope * rows)
    if slope <= 0 or np.percentile(np.abs(at_zero + slope * rows - widths), 75) > MAX_MISFIT_SHARE * widths[0]:
        return mounting, np.nan
    change = np.clip(np.arctan(at_zero / slope), -mounting.max_pitch_change, mounting.max_pitch_change)
    pitch = float(np.clip(mounting.camera_pitch + change, -1.57, 1.57))
    return replace(mounting, camera_pitch=pitch), float(slope * mounting.camera_height)


def nearest_place(line: Points, points: Points, allowed: Mask | bool = True) -> tuple[Array, Array]:
    """For each point, the line's nearest segment and the share of it that leads there; beyond 0 to 1 past its ends.

    `allowed` says for each point which segments count.
    """
    steps = np.diff(line, axis=0) @ (1, 1j)
    apart = (points @ (1, 1j))[:, None] - line[:-1] @ (1, 1j)
    shares = (apart * steps.conj()).real / np.maximum(np.abs(steps) ** 2, 1e-12)
    segment = np.where(allowed, np.abs(apart - shares.clip(0, 1) * steps), np.inf).argmin(axis=1)
    low, high = np.where(segment > 0, 0, -np.inf), np.where(segment < len(steps) - 1, 1, np.inf)
    return segment, shares[np.arange(len(points)), segment].clip(low, high)


def midway(left: Points, right: Points) -> Points:
    """The line between two on the ground, as far as both go."""
    if min(len(left), len(right)) < 2:
        return left[:0]
    # Each line's points are paired with the nearest places on the other, and the longer result is kept.
    halves = []
    for line, other in (left, right), (right, left):
        line = line[np.unique(np.linspace(0, len(line) - 1, 2 * SAMPLES).round().astype(int))]
        # A line can be traced over the horizon and back down another. That part runs the other way, and is no side.
        same_way = np.gradient(line, axis=0) @ np.diff(other, axis=0).T > 0
        segment, share = nearest_place(other, line, same_way)
        beside = other[segment] + share[:, None] * (other[segment + 1] - other[segment])
        halves.append(((line + beside) / 2)[(np.abs(share - 0.5) < 0.5 + 1e-6) & same_way.any(axis=1)])
    return np.asarray(max(halves, key=lambda half: np.linalg.norm(half[-1] - half[0]) if len(half) else -1))
