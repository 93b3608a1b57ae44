"""What runs along a track and is no running rail: a linear motor's reaction rail, conductor rails, cables and kerbs."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import OBSTACLE, Array, Image, Mask, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.data.synthetic.paint import blend, colour, noise, shade

REACTION_RAIL_GAUGES = (0.14, 0.4)  # This is its width.


def _band(image: Image, space: Mask, way: Corridor, aside: float, width: float, strength: Array | float) -> Mask:
    """How much a band covers of each pixel. It lies `aside` gauges right of the track's middle."""
    middle, half = (way.left + way.right) / 2 + aside * way.widths, width / 2 * way.widths
    cover = Corridor(way.rows, middle - half, middle + half).coverage(size_of(image))
    cover[way.rows.astype(int)] *= np.clip(strength, 0, 1).astype(np.float32).reshape(-1, 1)
    return np.asarray(cover * (space != OBSTACLE))


def _gleam(rng: Generator, way: Corridor) -> Array:
    """Metal mirrors the sky in some places and not in others."""
    waves = noise(rng, (len(way), 1), len(way) / rng.uniform(1, 8), 2)[0]
    return np.asarray(rng.uniform(0.6, 1.1) + rng.uniform(0, 0.3) * waves)


def lay_reaction_rail(rng: Generator, image: Image, space: Mask, way: Corridor) -> None:
    """A broad plate down the middle. It often outshines the running rails, and its borders are as sharp."""
    if rng.random() < 0.6:  # The rails are dull, in a dark bed.
        bed = cv2.blur(_band(image, space, way, 0, rng.uniform(1.3, 2.6), 1.0), (5, 5))
        shade(image, 1 - np.float32(rng.uniform(0.2, 0.75)) * bed)
    width, aside = rng.uniform(*REACTION_RAIL_GAUGES), rng.normal(0, 0.02)
    metres = rng.uniform(3, 8) * way.widths[0] / np.maximum(way.widths, 1)
    whole = (metres + rng.uniform(0, 10)) % rng.uniform(3, 15) > rng.choice([0, 0.1, 0.8])
    blend(image, colour(rng, 5, 60, 0.06), _band(image, space, way, aside, width + rng.uniform(0, 0.2), 0.8 * whole))
    metal = colour(rng, 40, 240, 0.05) * np.array([1, 0.93, 0.88]) ** rng.uniform(-1, 2)
    blend(image, metal.clip(0, 255), _band(image, space, way, aside, width, whole * _gleam(rng, way)))
    # Wear and rain leave streaks, and its rims catch the light.
    for place in rng.choice([-0.5, 0.5, *rng.uniform(-0.4, 0.4, 2)], rng.integers(4), replace=False):
        streak = _band(image, space, way, aside + place * width, rng.uniform(0.015, 0.08), whole * _gleam(rng, way))
        blend(image, (metal * rng.uniform(0.4, 1.7)).clip(0, 255), streak)


def lay_lines_alongside(rng: Generator, image: Image, space: Mask, way: Corridor) -> None:
    """Conductor rails and cables are thin, and their covers and a walkway are broad."""
    for side in rng.choice([-1, 1], rng.integers(1, 5)):
        width = rng.uniform(0.015, 0.06) if rng.random() < 0.65 else rng.uniform(0.1, 0.6)
        aside = side * (0.62 + width / 2 + rng.uniform(0, 0.7))
        ink = colour(rng, 10, 220, float(rng.choice([0.04, 0.2])))
        blend(image, ink * 0.3, _band(image, space, way, aside, width + 0.05, rng.uniform(0, 0.9)))
        blend(image, ink, _band(image, space, way, aside, width, _gleam(rng, way)))
