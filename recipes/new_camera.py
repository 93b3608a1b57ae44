"""Show labelled rail frames as an odd camera would have seen them, to measure what fine-tuning gains.

    python recipes/new_camera.py train.jsonl new/train.jsonl --frames 50

The camera has a fisheye lens, hangs askew, and lacks an infrared filter.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from perception_nodes.cli.options import labelled_frames
from perception_nodes.core.arrays import Array, Image, Points, Size, size_of
from perception_nodes.core.labels import write_labels
from perception_nodes.data.warp import AffineWarp

ROLL = 20  # degrees
BEND = 1.6  # the tangent of the angle at which the picture's side is seen
INFRARED = np.array([[0.45, 0.3, 0.1], [0.1, 0.35, 0.15], [0.1, 0.45, 0.55]])  # mixes B, G and R


@dataclass(frozen=True)
class Fisheye(AffineWarp):
    """`matrix` applies after the lens."""

    def points(self, points: Points) -> Points:
        return super().points(self._radially(points, np.arctan))

    def image(self, image: Array, fill: tuple[int, ...] = (0,)) -> Array:
        return cv2.remap(image, *self._sources(), cv2.INTER_LINEAR, borderValue=fill)

    def classes(self, mask: Array, fill: int) -> Array:
        return cv2.remap(mask, *self._sources(), cv2.INTER_NEAREST, borderValue=(fill,))

    def _radially(self, points: Points, curve: Callable[[Array], Array]) -> Points:
        centre, focal = np.divide(self.size, 2), self.size[0] / 2 / BEND
        radius = np.linalg.norm(points - centre, axis=-1, keepdims=True) / focal + 1e-9
        return np.asarray(centre + (points - centre) * curve(radius) / radius)

    def _sources(self) -> tuple[Array, Array]:
        pixels = np.indices(self.size, float).T
        back = AffineWarp(cv2.invertAffineTransform(self.matrix), self.size)
        # No ray comes from beyond a right angle.
        sources = self._radially(back.points(pixels), lambda angle: np.tan(np.minimum(angle, 1.5)))
        x, y = sources.astype(np.float32).transpose(2, 0, 1)
        return x, y


def camera(size: Size) -> Fisheye:
    return Fisheye(cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), ROLL, BEND / np.arctan(BEND)), size)


def seen_anew(image: Image, label: Any) -> tuple[Image, Any]:
    warp = camera(size_of(image))
    return warp.image(cv2.transform(image, INFRARED)), label.warped(warp)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--frames", type=int, help="keep this many, evenly spread")
    options = parser.parse_args()
    frames = labelled_frames("rail", options.labels)
    kept = np.linspace(0, len(frames) - 1, options.frames or len(frames)).round().astype(int)
    write_labels(options.out, (seen_anew(*frames[index].load()) for index in kept))


if __name__ == "__main__":
    main()
