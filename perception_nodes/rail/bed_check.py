"""A second opinion on the track bed, from a close look at the full-resolution picture.

The rail network sees a far rock as a few pixels, and is vague about which side of a rail a thing lies on. In a strip,
the rails are always in the same place and a rock always has the same size.
"""

import math
from functools import cache

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Image, Mask, size_of
from perception_nodes.core.backends import OnnxBackend
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.images import resize
from perception_nodes.core.model_file import default_model
from perception_nodes.core.quality import lacks_colour
from perception_nodes.rail.safe_area import (
    LEGS_GAUGES,
    MIN_GAUGE_CELLS,
    MIN_STOP_SHORT_ROWS,
    OVERHANG_GAUGES,
    swept,
    within_sight,
)
from perception_nodes.rail.strip import GAUGE_PIXELS, WIDTH, Strip, strip_rows

BED = "bed"  # The network's model file names this as its task.
FAR_BED = "far_bed"  # These weights find more people in blur and haze, and stop more often for near ballast.
STRIDE = 4
SWEPT_COLUMNS = np.abs(STRIDE * np.arange(0.5, WIDTH // STRIDE) - WIDTH / 2) <= (0.5 + OVERHANG_GAUGES) * GAUGE_PIXELS
MIN_DOUBT_SCORE = 0.02  # Where the rail network scores less, the track is clear without a second look.
# The rail network overlooks a far person who is as bright as the track. So at these gauges the far look starts from
# at least this score, which is about its threshold, and the track is clear only if the bed network says so.
FAR_LEAST_SCORE, FAR_GAUGE_CELLS = 0.16, (MIN_GAUGE_CELLS, 2 * MIN_GAUGE_CELLS)
# The rail network may score a head and nothing below it. So the check begins a leg's length before a doubt, and
# from at least this score, which lets a thing reach down to its feet. The check can raise it to 0.23, so by itself
# it ends the first look's safe area only where `obstacle_threshold` was set below that.
LEGS_SCORE = 0.015
CONTEXT_ROWS = 16  # A strip reaches this far past the doubtful rows at each end.
MIN_STRIP_ROWS, ROWS_STEP = 64, 32  # The network's graph takes only such lengths.
MAX_BLACK_GREY_LEVELS = 2
# These answers leave a score as it is. Lower values stop more often and pass fewer things.
NEUTRAL_LOGIT, FAR_NEUTRAL_LOGIT = -0.42, -1.5
# Without colour, the near weights pass many a person who is as bright as the track. So the far weights are asked too.
GREY_NEUTRAL_LOGIT = -1.0
# The first opinion's logit moves by no more than this, so a plain obstacle of a kind that the second never saw counts.
MAX_SHIFTS = -1.5, 3.0


@cache
def _load(name: str) -> OnnxBackend:
    return OnnxBackend(default_model(name), BED, "", threads=1)


def _cell_logits(network: OnnxBackend, strip: Image) -> Array:
    """A thing is still there in the mirror image, and what chance makes of some stones often is not."""
    plain, mirrored = (network(view)["blocked"][0] for view in (strip, cv2.flip(strip, 1)))
    return np.asarray((plain + mirrored[:, ::-1]) / 2)


class BedCheck:
    """It is the same for every model file and back end."""

    def __init__(self, far: bool = False) -> None:
        self._network = _load(FAR_BED if far else BED)
        self._grey_network = None if far else _load(FAR_BED)
        self._is_far = far

    def __call__(self, image: Image, track: Corridor, blocked: Mask) -> Mask:
        """The obstacle scores of `blocked`, corrected in the train's way. `track` is on that map's grid."""
        # What lies just out of sight would end the safe area too.
        way = swept(track := track[: len(within_sight(track)) + MIN_STOP_SHORT_ROWS])
        far_half = (track.widths >= FAR_GAUGE_CELLS[0]) & (track.widths < FAR_GAUGE_CELLS[1])
        least = np.where(far_half & self._is_far, FAR_LEAST_SCORE, LEGS_SCORE).astype(np.float32)[:, None]
        inside, rows = way.inside(blocked.shape[1]), way.rows.astype(int)
        scores = np.maximum(blocked[rows], least)
        if not len(doubtful := np.flatnonzero((inside & (scores >= MIN_DOUBT_SCORE)).any(axis=1))):
            return blocked
        part = np.s_[max(0, doubtful[0] - int(LEGS_GAUGES * track.widths[doubtful[0]])) : doubtful[-1] + 1]
        logits = self._row_logits(image, track.rescaled(size_of(blocked), size_of(image)), part)
        odds, corrected = np.exp(np.clip(logits, *MAX_SHIFTS))[:, None], blocked.copy()
        moved = scores[part] * odds / (1 + scores[part] * (odds - 1))
        corrected[rows[part]] = np.where(inside[part], moved, blocked[rows[part]])
        return corrected

    def _row_logits(self, image: Image, track: Corridor, part: slice) -> Array:
        """For each row of a part of the track, what the network adds to the log-odds that something stands there."""
        places = strip_rows(track)[part]
        length = max(MIN_STRIP_ROWS, ROWS_STEP * math.ceil((np.ptp(places) + 2 * CONTEXT_ROWS) / ROWS_STEP))
        # Training showed the network little beyond either end of a track, so the spare rows go to where there is some.
        start = max(-CONTEXT_ROWS / 2, places[-1] + CONTEXT_ROWS - length)
        strip = Strip.along(track, start, length).cut(image)
        cells = _cell_logits(self._network, strip) - (FAR_NEUTRAL_LOGIT if self._is_far else NEUTRAL_LOGIT)
        if self._grey_network and lacks_colour(image):
            cells = np.maximum(cells, _cell_logits(self._grey_network, strip) - GREY_NEUTRAL_LOGIT)
        # The black rim of a fisheye or of a rectified picture looks like a thing. There the first opinion stands.
        black = cv2.inRange(resize(strip, size_of(cells)), np.zeros(3), np.full(3, MAX_BLACK_GREY_LEVELS, float))
        cells = np.where(cv2.dilate(black, np.ones((7, 7), np.uint8)), np.float32(0), cells)
        # The two networks may place a thing's foot a cell apart.
        logits = cv2.dilate(cells[::-1, SWEPT_COLUMNS].max(axis=1), np.ones(3, np.uint8)).ravel()
        return np.asarray(np.interp((places - start + 0.5) / STRIDE - 0.5, np.arange(len(logits)), logits))
