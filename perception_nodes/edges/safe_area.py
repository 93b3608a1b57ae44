"""The rules that make a direction safe. Each needs positive evidence: open sky, or a depth reading that is far.

Maps here have a cell for each 2 x 2 pixels of the network's input.
"""

from typing import NamedTuple

import cv2
import numpy as np

from perception_nodes.core.arrays import Image, Mask, Points, size_of
from perception_nodes.core.limit import Cause
from perception_nodes.core.polylines import no_points, polygon_mask
from perception_nodes.edges.depth import Depth
from perception_nodes.edges.geometry import largest_opening, thin_gaps

MIN_CONTEXT_SHARE = 0.03  # This share of the picture must be something else than sky.
PLAIN_SKY_SCORE = 0.95
MIN_BRIGHTNESS_SHARE = 0.33  # This is a share of the sky's median grey level.
SMALL_CELLS = np.ones((5, 5), np.uint8)  # Whatever fits into this is a speck or a wire.
MIN_SPECK_GREY_LEVELS = 14
MIN_SPECK_TO_NOISE_RATIO = 5.0
MIN_SPECK_SCORE_DIP = 0.18
MAX_MISSED_BY_DEPTH_CELLS = 7  # A depth camera may look past what is thinner than this.
MIN_RADIUS_SHARE, MIN_CORRECTED_RADIUS_SHARE = 0.035, 0.015  # These are shares of the picture's diagonal.
MAX_MISTAKEN_SHARE = 0.015  # A cover's rim may overlap a patch of sky by this share of the picture.
MIN_MEAN_SCORE = 0.95
# A network with a scene branch has learned from rooms and white walls, so it gives pale sky and walls lower scores.
MIN_CORRECTED_MEAN_SCORE, MIN_NARROW_MEAN_SCORE = 0.85, 0.93


class Sky(NamedTuple):
    score: Mask
    around: Mask  # This is the score with whatever is small or thin left out.
    contrast: Mask  # In the picture, something small or thin stands out here by this many grey levels.
    grey: Mask

    @classmethod
    def of(cls, score: Mask, image: Image) -> "Sky":
        grey, kinds = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT)
        # Both filters are blind to a step, such as a cloud's border.
        contrast = cv2.max(*(cv2.morphologyEx(grey, kind, SMALL_CELLS) for kind in kinds))
        contrast = np.ascontiguousarray(cv2.dilate(contrast, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2])
        return cls(score, cv2.morphologyEx(score, cv2.MORPH_CLOSE, SMALL_CELLS), contrast, grey[::2, ::2])


def has_context(sky: Sky) -> bool:
    """A picture with nothing but sky in it cannot be told from a wall."""
    return bool(np.count_nonzero(sky.score < 0.5) >= MIN_CONTEXT_SHARE * sky.score.size)


def bright_enough(sky: Sky) -> Mask:
    """A dark cover with a soft rim is as smooth as the sky, and only its darkness gives it away."""
    levels = sky.grey[::4, ::4][sky.score[::4, ::4] >= 0.5]
    return np.asarray(sky.grey >= (int(MIN_BRIGHTNESS_SHARE * np.median(levels)) if len(levels) else 0))


def dips(sky: Sky) -> Mask:
    """A far aircraft may only lower the sky's score a little, below that of the cells around it."""
    return np.asarray((sky.around > PLAIN_SKY_SCORE) & (sky.around - sky.score > MIN_SPECK_SCORE_DIP))


def specks(sky: Sky) -> Mask:
    """The network can miss a small thing altogether, so what stands out from the sky in the picture is not free."""
    noise = cv2.mean(sky.contrast, (sky.score > PLAIN_SKY_SCORE).view(np.uint8))[0]
    return np.asarray(sky.contrast > max(MIN_SPECK_GREY_LEVELS, MIN_SPECK_TO_NOISE_RATIO * noise))


def small_things(sky: Sky) -> Mask:
    """The cells that pass for sky, and are not."""
    return np.asarray((dips(sky) | specks(sky)) & (sky.score >= 0.5))


def doubting_thin_things(depth: Depth, sky: Sky, open_sky: Mask, hazards: Mask) -> Depth:
    """A reading counts for nothing where the picture shows a thing that the depth camera may look past."""
    thin = thin_gaps(open_sky, MAX_MISSED_BY_DEPTH_CELLS) & (sky.score < 0.5)
    return Depth(depth.nearest, depth.known & ~thin & ~hazards)


def beyond_range(depth: Depth, free_range: float, without_reading: Mask) -> Mask:
    """With depth, a far reading is free and a near one is not, whatever the picture shows."""
    return np.asarray(np.maximum(depth.known, without_reading) * (depth.nearest >= free_range))


def where_seen(score: Mask, unseen: Mask) -> Mask:
    """A cover is as plain as the sky. Where part of it passes for sky, there is no telling where it ends."""
    if not unseen.any():
        return score
    count, patches = cv2.connectedComponents((score >= 0.5).view(np.uint8))
    numbers = patches.astype(int)
    mistaken = np.bincount(numbers[unseen], minlength=count) > MAX_MISTAKEN_SHARE * score.size
    return np.asarray(score * ~(unseen | mistaken.take(numbers)))


def set_back(free: Mask, margin_share: float) -> Mask:
    """The free cells that keep a share of the picture's diagonal from all others."""
    return np.asarray(cv2.distanceTransform(free.view(np.uint8), cv2.DIST_L2, 5) > margin_share * np.hypot(*free.shape))


def is_trusted(opening: Mask, score: Mask, limits: list[tuple[float, float]]) -> bool:
    """Whether an opening reaches one of the `limits`, each a radius as a share of the diagonal and a mean score.

    A narrow strip is as likely a pale roof edge, and no way through. Real sky scores high throughout, and a pale wall
    only just passes the threshold.
    """
    x, y, width, height = cv2.boundingRect(cells := opening.view(np.uint8))
    # Nothing is known beyond the picture, so its border bounds the opening too.
    radius = cv2.distanceTransform(np.pad(cells[y : y + height, x : x + width], 1), cv2.DIST_L2, 3).max()
    share, mean = radius / np.hypot(*opening.shape), cv2.mean(score, cells)[0]
    return any(share >= least_share and mean >= least_mean for least_share, least_mean in limits)


def safe_opening(free: Mask, score: Mask, margin_share: float, corrected: bool) -> Points:
    polygon = largest_opening(set_back(free, margin_share))
    opening = polygon_mask(polygon, size_of(free))
    # Where a scene branch has corrected the sky, an opening may be narrower or less certain, but not both.
    limits = [(MIN_RADIUS_SHARE, MIN_MEAN_SCORE)]
    if corrected:
        limits = [(MIN_RADIUS_SHARE, MIN_CORRECTED_MEAN_SCORE), (MIN_CORRECTED_RADIUS_SHARE, MIN_NARROW_MEAN_SCORE)]
    return polygon if is_trusted(opening, score, limits) else no_points()


def why_it_ends(
    opening: Points, unseen: Mask, solid: Mask, depth: Depth | None, free_range: float
) -> tuple[Cause, Points]:
    """What lies nearest to the middle of the opening and bounds it, and its cell. An empty opening has no such cell."""
    if depth:
        solid = depth.nearest < free_range
        unseen = unseen | (~depth.known & ~solid)
    if not len(opening):
        return ("no_way" if not depth else "obstacle" if solid.sum() > unseen.sum() else "unseen"), no_points()
    # Every fourth cell is enough to name a cause.
    bounds = 4 * np.argwhere((unseen | solid)[::4, ::4])[:, ::-1]
    if not len(bounds):
        return "range", no_points()
    x, y = nearest = bounds[np.abs((bounds - opening.mean(axis=0)) @ (1, 1j)).argmin()]
    return ("unseen" if unseen[y, x] else "obstacle"), nearest[None]
