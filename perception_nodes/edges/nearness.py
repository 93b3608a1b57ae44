"""How near each direction is, compared with the rest of its picture. One camera cannot tell metres."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Mask, size_of

NEAR_PERCENTILE = 90  # Log nearness is 0 at this percentile of all that is not sky.
SKY_LOG_NEARNESS = -3.5  # Sky, and all that is over 33 times as far as that percentile, counts as equally far.


def log_nearness(predicted: Mask, sky: Mask) -> Mask:
    """The network's map on the grid of `sky`, levelled so that it means the same in each frame."""
    nearness = cv2.resize(predicted, size_of(sky))
    solid = nearness[::4, ::4][~sky[::4, ::4]]
    if len(solid):
        rank = len(solid) * NEAR_PERCENTILE // 100
        nearness -= np.partition(solid, rank)[rank]
    nearness[sky] = SKY_LOG_NEARNESS
    return np.maximum(nearness, SKY_LOG_NEARNESS, out=nearness)


def as_grey(nearness: Mask) -> Mask:
    """0 for the farthest of a frame and 255 for its nearest. Equal steps are equal ratios."""
    return cv2.normalize(nearness, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
