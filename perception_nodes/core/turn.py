"""A camera that lies on its side or hangs upside down. The networks only know upright pictures."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Points, Size

_CLOCKWISE = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True)
class Turn:
    quarters: int = 0  # The picture is turned clockwise by this many right angles, from 0 to 3.

    @classmethod
    def upright(cls, roll: float) -> Turn:
        """The turn that best undoes a camera's roll, in radians, positive with its right side down."""
        return cls(round(roll / (math.pi / 2)) % 4)

    @property
    def back(self) -> Turn:
        return Turn(-self.quarters % 4)

    def size(self, size: Size) -> Size:
        return size[::-1] if self.quarters % 2 else size

    def picture(self, picture: Array) -> Array:
        if not self.quarters or not picture.size:
            return picture
        # OpenCV would take big-endian depth for its own byte order.
        return cv2.rotate(picture.astype(picture.dtype.newbyteorder("="), copy=False), _CLOCKWISE[self.quarters])

    def vectors(self, vectors: Array) -> Array:
        """Anything whose last axis begins with right and down, such as an optical ray."""
        turned = np.array(vectors, np.float64)
        for _ in range(self.quarters):
            turned[..., :2] = turned[..., 1::-1] * (-1, 1)
        return turned

    def points(self, points: Points, size: Size) -> Points:
        """Where pixels of a picture of `size` lie once it is turned."""
        middle, new_middle = (np.subtract(each, 1) / 2 for each in (size, self.size(size)))
        return np.asarray(self.vectors(points - middle) + new_middle)

    def box(self, box: Array, size: Size) -> Array:
        """The same for x0, y0, x1 and y1."""
        return np.sort(self.points(np.reshape(box, (2, 2)), size), axis=0).ravel()
