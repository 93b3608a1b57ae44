"""Training patches for the switch classifier, cut as carelessly as the detector may cut them."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image, Size
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import x_at
from perception_nodes.rail.data.forks import Fork, forks
from perception_nodes.rail.labels import Label, SwitchBox
from perception_nodes.rail.result import MIRRORED
from perception_nodes.rail.switch_patches import CLASSES, FAR_GAUGES, MIN_GAUGE_PIXELS, NEAR_GAUGES, cut_patch

MIN_ROWS = 10
MAX_READABLE_GAUGES = 0.08  # If the routes are farther apart at the patch's near end, the blades have passed.
# The spreads of a found track's errors, as shares of the gauge: in its bend and its slope, and at the toe.
MIDDLE_ERRORS, GAUGE_ERRORS = np.array([0.08, 0.05, 0.025]), np.array([0, 0.06, 0.04])
ROUGH_SHARE, ROUGH_SPREADS = 0.35, 2.5  # In poor light or behind an obstacle, a found track is this much worse.


def sample(rng: Generator, image: Image, label: Label, size: Size) -> dict[str, Array] | None:
    """A patch and its class; None where the draw gives no clear case."""
    boxes = [box for box in label.switch_boxes if box.direction != "unknown"]
    if boxes and rng.random() < 0.7:
        return _from_box(rng, image, label, boxes[rng.integers(len(boxes))], size)
    if label.ego is None or len(way := label.corridor(label.ego)) < MIN_ROWS:
        return None
    found = [fork for fork in forks(label) if fork.on_route]
    gauges = _gauges(way)
    if found and rng.random() < 0.85:
        toe = gauges[int(way.rows[0] - found[rng.integers(len(found))].row)] * np.exp(rng.normal(0, 0.14))
    else:
        toe = gauges[0] * rng.uniform(0.25, 1)
    toe = min(toe, gauges[0])
    kinds = {_kind(fork, way, gauges, toe) for fork in found} - {"none"}
    if toe < MIN_GAUGE_PIXELS or len(kinds) > 1 or not (kinds or label.switches_known):
        return None

    middle = (way.left + way.right) / 2
    for fork in found:
        aside = x_at(fork.branch.sides[0], way.rows) - way.left
        middle += np.nan_to_num(np.clip(aside, -gauges, gauges)) * rng.uniform(0.2, 0.6)
    track = Corridor(way.rows, middle - gauges / 2, middle + gauges / 2)
    return _example(rng, image, track, toe, kinds.pop() if kinds else "none", size)


def _from_box(rng: Generator, image: Image, label: Label, box: SwitchBox, size: Size) -> dict[str, Array] | None:
    """The toe lies at the box's near side, on any track through it that goes on towards the camera."""
    way = max((label.corridor(track) for track in label.tracks if box.lies_on(track)), key=len, default=None)
    if not way or len(way) < MIN_ROWS:
        return None
    gauges = _gauges(way)
    toe = min(gauges[0], np.interp(-box.corners[1, 1], -way.rows, gauges) * np.exp(rng.normal(0, 0.14)))
    track = way.widened((gauges - way.widths) / 2)
    return _example(rng, image, track, toe, box.direction, size) if toe >= MIN_GAUGE_PIXELS else None


def _gauges(way: Corridor) -> Array:
    """The widths, made to fall with every row."""
    return np.asarray(np.minimum.accumulate(way.widths) - 1e-6 * np.arange(len(way)))


def _example(rng: Generator, image: Image, way: Corridor, toe: float, kind: str, size: Size) -> dict[str, Array]:
    gauges, middle = way.widths, (way.left + way.right) / 2
    ahead, spread = np.log(gauges / toe), ROUGH_SPREADS if rng.random() < ROUGH_SHARE else 1.0
    middle += gauges * np.polyval(rng.normal(0, spread * MIDDLE_ERRORS), ahead.clip(-1, 1)) + rng.normal(0, 0.5)
    scale = np.exp(np.polyval(rng.normal(0, spread * GAUGE_ERRORS), ahead)) / 2
    track = Corridor(way.rows, middle - scale * gauges, middle + scale * gauges)
    patch = _degraded(rng, cut_patch(image, track, toe, size))
    if rng.random() < 0.5:
        patch, kind = cv2.flip(patch, 1), MIRRORED.get(kind, "none")
    return {"image": patch, "kind": np.array(CLASSES.index(kind), np.uint8)}


def _kind(fork: Fork, way: Corridor, gauges: Array, toe: float) -> str:
    if gauges[int(way.rows[0] - fork.row)] < 1.15 * FAR_GAUGES * toe:
        return "none"
    nearest = way.rows[np.argmax(gauges <= NEAR_GAUGES * toe)]
    apart = np.nan_to_num(np.abs(fork.apart[fork.branch.rows >= nearest])).max(initial=0)
    return fork.direction if apart <= MAX_READABLE_GAUGES else "none"


def _degraded(rng: Generator, patch: Image) -> Image:
    """A softer lens, and the smear of a moving train."""
    if rng.random() < 0.6:
        patch = cv2.GaussianBlur(patch, (5, 9), rng.uniform(0.1, 1.1), sigmaY=rng.uniform(0.1, 2))
    return patch
