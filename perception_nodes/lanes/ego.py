"""Which lines bound the vehicle's own lane. Their geometry proposes, and the network's ego map decides."""

from dataclasses import dataclass

import numpy as np

from perception_nodes.core.arrays import Array, Mask, size_of
from perception_nodes.lanes.geometry import positions
from perception_nodes.lanes.result import Lane
from perception_nodes.lanes.tracing import values_at

BESIDE_CELLS = (1.5, 4.0)  # The ego map is read this far from a line. The second reaches over broad tape.
MIN_EGO_BESIDE = 0.5  # The ego map must reach this along a quarter of a line for the line to bound the lane.
GEOMETRY_WEIGHT = 0.3  # The ego map must favour other lines by this much to overrule the geometry.


@dataclass(frozen=True)
class Sides:
    """The lines that this frame shows on each side of the ego lane."""

    left: Lane | None
    right: Lane | None


def number_lines(lines: list[Lane], ego: Mask) -> Sides:
    """Give each line its position, and sort them from left to right. They have equal numbers of points.

    A line that the ego lane does not reach is beyond one that is missing, so it is numbered from 2.
    """
    for line, position in zip(lines, positions([line.points for line in lines], size_of(ego)), strict=True):
        line.position = position
    lines.sort(key=lambda line: line.position)
    on_left, on_right = _ego_beside(lines, ego)
    # In a tight bend, or seen from above, a line's direction does not tell on which side it passes the vehicle.
    as_left_side = np.concatenate([[0], on_right - on_left, [0]])
    fits = as_left_side[:-1] - as_left_side[1:]
    fits[sum(line.position < 0 for line in lines)] += GEOMETRY_WEIGHT
    split = int(fits.argmax())
    left_bounds = split > 0 and on_right[split - 1] >= MIN_EGO_BESIDE
    right_bounds = split < len(lines) and on_left[split] >= MIN_EGO_BESIDE
    for index, line in enumerate(lines):
        missing = int(left_bounds != right_bounds and (right_bounds if index < split else left_bounds))
        line.position = index - split - missing if index < split else index - split + 1 + missing
    # A line that is only remembered must not bound a safe area.
    return Sides(
        lines[split - 1] if left_bounds and lines[split - 1].confidence else None,
        lines[split] if right_bounds and lines[split].confidence else None,
    )


def _ego_beside(lines: list[Lane], ego: Mask) -> Array:
    """How much ego lane there is to the left of each line, and to its right. Traffic may hide most of it."""
    points = np.array([line.points for line in lines]) @ (1, 1j)
    steps = points[:, 1:] - points[:, :-1]
    right = 1j * steps / (np.abs(steps) + 1e-9)
    # Towards its far end a lane is so narrow that the look would reach the next one.
    near, far = np.linspace(BESIDE_CELLS[1], BESIDE_CELLS[0], steps.shape[1]), np.full(steps.shape[1], BESIDE_CELLS[0])
    places = points[:, 1:] + np.array([[-near, -far], [near, far]])[:, :, None] * right
    values = np.sort(values_at(ego, np.stack([places.real, places.imag], -1)).max(axis=1), axis=-1)
    return np.asarray(values[..., 3 * values.shape[-1] // 4])
