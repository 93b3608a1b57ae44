"""What every task's result has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask, Points, Size
from perception_nodes.core.images import as_bgr
from perception_nodes.core.limit import Limit
from perception_nodes.core.polylines import SHIFT, draw_line, fixed_point, no_points, to_json

Status = Literal["ok", "nothing_found", "blind", "bad_frame", "stale"]
SAFE_COLOUR, WARNING_COLOUR, TEXT_COLOUR = (90, 220, 60), (60, 60, 255), (255, 255, 255)


def tint(image: Image, safe_area: Points) -> Image:
    """A copy of a picture with its safe area in green."""
    canvas = image.copy()
    if len(safe_area):
        cv2.fillPoly(canvas, [fixed_point(safe_area)], SAFE_COLOUR, shift=SHIFT)
        # Blending changes no other rows, and in a large picture it is slow.
        rows = np.s_[max(0, int(safe_area[:, 1].min()) - 1) : max(0, int(safe_area[:, 1].max()) + 3)]
        if canvas[rows].size:
            cv2.addWeighted(canvas[rows], 0.35, image[rows], 0.65, 0, canvas[rows])
    return canvas


def draw_text(canvas: Image, text: str, middle: tuple[float, float], colour: tuple[int, ...], scale: float) -> None:
    """Writes on a dark box, which shows on snow and asphalt alike, and stays within the picture."""
    font = cv2.FONT_HERSHEY_SIMPLEX, 0.5 * scale
    (width, height), below = cv2.getTextSize(text, *font, thickness := max(1, round(scale)))
    x = round(max(0, min(middle[0] - width / 2, canvas.shape[1] - width)))
    y = round(max(height + below, min(middle[1] + height / 2, canvas.shape[0] - below)))
    canvas[y - height - below : y + below, max(0, x - below) : x + width + below] //= 4
    cv2.putText(canvas, text, (x, y), *font, colour, thickness, cv2.LINE_AA)


@dataclass
class Result(ABC):
    """Coordinates are pixels of the source image. Unless `status` is ok, nothing is safe."""

    width: int
    height: int
    status: Status
    reason: str = ""  # This tells people why the status is not ok.
    safe_area: Points = field(default_factory=no_points)
    limit: Limit = field(default=Limit("no_way"), kw_only=True)

    maps: ClassVar[tuple[str, ...]] = ("mask",)  # These methods each give a mono8 image.

    @property
    def size(self) -> Size:
        return self.width, self.height

    def map(self, name: str) -> Mask:
        """One of `maps`."""
        return np.asarray(getattr(self, name)())

    def to_json(self) -> dict[str, Any]:
        common = {"width": self.width, "height": self.height, "status": self.status, "reason": self.reason}
        return {**common, "safe_area": to_json(self.safe_area), "limit": self.limit.to_json(), **self._findings()}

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
        self._draw_limit(canvas, scale)
        return canvas

    def _draw_limit(self, canvas: Image, scale: float) -> None:
        cause, colour = self.limit.cause, TEXT_COLOUR if self.limit.cause == "range" else WARNING_COLOUR
        if self.limit.point is None:
            draw_text(canvas, cause if self.status == "ok" else f"{self.status}: {cause}", (0, 0), colour, scale)
            return
        x, y = self.limit.point
        cv2.circle(canvas, (round(x), round(y)), round(4 * scale), colour, -1, cv2.LINE_AA)
        # The word goes below the point, so that it does not hide what ends the safe area.
        draw_text(canvas, cause, (x, y + 18 * scale), colour, scale)

    def _draw(self, canvas: Image, scale: float) -> None:
        for line, colour in self.outlines():
            draw_line(canvas, line, colour, 1.5 * scale)
