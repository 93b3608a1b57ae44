"""The part of a frame that the far look sees, and how far along the track it can be trusted."""

from dataclasses import dataclass

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask, Size, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.images import resize
from perception_nodes.core.polylines import rescale
from perception_nodes.rail.safe_area import before_obstacle

MIN_ZOOM = 2.0  # With less, the first look has seen nearly all that the frame holds.
MAX_ZOOM = 3.0  # With more, the safe area reaches farther than obstacles are found.
FOOT_GAUGE_SHARE = 0.22  # The track enters the window as wide as it enters a whole frame: this share of that.
# Far track lies so flat in the picture that a person is missed sooner than in the first look.
MIN_SAFE_GAUGE_SHARE = 0.04  # Like the foot's, it is a share of a whole frame at the window's scale.
# Where haze or night leaves less between the track's darkest and brightest places, a far person may not show at all.
MIN_CONTRAST_GREY_LEVELS = 16
BED_MARGIN_GAUGES = 0.3  # Contrast is measured only this far beyond the rails, since a lamp or a lawn is no help.
NOISE_BLUR_PIXELS = 5  # A sensor's noise must not pass for contrast.


@dataclass(frozen=True)
class Window:
    """A part of the frame, in its pixels."""

    x: int
    y: int
    size: Size
    least_gauge: float  # Where the track is fewer pixels wide than this, a person on it would be missed.

    def cut(self, image: Image) -> Image:
        return image[self.y : self.y + self.size[1], self.x : self.x + self.size[0]]

    def cut_mask(self, mask: Mask, frame: Size, grid: Size) -> Mask:
        """The window's part of a mask over the whole frame, enlarged to a grid."""
        scale = np.divide(size_of(mask), frame)
        (left, top), (right, bottom) = (scale * (self.x, self.y)).astype(int), np.ceil(scale * self.end).astype(int)
        return resize(mask[top:bottom, left:right].view(np.uint8), grid) > 0

    def into_frame(self, track: Corridor) -> Corridor:
        return Corridor(track.rows + self.y, track.left + self.x, track.right + self.x)

    def fading_row(self, frame: Image, safe: Corridor) -> float:
        """The frame's nearest row along `safe` that is too dark or hazy for a second look; without any, -inf."""
        top, end = max(0, int(safe.rows[-1]) - NOISE_BLUR_PIXELS), int(safe.rows[0]) + NOISE_BLUR_PIXELS
        grey = cv2.cvtColor(frame[top:end, self.x : self.end[0]], cv2.COLOR_BGR2GRAY)
        levels = cv2.blur(grey, (NOISE_BLUR_PIXELS,) * 2)[safe.rows.astype(int) - top].astype(int)
        bed = safe.widened(BED_MARGIN_GAUGES * safe.widths).inside(self.end[0])[:, self.x :]
        contrasts = levels.max(axis=1, where=bed, initial=0) - levels.min(axis=1, where=bed, initial=255)
        return float(safe.rows[contrasts < MIN_CONTRAST_GREY_LEVELS].max(initial=-np.inf))

    def stopping_row(self, track: Corridor, hazard: Mask, margin_gauges: float) -> float:
        """The frame's row before all that the second look has found on the first one's track; without any, -inf.

        That counts even where the second look has not made out the rails. `hazard` is a map of the window.
        """
        left, right = (rescale(side - (self.x, self.y), self.size, size_of(hazard)) for side in track.sides)
        seen = Corridor.of(left, right, len(hazard))
        if not seen or (end := len(before_obstacle(seen, hazard, margin_gauges))) == len(seen):
            return -np.inf
        return float(self.y + (seen.rows[end] + 1) * self.size[1] / len(hazard))

    @property
    def end(self) -> tuple[int, int]:
        return self.x + self.size[0], self.y + self.size[1]


def far_window(safe: Corridor, frame: Size, whole_input: Size, far_input: Size) -> Window | None:
    """Where to look next, given a safe track in pixels. None where the frame holds nothing more.

    The track fills little of a picture, so the network's `far_input` may be a part of its `whole_input`, to save time.
    """
    zoom = min(frame[0] / whole_input[0], MAX_ZOOM)
    if zoom < MIN_ZOOM or len(safe) < 2:
        return None
    width, height = (round(side / zoom) for side in np.multiply(frame, far_input) / whole_input)
    foot = len(safe.until(safe.widths < FOOT_GAUGE_SHARE * frame[0] / zoom))
    if foot == len(safe):
        return None
    # In a bend, both the foot and the far end must be in the window.
    middle = (safe.left[[foot, -1]] + safe.right[[foot, -1]]).mean() / 2
    x, y = int(np.clip(middle - width / 2, 0, frame[0] - width)), int(safe.rows[foot]) + 1 - height
    return Window(x, max(0, y), (width, height + min(0, y)), MIN_SAFE_GAUGE_SHARE * frame[0] / zoom)
