"""What the edge network learns: edges for each pixel, and the kind of space for each 2 x 2 cell."""

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, NOT_SKY, OBSTACLE, SKY, Array, Mask
from perception_nodes.data.warp import WarpRange
from perception_nodes.edges.labels import Label
from perception_nodes.models.targets import pooled

WARPS = WarpRange(size=(480, 320), crop=(0.55, 1.1), roll=50, keep_aspect=True)


def _grow(mask: Mask, pixels: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)).view(bool)


def targets(label: Label, valid: Mask) -> dict[str, Array]:
    """`valid` is false where augmentation left the source picture."""
    weight = np.full(valid.shape, 255, np.uint8)
    if label.partial:
        # Only what lies beside a labelled edge, or in the open sky, is known not to be an edge.
        weight[:] = ~_grow(label.space != SKY, 3) * np.uint8(100)
        weight[_grow(label.share > 0, 3)] = 100
    weight[_grow(~valid, 2)] = 0

    kinds = {"obstacle": OBSTACLE, "sky": SKY, "ground": GROUND, "not_sky": NOT_SKY}
    shares = {name: pooled(label.space == kind, 2) for name, kind in kinds.items()}
    # A cell with any obstacle in it is not free.
    touched = shares["obstacle"] > 0
    shares = {name: np.where(touched, np.float32(name == "obstacle"), share) for name, share in shares.items()}
    # Wires and distant aircraft are few cells, and the ones that matter most.
    slender = cv2.morphologyEx(touched.view(np.uint8), cv2.MORPH_TOPHAT, np.ones((5, 5), np.uint8))
    amid_sky = slender * cv2.blur(shares["sky"], (9, 9))
    known = sum(shares.values())
    return {"edges": label.share, "edge_weight": weight, "space_weight": known * (1 + 15 * amid_sky), **shares}
