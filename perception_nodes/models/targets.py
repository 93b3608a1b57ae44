"""Training targets that more than one task has."""

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, OBSTACLE, Mask


def pooled(values: Mask, stride: int) -> Mask:
    """The mean of each stride x stride cell."""
    size = values.shape[1] // stride, values.shape[0] // stride
    return cv2.resize(values.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)


def blocked_targets(space: Mask, way: Mask, stride: int) -> dict[str, Mask]:
    """Where something stands on the ground. The vehicle's own `way` counts most, and each of its rows alike."""
    obstacle, ground = pooled(space == OBSTACLE, stride), pooled(space == GROUND, stride)
    known = obstacle + ground
    emphasis = 0.1 + 0.3 * way.shape[1] * way / (way.sum(1, keepdims=True) + 8)
    # A far person fills only part of a few cells, and must block them as surely as a lorry does.
    blocked = np.minimum(1, 3 * obstacle / np.maximum(known, 1e-3))
    slender = cv2.morphologyEx(blocked, cv2.MORPH_TOPHAT, np.ones((1, 5), np.uint8))
    return {"blocked": blocked, "blocked_weight": known * emphasis * (1 + 3 * slender)}


def stopping_targets(space: Mask, way: Mask, stride: int) -> dict[str, Mask]:
    """For `stopping_loss`: the cells of the `way` that must end a safe area, and those that must not."""
    obstacle, inside = pooled(space == OBSTACLE, stride), way > 0.5
    # A score may spill over from an obstacle.
    beside = cv2.dilate(obstacle, np.ones((7, 7), np.uint8)) > 0
    clear = inside & ~beside & (pooled(space == GROUND, stride) > 0.99)
    return {"in_way": (inside & (obstacle > 0.4)).view(np.uint8), "clear_way": clear.view(np.uint8)}
