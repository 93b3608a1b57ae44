"""The adaptive threshold on edge strength."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Mask


def adaptive_threshold(strength: Mask, otsu_weight: float, peak_weight: float, floor: float) -> Mask:
    """Where `g >= max(otsu_weight * K + peak_weight * g_max, g_local)` in a uint8 map.

    K is Otsu's threshold and g_local the 3 x 3 mean. All of that is relative, and would find edges
    in a blank frame's noise, so `floor` (0 to 1) is the least that counts.
    """
    otsu, _ = cv2.threshold(strength, 0, 255, cv2.THRESH_OTSU)
    level = max(otsu_weight * otsu + peak_weight * float(strength.max()), 255 * floor)
    return np.asarray((strength >= int(np.ceil(level))) & (strength >= cv2.blur(strength, (3, 3))))
