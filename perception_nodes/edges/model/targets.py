"""What the edge network learns: edges for each pixel, the kind of space for 2 x 2 cells, nearness for 4 x 4."""

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, NOT_SKY, OBSTACLE, SKY, Array, Mask
from perception_nodes.data.warp import WarpRange
from perception_nodes.edges.labels import Label
from perception_nodes.edges.nearness import NEAR_PERCENTILE, SKY_LOG_NEARNESS
from perception_nodes.models.targets import pooled

WARPS = WarpRange(size=(480, 320), crop=(0.55, 1.1), roll=50, keep_aspect=True)
NEARNESS_STRIDE = 4
SKY_WEIGHT = 0.3
FRONT_STEP = 0.18  # This is a difference in log nearness, so it is about a fifth nearer.
FRONT_WIDTH_SHARE = 0.4  # Poles, trunks, people, panels and vehicles are narrower than this share of the picture.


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
    space_weight = known * (1 + 15 * amid_sky)
    return {"edges": label.share, "edge_weight": weight, "space_weight": space_weight, **shares, **_nearness(label)}


def _nearness(label: Label) -> dict[str, Array]:
    cells = np.s_[1::NEARNESS_STRIDE, 1::NEARNESS_STRIDE]
    sky = label.space[cells] == SKY
    nearness = weight = np.zeros(sky.shape, np.float32)
    if label.depth is not None:
        # A cell is as near as the nearest of its middle pixels, so that thin things stay.
        inverse = np.where(label.depth > 0, 1 / label.depth, 0)
        inverse = cv2.dilate(inverse, np.ones((3, 3), np.uint8))[cells]
        sky &= cv2.erode((label.space == SKY).view(np.uint8), np.ones((3, 3), np.uint8))[cells] > 0
        if (known := (inverse > 0) & ~sky).any():
            relative = inverse * known / np.percentile(inverse[known], NEAR_PERCENTILE)
            nearness = np.log(relative.clip(np.exp(SKY_LOG_NEARNESS), np.exp(-SKY_LOG_NEARNESS)))
            weight = known + np.float32(SKY_WEIGHT) * sky
    rise = _rise(np.where(weight > 0, nearness, np.float32(-SKY_LOG_NEARNESS)))
    # A slight rise may be the blur of a teacher's label, and is left open.
    front, flat = rise > FRONT_STEP, rise < FRONT_STEP / 2
    fronts = {"front": front.view(np.uint8), "front_weight": ((weight > 0) & (front | flat)).view(np.uint8)}
    return {"nearness": nearness, "nearness_weight": weight, **fronts}


def _rise(nearness: Mask) -> Mask:
    """How much nearer each cell is than both its sides. Ground only slopes, however it is banked, so it has none."""
    reach = round(FRONT_WIDTH_SHARE * nearness.shape[1] / 2)
    padded = cv2.copyMakeBorder(nearness, 0, 0, reach, reach, cv2.BORDER_REPLICATE)
    tops = cv2.morphologyEx(padded, cv2.MORPH_TOPHAT, np.ones((1, 2 * reach + 1), np.uint8))
    return tops[:, reach:-reach]
