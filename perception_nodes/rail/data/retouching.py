"""Building a turnout or guard rails into a picture of plain track, out of its own rails and sleepers.

Real switches with a known direction are scarce. This gives true blade geometry a real camera's look.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image
from perception_nodes.core.corridor import Corridor
from perception_nodes.data.synthetic.paint import blend
from perception_nodes.rail.data.layout import GAUGE, HEEL, Turnout
from perception_nodes.rail.labels import Label, Track

MIN_ROWS = 20


class _Strip:
    """The rows of a picture that show a track, addressed in metres right of its centre."""

    def __init__(self, image: Image, way: Corridor) -> None:
        self.canvas = image[int(way.rows[-1]) : int(way.rows[0]) + 1]
        self.source = self.canvas.copy()
        self.scale = (way.widths / GAUGE)[::-1, None].astype(np.float32)  # This is in pixels a metre.
        self.centre = ((way.left + way.right) / 2)[::-1, None].astype(np.float32)

    def copy(self, source: float, target: Array, width: Array | float, alpha: Array, feather: float = 0.0) -> None:
        """Copy the band at `source` to `target`. Arrays run from near to far."""
        to, half, alpha = (np.broadcast_to(v, len(self.scale))[::-1, None] for v in (target, width / 2, alpha))
        rows = np.flatnonzero(alpha)
        if not len(rows):
            return
        area = np.s_[rows[0] : rows[-1] + 1]
        scale, middle, reach = self.scale[area], (self.centre + to * self.scale)[area], (half + feather)[area]
        first, last = np.clip([(middle - reach * scale).min(), (middle + reach * scale).max() + 2], 0, self.width)
        if int(last) <= int(first):
            return
        offset = np.arange(int(first), int(last), dtype=np.float32) - middle.astype(np.float32)
        cover = np.clip((half[area] * scale - np.abs(offset)) / (1 + feather * scale) + 0.5, 0, 1) * alpha[area]
        down = np.repeat(np.arange(len(offset), dtype=np.float32)[:, None], offset.shape[1], 1)
        across = offset + self.centre[area] + np.float32(source) * scale
        paint = cv2.remap(self.source[area], across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        blend(self.canvas[area, int(first) : int(last)], paint, cover)

    @property
    def width(self) -> int:
        return int(self.canvas.shape[1])


def add_turnout(rng: Generator, image: Image, label: Label, facing: bool, ahead: float = 3.5) -> None:
    """Add a turnout to the ego track, in place, at up to `ahead` times the distance of the nearest row."""
    assert label.ego is not None
    way = label.corridor(label.ego)
    if len(way) < MIN_ROWS:
        return
    # The focal length is unknown, so any plausible distance of the nearest row will do.
    along = rng.uniform(4, 9) * way.widths[0] / np.minimum.accumulate(way.widths)
    toe = along[0] * np.exp(rng.uniform(-0.2, np.log(ahead))) + (0 if facing else rng.uniform(0, 25))
    toe -= rng.uniform(0, 15) * (rng.random() < 0.2)
    turnout = Turnout.random(rng, toe, rng.choice([-1, 1]) * rng.uniform(3.7, 5.2), facing)
    present, aside = turnout.past(along) > 0, turnout.side * turnout.spread(along)
    if np.count_nonzero(present) < 8:
        return
    # A train that comes off the branch of a trailing turnout sees the other track as the one that joins.
    diverts = turnout.diverts and facing
    _build(rng, _Strip(image, way), replace(turnout, diverts=diverts), along)

    def track(ego: bool, offset: Array | float, rows: Array) -> Track:
        shift = offset * way.widths / GAUGE
        return Track(ego, *(side[rows] for side in Corridor(way.rows, way.left + shift, way.right + shift).sides))

    taken, unused = (aside, 0.0) if diverts else (0.0, aside)
    label.tracks = [track(True, taken, np.ones(len(way), bool)), track(False, unused, present)]


def _build(rng: Generator, strip: _Strip, turnout: Turnout, along: Array) -> None:
    present, spread = turnout.past(along) > 0, turnout.spread(along)
    aside, half = turnout.side * spread, GAUGE / 2
    # The branch's bed, which lengthens the sleepers first and then parts from the stem's.
    clear = np.clip(spread - half, 0, GAUGE - 0.5)
    strip.copy(0, aside + turnout.side * (half - 0.25 - clear / 2), clear + 0.2, 1.0 * (spread > 0.9), 0.15)
    strip.copy(turnout.side * (half + 0.35), aside + turnout.side * (half + 0.35), 0.7, 1.0 * present, 0.15)
    # Both old rails are covered along the blades, so that the retouching does not tell which one is open.
    on_blade = present & (spread < HEEL + 0.15)
    for side in (-1, 1):
        strip.copy(side * (half - 0.36), np.full(len(along), side * (half - 0.03)), 0.22, 1.0 * on_blade, 0.04)

    open_rail, shift, head = turnout.open_blade(along)
    branch_polish, dullness = min(1, rng.uniform(0.5, 1.4)), rng.uniform(0, 1.3)
    rails = []
    for is_branch in (False, True):
        for side in (-1, 1):
            opened = side == open_rail and is_branch != turnout.diverts
            x = side * half + aside * is_branch + shift * opened
            # No wheel runs on a blade's tip, so it stays dull.
            polish = (branch_polish if is_branch else 1.0) * (head**dullness if opened else 1.0)
            rails.append((side * half, x, head if opened else 1.0, polish))
    web, top = rng.uniform(0.16, 0.26), rng.uniform(0.07, 0.1)
    for source, x, width, polish in rails:
        strip.copy(source, x, web * width, present * polish, 0.04)
    for source, x, width, polish in rails:
        strip.copy(source, x, top * width, present * polish)


def add_guard_rails(rng: Generator, image: Image, way: Corridor) -> None:
    """Lay a second pair of rails inside the running rails, in place, as on a bridge. They are no switch."""
    if len(way) < MIN_ROWS:
        return
    along = rng.uniform(4, 9) * way.widths[0] / np.minimum.accumulate(way.widths)
    start, length, inset = along[0] * rng.uniform(0, 3), rng.choice([8, 30, 90]), rng.uniform(0.15, 0.5)
    # Their ends bend towards the middle.
    nose = np.clip(np.minimum(along - start, start + length - along) / rng.choice([0.1, 3, 6]), 0, 1)
    strip, width, polish = _Strip(image, way), rng.uniform(0.08, 0.2), rng.uniform(0.3, 1)
    for side in (-1, 1) if rng.random() < 0.8 else (rng.choice([-1, 1]),):
        strip.copy(side * GAUGE / 2, side * (GAUGE / 2 - inset) * nose, width, (nose > 0) * polish, 0.03)
