"""The track as a straight strip, in which a metre has the same size at every distance."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Image, Mask, Size, size_of
from perception_nodes.core.corridor import Corridor

WIDTH, GAUGE_PIXELS = 96, 40


def strip_rows(track: Corridor) -> Array:
    """For each row of a track, how many rows of its strip lie nearer."""
    heights = -np.diff(track.rows, prepend=track.rows[0])
    return np.asarray(np.cumsum(heights * GAUGE_PIXELS / np.maximum(track.widths, 1)))


@dataclass(frozen=True)
class Strip:
    """Where each row of the strip lies in the picture. Like a picture's, they run from far to near."""

    rows: Array
    middles: Array
    scales: Array  # A pixel of the strip spans this many of the picture.

    @classmethod
    def along(cls, track: Corridor, start: float, length: int) -> Strip:
        """It begins `start` strip rows up the track. Past either end of the track it runs straight on."""
        known, wanted = strip_rows(track), start + np.arange(length)[::-1]
        lines = track.rows, (track.left + track.right) / 2, np.maximum(track.widths, 1) / GAUGE_PIXELS
        rows, middles, scales = (np.interp(wanted, known, line) for line in lines)
        return cls(rows - (wanted - np.clip(wanted, 0, known[-1])) * scales, middles, scales)

    def cut(self, image: Image) -> Image:
        """Near track is shrunk by averaging first, or its ballast would turn into noise."""
        (x, y), strip = self._places(size_of(image)), np.empty((len(self.rows), WIDTH, 3), np.uint8)
        factors = 2 ** np.round(np.log2(np.maximum(self.scales, 1))).astype(int)
        for factor in np.unique(factors).tolist():
            part = factors == factor
            left, top = (max(0, int(each[part].min()) - factor) for each in (x, y))
            near = image[top : int(y[part].max()) + 2 * factor, left : int(x[part].max()) + 2 * factor]
            near = cv2.copyMakeBorder(near, 0, -len(near) % factor, 0, -near.shape[1] % factor, cv2.BORDER_REPLICATE)
            small = cv2.resize(near, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
            within = (x[part] - left + 0.5) / factor - 0.5, (y[part] - top + 0.5) / factor - 0.5
            strip[part] = cv2.remap(small, *within, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return strip

    def cut_classes(self, classes: Mask) -> Mask:
        return cv2.remap(classes, *self._places(size_of(classes)), cv2.INTER_NEAREST)

    def _places(self, size: Size) -> tuple[Array, Array]:
        """The picture's x and y for each pixel. Its border stands in for what lies outside it."""
        x = self.middles[:, None] + self.scales[:, None] * (np.arange(WIDTH) - (WIDTH - 1) / 2)
        y = self.rows[:, None].repeat(WIDTH, 1)
        return x.clip(0, size[0] - 1).astype(np.float32), y.clip(0, size[1] - 1).astype(np.float32)
