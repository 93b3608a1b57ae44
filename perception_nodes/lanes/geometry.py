"""Which line is which, and the lane between the nearest two."""

import numpy as np

from perception_nodes.core.arrays import Points
from perception_nodes.core.corridor import Corridor


def near_slope(line: Points) -> float:
    """dx/dy of a line's near third.

    On flat ground this is the line's offset to the right over the camera's height, whatever the
    camera's pitch, yaw, focal length or crop.
    """
    rises = np.maximum.accumulate(line[0, 1] - line[:, 1])
    third = max(rises[-1] / 3, 1e-6)
    return float((line[0, 0] - np.interp(third, rises, line[:, 0])) / third)


def positions(lines: list[Points]) -> list[int]:
    """-1 and +1 for the lines next to the camera, then outward."""
    slopes = np.array([near_slope(line) for line in lines])
    ranks = np.argsort(np.argsort(slopes)) - np.count_nonzero(slopes < 0)
    return [int(rank + (rank >= 0)) for rank in ranks]


def ego_lane(lines: list[Points], height: int) -> Corridor | None:
    """The lane between lines -1 and +1. A line that left the picture sideways is continued."""
    by_position = dict(zip(positions(lines), lines, strict=True))
    if -1 not in by_position or 1 not in by_position:
        return None
    nearest = max(by_position[-1][0, 1], by_position[1][0, 1])
    left, right = (extend(by_position[side], nearest) for side in (-1, 1))
    return Corridor.of(left, right, height)


def extend(line: Points, row: float) -> Points:
    """The line, continued straight towards the camera as far as `row`."""
    x, y = line[0]
    return np.vstack([[x + near_slope(line) * (row - y), row], line]) if row > y else line
