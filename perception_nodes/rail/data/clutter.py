"""What lies on a track without being in the way: litter, balises, magnets, cables, new ballast, and spots of sun."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import OBSTACLE, Image, Mask, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import SHIFT, draw_line, fixed_point
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.paint import blend, colour, noise, paste, shade
from perception_nodes.rail.data.layout import GAUGE

LITTER_METRES = (0.03, 0.14)  # Nothing that is lower than a rail can touch the train.
BALISE_METRES = (0.25, 0.55)  # This is its width.
MAGNET_METRES = (0.13, 0.27)  # This is its width too.
MAGNET_GAUGES = (0.08, 0.27)  # This is its length, as the picture shows it.
CABLE_METRES = (0.015, 0.05)
MIN_TEXTURE_SHARE = 0.025  # On ground whose brightness varies less, such as snow, a spot of sun would look like a rock.


def scatter_litter(rng: Generator, assets: Assets, image: Image, way: Corridor) -> None:
    """Small things between and beside the rails. Without them, a network learns to stop for any odd speck."""
    for index in (len(way) * rng.uniform(0, 0.8, rng.integers(1, 7))).astype(int).tolist():
        metre = way.widths[index] / GAUGE
        height, aspect = rng.uniform(*LITTER_METRES) * metre, rng.uniform(0.8, 4)
        foot = way.left[index] + way.widths[index] * rng.choice([-0.3, 0.25, 0.4, 0.6, 0.75, 1.3]), way.rows[index]
        if height >= 1.5:
            sprite = cv2.resize(assets.cutout(rng, "things"), (int(16 * aspect), 16), interpolation=cv2.INTER_AREA)
            if rng.random() < 0.4:
                sprite[..., :3] = colour(rng, 20, 250, float(rng.choice([0.03, 0.3])))
            paste(image, sprite, foot, height)


def lay_balises(rng: Generator, image: Image, way: Corridor) -> None:
    """Flat plates on the sleepers midway between the rails. They come in groups of one colour."""
    ink = colour(rng, 30, 220, 0.1) * np.array([0.3, 0.85, 1]) ** rng.uniform(0, 1.5)
    share, flatness = rng.uniform(*BALISE_METRES) / GAUGE, rng.uniform(0.2, 0.5)
    for index in (len(way) * rng.uniform(0, 0.7, rng.integers(1, 4))).astype(int).tolist():
        if (height := flatness * share * way.widths[index]) >= 1.5:
            sprite = np.full((12, int(12 / flatness), 4), (*ink, 255), np.uint8)
            sprite[9:, :, :3] = ink * rng.uniform(0.3, 0.9)
            paste(image, sprite, (way.left[index] + way.widths[index] / 2, way.rows[index]), height)


def lay_magnet(rng: Generator, image: Image, way: Corridor) -> None:
    """A narrow box for train protection. It lies flat along a rail, so its sides run with the rail's."""
    near = int(len(way) * rng.uniform(0, 0.7))
    far = min(near + int(rng.uniform(*MAGNET_GAUGES) * way.widths[near]), len(way) - 1)
    ends, share = way[np.array([near, far])], rng.uniform(*MAGNET_METRES) / GAUGE
    middles = ends.left + ends.widths * (rng.choice([0, 1]) + rng.choice([-1, 1]) * rng.uniform(0.12, 0.27))
    left, right = Corridor(ends.rows, middles, middles).widened(share * ends.widths / 2).sides
    lid, paint = np.vstack([left, right[::-1]]), colour(rng, 60, 230, 0.06)
    front = lid[[0, 0, 3, 3]] + np.outer([0, 1, 1, 0], (0, rng.uniform(0.02, 0.07) * ends.widths[0] / GAUGE))
    for face, light in (front, rng.uniform(0.15, 0.8)), (lid, 1):
        cv2.fillConvexPoly(image, fixed_point(face), (light * paint).tolist(), cv2.LINE_AA, SHIFT)


def renew_ballast(rng: Generator, image: Image, space: Mask, way: Corridor) -> None:
    """A stretch of paler or darker stones, which a rail bounds. That straight border looks like a thing's side."""
    near, far = np.sort(rng.uniform(-0.3, 1.1, 2)) * len(way)
    part = way[int(max(0, near)) : int(max(0, far))]
    if len(part) < 4:
        return
    breadth = rng.uniform(0.3, 1.6)
    start, end = [(-0.05 - breadth, -0.05), (0.05, 0.95), (1.05, 1.05 + breadth)][rng.choice(3, p=[0.4, 0.2, 0.4])]
    strip = Corridor(part.rows, part.left + start * part.widths, part.left + end * part.widths)
    inside = cv2.blur(strip.coverage(size_of(image)), (1, int(rng.integers(3, 30)))) * (space != OBSTACLE)
    shade(image, 1 + np.float32(np.exp(rng.uniform(-0.6, 0.9)) - 1) * inside)


def lay_cables(rng: Generator, image: Image, way: Corridor) -> None:
    """Bonds and point rods, which cross the track straight or in a loop."""
    ink = colour(rng, 10, float(rng.choice([60, 200])), 0.1).tolist()
    for index in (len(way) * rng.uniform(0, 0.6, rng.integers(1, 4))).astype(int).tolist():
        width, along = way.widths[index], np.linspace(0, 1, 16)
        x = way.left[index] + width * np.linspace(rng.uniform(-0.6, 0.6), rng.uniform(0.4, 1.6), len(along))
        sag = rng.choice([0, rng.normal(0, 0.12)]) * np.sin(np.pi * along * rng.uniform(1, 3))
        y = way.rows[index] + width * (sag + rng.normal(0, 0.05) * along)
        draw_line(image, np.column_stack([x, y]), ink, rng.uniform(*CABLE_METRES) * width / GAUGE)


def cast_spot(rng: Generator, image: Image, space: Mask, way: Corridor) -> None:
    """A patch of low sun or of shade. Only the sleepers that show through it tell it from an obstacle."""
    index = int(len(way) * rng.uniform(0, 0.85))
    gauge = max(way.widths[index], 6)
    middle = np.array([way.left[index] + gauge * rng.normal(0.5, 0.3), way.rows[index]])
    reach = gauge * np.array([rng.uniform(0.3, 1.4), rng.uniform(0.12, 0.7)])
    (left, top), (right, bottom) = np.clip([middle - 1.5 * reach, middle + 1.5 * reach], 0, size_of(image)).astype(int)
    if min(right - left, bottom - top) < 4:
        return
    area = np.s_[top:bottom, left:right]
    floor = image[area]
    x, y = (np.arange(left, right) - middle[0]) / reach[0], (np.arange(top, bottom)[:, None] - middle[1]) / reach[1]
    # The sun comes from one side, and the patch's border frays among the stones.
    inside = 1 - np.hypot((x + rng.normal(0, 0.5) * y) * rng.uniform(1, 2), y)
    inside += rng.uniform(0.05, 0.35) * noise(rng, size_of(floor), gauge / rng.uniform(2, 12), 3)
    lit = np.clip(inside * rng.choice([1.5, 3, 8]), 0, 1) * np.clip(4.5 - 3 * np.maximum(np.abs(x), np.abs(y)), 0, 1)
    grey = cv2.cvtColor(floor, cv2.COLOR_BGR2GRAY).astype(np.float32) + 4
    paleness = grey / cv2.blur(grey, (9, 9)) - 1
    if np.median(np.abs(paleness)) < MIN_TEXTURE_SHARE:
        return
    lit *= np.clip(rng.uniform(0.4, 1) + paleness * rng.uniform(0, 10), 0, 1) * (space[area] != OBSTACLE)
    if rng.random() < 0.5:  # A polished rail mirrors the sky, so the sun does not brighten it.
        lit *= np.clip(3 - 5 * paleness, 0, 1)
    gain = np.clip(rng.uniform(70, 190) / grey.mean(), 1.25, 5) * np.array([0.68, 0.95, 1.25]) ** rng.uniform(0, 2)
    blend(floor, cv2.multiply(floor, np.array([*(gain if rng.random() < 0.85 else 1 / gain), 1.0])), lit)
