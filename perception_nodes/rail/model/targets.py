"""What the rail network learns: three classes for each pixel, and the route for each 2 x 2 cell.

`reachable` is every track that the train could run onto, both branches of a facing switch included.
`forked` marks each such switch from its toe to its frog, and `blocked` whatever stands on the ground.
"""

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, IGNORE, Array, Mask
from perception_nodes.data.warp import WarpRange
from perception_nodes.models.targets import blocked_targets, pooled, stopping_targets
from perception_nodes.rail.data.forks import forks
from perception_nodes.rail.labels import Label

STRIDE = 2
BED_GAUGES = 0.4  # This far beyond each ego rail is clear ground, unless it is labelled otherwise.
OVERHANG_GAUGES = 0.17  # The detector stops for an obstacle this far beyond an ego rail.
MIN_GAUGE_PIXELS = 12  # The safe area never reaches track that is narrower.
WARPS = WarpRange(size=(448, 256), crop=(0.5, 1.12), roll=6)


def route_maps(label: Label) -> tuple[Mask, Mask]:
    """`reachable` and `forked`."""
    reachable, forked = np.zeros((2, label.size[1] // STRIDE, label.size[0] // STRIDE), np.float32)
    if label.ego:
        reachable = pooled(label.corridor(label.ego).coverage(label.size), STRIDE)
    for fork in forks(label):
        np.maximum(reachable, pooled(fork.branch.coverage(label.size), STRIDE), out=reachable)
        frog, toe = int(fork.branch.rows[fork.frog]) // STRIDE, int(fork.row) // STRIDE
        both = pooled(fork.branch.coverage(label.size) + fork.stem.coverage(label.size), STRIDE)
        forked[frog : toe + 1] += both[frog : toe + 1] > 0
    return reachable, np.minimum(forked, 1)


def targets(label: Label, valid: Mask) -> dict[str, Array]:
    """`valid` is false where augmentation left the source picture."""
    weight = pooled(valid, STRIDE)
    rails, tracks = label.shares()
    bed = tracks > 0.5
    swept = np.zeros_like(weight)
    if label.ego and (way := label.corridor(label.ego)):
        bed |= way.widened(BED_GAUGES * way.widths).coverage(label.size) > 0.5
        near = way.until(way.widths < MIN_GAUGE_PIXELS)
        swept = pooled(near.widened(OVERHANG_GAUGES * near.widths + STRIDE).coverage(label.size), STRIDE)
    space = np.where((label.space == IGNORE) & bed & valid, np.uint8(GROUND), label.space)
    reachable, forked = route_maps(label)
    beside = cv2.dilate(pooled(tracks, STRIDE), np.ones((5, 5), np.uint8)) > 0
    return {
        "classes": np.stack([cv2.convertScaleAbs(share, alpha=255) for share in (rails, tracks - rails, 1 - tracks)]),
        "class_weight": weight if label.all_tracks else weight * beside,
        "reachable": reachable,
        "route_weight": weight * label.ego_known,
        "forked": forked,
        # Every row counts alike, however narrow the track is there.
        "forked_weight": weight * reachable * 10 / (reachable.sum(1, keepdims=True) + 3) * label.switches_known,
        **stopping_targets(space, swept, STRIDE),
        **blocked_targets(space, cv2.dilate(reachable, np.ones((7, 7), np.uint8)), STRIDE),
    }
