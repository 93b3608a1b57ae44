"""Rendered 3-D worlds to fly through: a course among poles, trunks, walls and wires, and a hall with things in it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image
from perception_nodes.data.synthetic.assets import TILE, Assets, grain, sky
from perception_nodes.data.synthetic.paint import colour, shade
from perception_nodes.edges.data.solids import Post, Wall

COURSE_METRES = 50.0
CRUISE_HEIGHT_METRES = 2.0
START = np.array([0.0, 0.0, CRUISE_HEIGHT_METRES])
GOAL = np.array([COURSE_METRES, 0.0, CRUISE_HEIGHT_METRES])
SKY_SIZE = 512, 128
TREE_LINE_METRES = 130.0
Thing = Post | Wall


@dataclass(frozen=True, eq=False)
class World:
    things: list[Thing]
    ground: Image
    above: Image  # This is the sky all around, or a ceiling's texture.
    texel: float  # A pixel of the ground's texture is this many metres wide.
    ceiling: float | None = None  # This is its height in metres. Outdoors there is none.

    def clearance(self, start: Array, end: Array) -> float:
        """The least distance in metres from a straight way to any thing, or to the ground."""
        points = np.linspace(start, end, 2 + int(np.linalg.norm(end - start) / 0.05))
        least, reach = float(points[:, 2].min()), math.dist(start, end)
        for thing in self.things:
            middle, radius = thing.footprint
            if math.dist(middle, start[:2]) - radius - reach < least:
                least = min(least, thing.distance(points).min())
        return least


def course(seed: int, assets: Assets) -> World:
    """Open country in which three things stand on the straight way from START to GOAL, and many more beside it."""
    rng = np.random.default_rng(seed)
    on_the_way = [np.array([rng.uniform(x, x + 5), rng.uniform(-0.2, 0.2)]) for x in (10, 24, 38)]
    beside = rng.uniform((6, -16), (COURSE_METRES + 20, 16), (rng.integers(12, 36), 2))
    things: list[Thing] = []
    for place in [*on_the_way, *(place for place in beside if np.hypot(*(place - GOAL[:2])) > 6)]:
        chances = [0.3, 0.3, 0.25, 0.15] if abs(place[1]) <= 0.2 else [0.35, 0.48, 0.15, 0.02]
        things += (_pole, _tree, _wall, _wires)[rng.choice(4, p=chances)](rng, assets, place)
    leaves = _leaves(rng, assets)
    for bearing in rng.uniform(-2, 2, rng.integers(25)):
        place = TREE_LINE_METRES * rng.uniform(0.8, 1.3) * np.array([np.cos(bearing), np.sin(bearing)])
        height = rng.uniform(3, 14)
        things.append(Post(-height, height, leaves, 0.2, place, rng.uniform(8, 30), leafy=True))
    field = grain(rng, np.array([0.5, 1, rng.uniform(0.7, 1.2)]) * rng.uniform(50, 140), 0.3)
    ground = assets.texture(rng) if rng.random() < 0.6 else field
    return World(things, ground, sky(rng, SKY_SIZE), rng.uniform(0.015, 0.06))


def hall(seed: int, assets: Assets) -> World:
    """A room or a hall around START, with poles, panels, boxes and gates."""
    rng = np.random.default_rng(seed)
    ahead, left, right, height = rng.uniform((5, 1.2, 1.2, 2.8), (18, 8, 8, 7))
    corners = np.array([[-3, left], [ahead, left], [ahead, -right], [-3, -right]])
    paint = _surface(rng, assets)
    things: list[Thing] = [
        Wall(0, height, paint if rng.random() < 0.6 else _surface(rng, assets), 0.03, start, end)
        for start, end in zip(corners, np.roll(corners, 1, 0), strict=True)
    ]
    for start, end in zip(corners * 0.998, np.roll(corners, -1, 0) * 0.998, strict=True):
        for share in rng.uniform(0, 0.8, rng.integers(4)):  # Doors and pictures have edges, and do not stand out.
            ends = start + np.outer([share, share + rng.uniform(0.04, 0.2)], end - start)
            things.append(Wall(float(rng.choice([0, 1.2])), rng.uniform(1.8, 2.6), _surface(rng, assets), 0.01, *ends))
    for place in rng.uniform((1.5, -0.7 * right), (ahead - 1, 0.7 * left), (rng.integers(1, 9), 2)):
        things += (_pole, _panel, _box, _gate)[rng.choice(4, p=[0.4, 0.25, 0.2, 0.15])](rng, assets, place)
    return World(things, _surface(rng, assets), _surface(rng, assets), rng.uniform(0.005, 0.03), height)


def _surface(rng: Generator, assets: Assets) -> Image:
    """Plain paint, a pattern, or a texture."""
    if rng.random() < 0.35:
        return assets.texture(rng)
    tile = grain(rng, colour(rng, 20, 230, float(rng.choice([0.05, 0.4]))), float(rng.choice([0.01, 0.04, 0.15])))
    if rng.random() < 0.35:
        period = int(rng.choice([16, 32, 64, 128]))
        lit = np.arange(TILE) % period < period * rng.uniform(0.1, 0.9)
        shade(tile, 1 - rng.uniform(0.1, 0.7) * np.outer(lit, lit | (rng.random() < 0.4)))
    return tile


def _leaves(rng: Generator, assets: Assets) -> Image:
    if rng.random() < 0.4:
        return cv2.convertScaleAbs(assets.texture(rng), alpha=0.7)
    return grain(rng, np.array([0.5, 1, rng.uniform(0.5, 1)]) * rng.uniform(40, 120), 0.4, 2)


def _pole(rng: Generator, assets: Assets, place: Array) -> list[Thing]:
    return [Post(0, rng.uniform(2.3, 8), _surface(rng, assets), 0.015, place, rng.uniform(0.06, 0.25))]


def _tree(rng: Generator, assets: Assets, place: Array) -> list[Thing]:
    bark = grain(rng, np.array([0.6, 0.8, 1]) * rng.uniform(40, 170), 0.3, 2)
    fork, spread = rng.uniform(4, 8), rng.uniform(1.2, 2.6)
    trunk = Post(0, fork + spread, bark, 0.015, place, rng.uniform(0.15, 0.5))
    return [trunk, Post(fork, fork + 2 * spread, _leaves(rng, assets), 0.04, place, spread, leafy=True)]


def _ends(rng: Generator, place: Array, width: float) -> Array:
    """Two places on either side of one, more or less across the way."""
    turn = rng.normal(0, 0.45)
    return np.asarray(place + np.outer([-0.5, 0.5], [np.sin(turn), np.cos(turn)]) * width)


def _wall(rng: Generator, assets: Assets, place: Array) -> list[Thing]:
    return [Wall(0, rng.uniform(2.3, 5), _surface(rng, assets), 0.02, *_ends(rng, place, rng.uniform(1.5, 5)))]


def _wires(rng: Generator, assets: Assets, place: Array) -> list[Thing]:
    """Two masts, and between them cables of which the lowest hangs at about the cruising height."""
    ends, sag, thickness = _ends(rng, place, rng.uniform(7, 14)), rng.uniform(0.1, 0.5), rng.uniform(0.03, 0.06)
    heights = CRUISE_HEIGHT_METRES + sag + rng.uniform(-0.1, 0.2) + 0.5 * np.arange(rng.integers(1, 3))
    cable, mast = grain(rng, colour(rng, 10, 50, 0.05), 0.01), _surface(rng, assets)
    masts = [Post(0, heights[-1] + 0.4, mast, 0.015, end, 0.1) for end in ends]
    return [*masts, *(Wall(z, z + thickness, cable, 0.02, ends[0], ends[1], sag) for z in heights)]


def _panel(rng: Generator, assets: Assets, place: Array) -> list[Thing]:
    return [Wall(0, rng.uniform(0.8, 2.4), _surface(rng, assets), 0.008, *_ends(rng, place, rng.uniform(0.5, 2)))]


def _box(rng: Generator, assets: Assets, place: Array) -> list[Thing]:
    turns = rng.uniform(0, np.pi) + np.arange(5) * np.pi / 2
    corners = place + rng.uniform(0.25, 0.8) * np.column_stack([np.cos(turns), np.sin(turns)])
    height, skin = rng.uniform(0.6, 2.2), _surface(rng, assets)
    return [Wall(0, height, skin, 0.008, corners[side], corners[side + 1]) for side in range(4)]


def _gate(rng: Generator, assets: Assets, place: Array) -> list[Thing]:
    ends, skin, bar = _ends(rng, place, rng.uniform(0.8, 2.2)), _surface(rng, assets), rng.uniform(0.05, 0.3)
    low, high = rng.uniform(0, 1), rng.uniform(1.8, 2.6)
    posts = [Post(0, high + bar, skin, 0.008, end, bar / 2) for end in ends]
    return [*posts, *(Wall(z, z + bar, skin, 0.008, *ends) for z in (low, high))]
