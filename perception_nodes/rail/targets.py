"""What the rail network learns, for each 2 x 2 cell.

`reachable` is every track that the train could run onto, both branches of a facing switch included.
`forked` marks the part of it from the first such switch on, and `blocked` whatever stands on the ground.
"""

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.labels import GROUND, IGNORE
from perception_nodes.core.targets import blocked_targets, pooled
from perception_nodes.core.view import ViewRange
from perception_nodes.rail.labels import Label

STRIDE = 2
VIEWS = ViewRange(size=(448, 256), crop=(0.5, 1.12), roll=6)


def targets(label: Label, valid: Mask) -> dict[str, Array]:
    """`valid` is false where augmentation left the source picture."""
    weight = pooled(valid, STRIDE)
    rails, tracks = label.shares()
    space = np.where((label.space == IGNORE) & (tracks > 0.5) & valid, np.uint8(GROUND), label.space)
    rails, tracks = pooled(rails, STRIDE), pooled(tracks, STRIDE)
    # A rail is often thinner than a cell, and must still win it.
    rails = np.minimum(tracks, 1.5 * rails)

    branches = label.branches()
    ways = [label.corridor(label.ego), *(way for way, _ in branches)] if label.ego else []
    reachable = np.zeros_like(weight)
    for way in ways:
        np.maximum(reachable, pooled(way.coverage(label.size), STRIDE), out=reachable)
    forked = np.zeros_like(weight)
    if branches:
        forked[: max(0, int(max(row for _, row in branches) / STRIDE) + 1)] = 1

    beside = cv2.dilate(tracks, np.ones((5, 5), np.uint8)) > 0
    return {
        "classes": np.stack([rails, tracks - rails, 1 - tracks]),
        "class_weight": weight if label.all_tracks else weight * beside,
        "reachable": reachable,
        "route_weight": weight * label.ego_known,
        "forked": forked,
        # Every row counts alike, however narrow the track is there.
        "forked_weight": weight * reachable * 10 / (reachable.sum(1, keepdims=True) + 3) * label.all_tracks,
        **blocked_targets(space, cv2.dilate(reachable, np.ones((7, 7), np.uint8)), STRIDE),
    }
