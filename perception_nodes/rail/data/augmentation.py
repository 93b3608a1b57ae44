"""What training adds to a labelled picture of track: turnouts, clutter, light, obstacles and a softer lens."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Image, Mask, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.intrusions import cast_sunlight, lay_beam, stand_in_way
from perception_nodes.rail.data import clutter
from perception_nodes.rail.data.false_rails import lay_lines_alongside, lay_reaction_rail
from perception_nodes.rail.data.forks import forks
from perception_nodes.rail.data.layout import GAUGE
from perception_nodes.rail.data.retouching import MIN_ROWS, add_guard_rails, add_turnout
from perception_nodes.rail.labels import Label


def augment(rng: Generator, assets: Assets, image: Image, label: Label, decoys: bool) -> None:
    """Augment any labelled picture, in place."""
    if label.ego is None or len(way := label.corridor(label.ego)) < MIN_ROWS:
        return
    if len(label.tracks) == 1:
        if rng.random() < 0.45:
            add_turnout(rng, image, label, rng.random() < 0.78)
            way = label.corridor(label.ego)
        elif rng.random() < 0.15:
            add_guard_rails(rng, image, way)
    if rng.random() < 0.2:
        lay_lines_alongside(rng, image, label.space, way)
    if rng.random() < (0.08 if forks(label) else 0.24):
        lay_reaction_rail(rng, image, label.space, way)
    if decoys:
        add_decoys(rng, assets, image, label.space, way)
    stand_in_way(rng, assets, image, label.space, way, GAUGE, int(rng.choice(4, p=[0.42, 0.3, 0.18, 0.1])))
    if rng.random() < 0.07:
        # Most lie across the picture's foot, where a barrier is just before the train reaches it.
        row = len(image) * rng.uniform(0.9, 1.06) if rng.random() < 0.6 else rng.choice(way.rows)
        lay_beam(rng, assets, image, label.space, row, max(3, (row - _horizon(way)) * rng.uniform(0.05, 0.3)))
    if rng.random() < 0.1:  # A crop of the far track may have few pixels to spare.
        shrink = rng.uniform(0.4, 0.8)
        image[:] = cv2.resize(
            cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), size_of(image)
        )


def _horizon(way: Corridor) -> float:
    """The gauge shrinks in step with the rows, down to nothing on this one."""
    return float(way.rows[-1] - way.widths[-1] * len(way) / max(np.ptp(way.widths), 1))


def add_decoys(rng: Generator, assets: Assets, image: Image, space: Mask, way: Corridor) -> None:
    if rng.random() < 0.3:
        clutter.renew_ballast(rng, image, space, way)
    if rng.random() < 0.3:
        clutter.scatter_litter(rng, assets, image, way)
    if rng.random() < 0.1:
        clutter.lay_balises(rng, image, way)
    if rng.random() < 0.15:
        clutter.lay_magnet(rng, image, way)
    if rng.random() < 0.12:
        clutter.lay_cables(rng, image, way)
    if rng.random() < 0.22:
        cast_sunlight(rng, image, _horizon(way), space)
    for _ in range(rng.choice(4, p=[0.68, 0.2, 0.08, 0.04])):
        clutter.cast_spot(rng, image, space, way)
