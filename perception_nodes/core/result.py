"""What every task's result has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask, Points, Size
from perception_nodes.core.images import as_bgr
from perception_nodes.core.polylines import SHIFT, draw_line, fixed_point, no_points, to_json

Status = Literal["ok", "nothing_found", "blind", "bad_frame", "stale"]
SAFE_COLOUR = (90, 220, 60)


def tint(image: Image, safe_area: Points) -> Image:
    """A copy of a picture with its safe area in green."""
    canvas = image.copy()
    if len(safe_area):
        cv2.fillPoly(canvas, [fixed_point(safe_area)], SAFE_COLOUR, shift=SHIFT)
        cv2.addWeighted(canvas, 0.35, image, 0.65, 0, canvas)
    return canvas


@dataclass
class Result(ABC):
    """Coordinates are pixels of the source image. Unless `status` is ok, nothing is safe."""

    width: int
    height: int
    status: Status
    reason: str = ""  # This tells people why the status is not ok.
    safe_area: Points = field(default_factory=no_points)

    maps: ClassVar[tuple[str, ...]] = ("mask",)  # These methods each give a mono8 image.

    @property
    def size(self) -> Size:
        return self.width, self.height

    def map(self, name: str) -> Mask:
        """One of `maps`."""
        return np.asarray(getattr(self, name)())

    def to_json(self) -> dict[str, Any]:
        common = {"width": self.width, "height": self.height, "status": self.status, "reason": self.reason}
        return {**common, "safe_area": to_json(self.safe_area), **self._findings()}

    @abstractmethod
    def _findings(self) -> dict[str, Any]: ...

    @abstractmethod
    def mask(self) -> Mask: ...

    @abstractmethod
    def outlines(self) -> list[tuple[Points, tuple[int, int, int]]]:
        """The polylines to show, each with its BGR colour."""

    def overlay(self, image: Image) -> Image:
        """A copy of the picture with this result drawn on it."""
        canvas, scale = tint(as_bgr(image), self.safe_area), max(self.size) / 640
        self._draw(canvas, scale)
        if self.status != "ok":
            corner = round(10 * scale), round(26 * scale)
            cv2.putText(canvas, self.status, corner, 0, 0.7 * scale, (60, 60, 255), max(1, round(2 * scale)))
        return canvas

    def _draw(self, canvas: Image, scale: float) -> None:
        for line, colour in self.outlines():
            draw_line(canvas, line, colour, 1.5 * scale)
