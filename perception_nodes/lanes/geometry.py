"""Which line is which, and the lane between the nearest two. Lines are curves that run from near to far."""

import math

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points, Size
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import SHIFT, fixed_point

# The ground under the camera is taken to lie this many picture heights below the top, as for a pitch of about 20°.
NADIR_HEIGHTS = 3.0
NEAR_PART_HEIGHTS = 0.2  # A line's direction near the vehicle is measured over at most this share of the picture.
AT_BORDER_SHARE = 0.02  # A line that ends within this share of the width from a side has left the picture.
MIN_DESCENT = 0.02  # A near end that runs level, or even rises, is taken to descend with this sine.


def arc_lengths(line: Points) -> Array:
    """The distance along a line to each of its points."""
    steps = line[1:] - line[:-1]
    lengths = np.zeros(len(line))
    np.hypot(steps[:, 0], steps[:, 1]).cumsum(out=lengths[1:])
    return lengths


def points_at(line: Points, lengths: Array, along: Array) -> Points:
    """The points at some distances `along` a line with these arc `lengths`."""
    return np.column_stack([np.interp(along, lengths, line[:, 0]), np.interp(along, lengths, line[:, 1])])


def near_slope(line: Points, height: float) -> float:
    """dx/dy of a line's near end.

    On flat ground and for a level camera, this is the line's offset to the right over the camera's height, whatever
    the camera's yaw, focal length or crop.
    """
    lengths = arc_lengths(line)
    base = min(lengths.item(-1) / 3, NEAR_PART_HEIGHTS * height)
    index = max(1, int(lengths.searchsorted(base)))
    share = (lengths.item(index) - base) / max(lengths.item(index) - lengths.item(index - 1), 1e-9)
    x, y = (line[0] - line[index] - share * (line[index - 1] - line[index])).tolist()
    return float(x / max(y, MIN_DESCENT * math.hypot(x, y), 1e-9))


def positions(lines: list[Points], size: Size) -> list[int]:
    """-1 and +1 for the lines next to the vehicle, then outward."""
    (width, height), on_left, bearings = size, 0, []
    for line in lines:
        (x, y), slope = line[0].tolist(), near_slope(line, height)
        on_left += x + slope * (NADIR_HEIGHTS * height - y) < (width - 1) / 2
        # Lines never cross, so they are in the order in which they enter the picture, seen from the middle of its top.
        rows = min(height - y, ((width if slope > 0 else 0) - x) / slope if slope else math.inf)
        bearings.append(math.atan2(x + slope * rows - width / 2, y + rows))
    order = sorted(range(len(lines)), key=bearings.__getitem__)
    return [(rank := order.index(index) - on_left) + (rank >= 0) for index in range(len(lines))]


def extend(line: Points, row: float) -> Points:
    """The line, continued straight towards the camera as far as `row`."""
    x, y = line[0]
    return np.vstack([[x + near_slope(line, row) * (row - y), row], line]) if row > y else line


def lane_mask(left: Points | None, right: Points | None, size: Size) -> Mask:
    """1 between two lines, from the picture's foot to their far ends. A side that is None lies outside the picture."""
    width, height = size
    far = min((line[-1, 1] for line in (left, right) if line is not None), default=0)
    sides = []
    for line, border, outside in (left, 0, -width), (right, width - 1, 2 * width):
        if line is None:
            sides.append(np.array([[outside, height], [outside, far]]))
        elif abs(line[-1, 0] - border) < AT_BORDER_SHARE * width:  # The inner line of a bend leaves the picture first.
            sides.append(np.vstack([extend(line, height), [[outside, line[-1, 1]], [outside, far]]]))
        else:
            sides.append(extend(line, height))
    mask = np.zeros((height, width), np.uint8)
    if left is not None or right is not None:
        cv2.fillPoly(mask, [fixed_point(np.vstack([sides[0], sides[1][::-1]]))], 1, shift=SHIFT)
    return mask


def ego_lane(lines: list[Points], height: int) -> Corridor | None:
    """The rows of a road's ego lane, for a level camera. A line that left the picture sideways is continued."""
    slopes = [(near_slope(line, height), line) for line in lines]
    left = max((pair for pair in slopes if pair[0] < 0), key=lambda pair: pair[0], default=None)
    right = min((pair for pair in slopes if pair[0] >= 0), key=lambda pair: pair[0], default=None)
    if left is None or right is None:
        return None
    nearest = max(left[1][0, 1], right[1][0, 1])
    return Corridor.of(extend(left[1], nearest), extend(right[1], nearest), height)
