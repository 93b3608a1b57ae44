"""What the lane network learns, for each cell of a grid. `lanes/maps.py` says what the maps mean."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from perception_nodes.core.arrays import IGNORE, OBSTACLE, Array, Mask, Points
from perception_nodes.core.polylines import rescale
from perception_nodes.data.warp import WarpRange
from perception_nodes.lanes.geometry import arc_lengths, points_at, positions
from perception_nodes.lanes.labels import EGO, HIDDEN, Label
from perception_nodes.models.targets import blocked_targets, pooled, stopping_targets

STRIDE = 4
WARPS = WarpRange(size=(384, 256), crop=(0.6, 1.12), roll=7)
REACH_CELLS = 3.5  # Beyond this distance a cell has nothing to do with a line.
SAMPLE_CELLS = 0.5
END_CELLS = 1.5  # A ridge fades over this length around the line's far end.


def targets(label: Label, valid: Mask) -> dict[str, Array]:
    """`valid` is false where augmentation left the source picture."""
    weight, way = pooled(valid, STRIDE), label.ego_way()
    height, width = weight.shape
    shown = 1 - pooled(way == HIDDEN, STRIDE)
    # Some data sets count a far kerb as a line, and some do not.
    doubted = [
        index in label.edges and abs(place) > 1 for index, place in enumerate(positions(label.lines, label.size))
    ]
    taught = [index for index, doubt in enumerate(doubted) if not doubt]
    unsure = label.unsure + [line for line, doubt in zip(label.lines, doubted, strict=True) if doubt]
    lines = [rescale(label.lines[index], label.size, (width, height)) for index in taught]
    nearest, offset, direction, presence = _nearest_lines(lines, width, height)
    # Far lines lie close together, so their ridges are narrower.
    spread = np.interp(np.arange(height), [0.35 * height, height], [0.7, 1.1])[:, None]
    distance = np.where(presence > 0, np.abs(offset) / spread, 9)
    close = distance < 2.5

    judged = np.ones((height, width), np.uint8) if label.complete else (distance < 3.2).view(np.uint8)
    for line in unsure:
        cv2.polylines(judged, [rescale(line, label.size, (width, height)).round().astype(np.int32)], False, 0, 5)
    beyond = np.zeros((height, 1), bool)
    if lines and not label.exact_ends:
        top = int(max(0, np.median([line[:, 1].min() for line in lines])))
        beyond[max(0, top - height // 8) : top + 1] = True
    ego = pooled(way == EGO, STRIDE)
    # Whether the lane goes on under an obstacle does not matter, since the obstacle ends it.
    ego_weight = pooled(valid & (way != IGNORE) & ((way != EGO) | (label.space != OBSTACLE)), STRIDE)
    path = np.maximum.accumulate(ego, axis=0)  # The vehicle's path to its lane leads over the bonnet.
    return {
        "line": shown * presence * np.exp(-0.5 * distance**2),
        "line_weight": weight * np.maximum(close | (judged.view(bool) & ~beyond), 1 - shown),
        "vectors": np.stack([offset.real, offset.imag, (direction**2).real, (direction**2).imag]) * close,
        "vector_weight": weight * shown * close * np.exp(-0.2 * distance**2),
        "edge": np.isin(nearest, [place for place, index in enumerate(taught) if index in label.edges]) * 1.0,
        "ego": ego,
        "ego_weight": ego_weight * np.where(beyond, ego, 1),
        **blocked_targets(label.space, cv2.dilate(path, np.ones((5, 5), np.uint8)), STRIDE),
        **stopping_targets(label.space, cv2.erode(path, np.ones((1, 3), np.uint8)), STRIDE),
    }


def _nearest_lines(lines: list[Points], width: int, height: int) -> tuple[Array, Array, Array, Array]:
    """For each cell: its nearest line's index, the way there and the line's direction, both as x + iy, and presence.

    Presence falls from 1 to 0 around a line's ends.
    """
    samples = []
    for index, line in enumerate(lines):
        lengths = arc_lengths(line)
        if lengths[-1] >= 1:
            along = np.linspace(0, lengths[-1], min(2000, int(lengths[-1] / SAMPLE_CELLS) + 2))
            points = points_at(line, lengths, along) @ (1, 1j)
            samples.append([points, np.gradient(points), along, lengths[-1] - along, np.full(len(along), index)])
    nearest, presence = np.full(height * width, -1), np.zeros(height * width)
    offset, direction = np.zeros((2, height * width), complex)
    if samples:
        points, steps, from_near, to_far, owner = np.concatenate(samples, axis=1)
        cells = np.indices((height, width)).reshape(2, -1)[::-1].T
        tree = cKDTree(np.column_stack([points.real, points.imag]), balanced_tree=False)
        found = tree.query(cells, distance_upper_bound=REACH_CELLS)[1]
        near = found < len(points)
        found = found[near]
        tangent = steps[found] / (np.abs(steps[found]) + 1e-9)
        relative = (cells[near] @ (1, 1j) - points[found]) * tangent.conj()
        inside = np.minimum(from_near[found].real + relative.real + END_CELLS / 2, to_far[found].real - relative.real)
        # Beyond an end the way leads to the line's continuation, and beyond a corner to the corner.
        at_corner = (np.abs(relative.real) > SAMPLE_CELLS) & (from_near[found].real > 0) & (to_far[found].real > 0)
        way = -np.where(at_corner, relative, 1j * relative.imag) * tangent
        nearest[near], offset[near], direction[near] = owner[found].real, way, tangent
        presence[near] = np.clip(0.5 + inside / END_CELLS, 0, 1)
    shape = height, width
    return nearest.reshape(shape), offset.reshape(shape), direction.reshape(shape), presence.reshape(shape)
