"""The TF tree, as far as a camera's mounting needs it: the latest pose of each frame in its parent."""

import math
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from perception_nodes.core.arrays import Array


class TransformTree:
    def __init__(self) -> None:
        # Each child has its parent, its `geometry_msgs/Transform`, and the time until which that holds.
        self._links: dict[str, tuple[str, Any, float]] = {}

    def add(self, transforms: Iterable[Any], until: float = math.inf) -> None:
        """Take in `TransformStamped` messages. Each publisher sends its own part of the tree."""
        for each in transforms:
            self._links[_name(each.child_frame_id)] = _name(each.header.frame_id), each.transform, until

    def pose(self, frame: str, reference: str, now: float = 0.0) -> Array | None:
        """The 4 x 4 matrix that takes points from `frame` to `reference`, or None where nothing connects the two."""
        own, other = self._ancestors(_name(frame), now), self._ancestors(_name(reference), now)
        common = next((name for name in own if name in other), None)
        return None if common is None else np.linalg.inv(other[common]) @ own[common]

    def _ancestors(self, frame: str, now: float) -> dict[str, Array]:
        """A frame's pose in itself and in each frame above it."""
        poses = {frame: np.eye(4)}
        while frame in self._links:
            parent, transform, until = self._links[frame]
            if parent in poses or until < now or (step := _matrix(transform)) is None:
                break
            poses[parent], frame = step @ poses[frame], parent
        return poses


def _name(frame: str) -> str:
    return frame.lstrip("/")  # ROS 1 allowed a leading slash.


def _matrix(transform: Any) -> Array | None:
    """None for a transform that tf2 would refuse too."""
    turn, shift = transform.rotation, transform.translation
    axis, matrix = np.array([turn.x, turn.y, turn.z]), np.eye(4)
    sine = float(np.linalg.norm(axis))
    matrix[:3, 3] = shift.x, shift.y, shift.z
    if not abs(math.hypot(sine, turn.w) - 1) < 0.01 or not np.isfinite(matrix).all():
        return None
    if sine:
        matrix[:3, :3] = cv2.Rodrigues(axis * 2 * math.atan2(sine, turn.w) / sine)[0]
    return matrix
