"""A change of viewpoint that moves a picture and its labels alike."""

from dataclasses import dataclass

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Points, Size


@dataclass(frozen=True)
class WarpRange:
    """How far training may move a task's pictures."""

    size: Size  # This is the size of a training sample.
    crop: tuple[float, float]  # Such a part of the picture's width and height is kept.
    roll: float  # The picture turns by up to this many degrees either way.
    keep_aspect: bool = False


@dataclass(frozen=True)
class AffineWarp:
    matrix: Array  # 2 x 3, from source to target pixels
    size: Size

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix[:, :2]) < 0)

    def points(self, points: Points) -> Points:
        return np.asarray(points @ self.matrix[:, :2].T + self.matrix[:, 2])

    def image(self, image: Array, fill: tuple[int, ...] = (0,)) -> Array:
        return cv2.warpAffine(image, self.matrix, self.size, borderValue=fill)

    def classes(self, mask: Array, fill: int) -> Array:
        return cv2.warpAffine(mask, self.matrix, self.size, flags=cv2.INTER_NEAREST, borderValue=(fill,))
