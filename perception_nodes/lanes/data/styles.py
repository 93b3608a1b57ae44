"""Worlds of three styles: a painted road, a small robot's taped track, and a road or path without paint."""

from itertools import pairwise
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image
from perception_nodes.data.synthetic.assets import TILE, Assets, grain, sky
from perception_nodes.data.synthetic.paint import colour, noise
from perception_nodes.lanes.data.course import Course
from perception_nodes.lanes.data.markings import SYMBOLS, strips, symbol
from perception_nodes.lanes.data.world import Layer, Line, Texture, World, outlines

Style = Literal["road", "track", "unpainted"]
PIECE_LANES = 0.5  # A long strip is drawn in pieces of this many lane widths, so that it follows every bend.


def make_world(
    seed: int,
    course: Course,
    lane_width: float,
    style: Style = "road",
    lanes: tuple[int, int] = (1, 0),
    assets: Assets | None = None,
) -> World:
    """The seed chooses the look. `lanes` counts those to the left and to the right of the course's own."""
    rng, assets = np.random.default_rng(seed), assets or Assets()
    # Simulators draw flat colours under an empty sky.
    plain, indoors = rng.random() < 0.15, style == "track"
    lefts = (np.arange(-lanes[1], lanes[0] + 2) - 0.5) * lane_width
    painted = [style != "unpainted"] * len(lefts)
    if style == "road" and len(lefts) > 2 and rng.random() < 0.2:  # A country road has only a centre line.
        painted[0] = painted[-1] = False
    lines = [Line(float(left), is_paint) for left, is_paint in zip(lefts, painted, strict=True)]
    land = _land(rng, assets, lane_width, indoors, plain)
    layers, tone = _surface(rng, assets, course, lane_width, lines, land, style, plain)
    if style != "unpainted":
        layers += _paint(
            rng, course, lane_width, lines, tone, indoors, 0 if plain else rng.uniform(0, 0.15 if indoors else 0.35)
        )
    quarter = noise(rng, (TILE // 4, TILE // 4), 12, 3)
    tile = cv2.copyMakeBorder(quarter, 0, TILE // 4, 0, TILE // 4, cv2.BORDER_REFLECT)
    mottle = Texture(tile, lane_width * rng.uniform(0.004, 0.025))
    reach = lane_width * (rng.uniform(6, 25) if indoors and not plain else rng.uniform(20, 50))
    shadows = rng.uniform(0.15, 0.35 if indoors else 0.75) * (not plain and rng.random() < 0.4)
    return World(course, lane_width, lines, land, layers, _backdrop(rng, assets, plain), reach, mottle, shadows)


def _band(course: Course, lane_width: float, left: float, width: float) -> Array:
    count = int(course.length / (PIECE_LANES * lane_width)) + 1
    starts, piece = np.linspace(0, course.length, count, endpoint=False, retstep=True)
    return outlines(course, strips(starts, float(piece), left, width))


def _land(rng: Generator, assets: Assets, lane_width: float, indoors: bool, plain: bool) -> Texture:
    if plain or (indoors and rng.random() < 0.6):
        base = colour(rng, 35, 210, 0.12) * (1 if indoors else np.array([0.5, 1, rng.uniform(0.5, 1)]))
        tile = grain(rng, base, rng.uniform(0, 0.02 if plain else 0.08))
        if not plain and rng.random() < 0.4:  # These are the joints between floor tiles or boards.
            tile[:: TILE // 2] = tile[:, :: rng.choice([TILE // 8, TILE // 2])] = base * rng.uniform(0.4, 0.9)
        return Texture(tile, lane_width * rng.uniform(0.005, 0.015))
    return Texture(assets.texture(rng), lane_width * rng.uniform(0.005, 0.03))


def _surface(
    rng: Generator,
    assets: Assets,
    course: Course,
    lane_width: float,
    lines: list[Line],
    land: Texture,
    style: Style,
    plain: bool,
) -> tuple[list[Layer], float]:
    """Asphalt, gravel or a mat, with what borders it. Returns its grey level too."""
    right, left = lines[0].left, lines[-1].left
    shoulder = lane_width * rng.choice([0.03, 0.08, 0.2, 0.5]) * lines[0].painted
    base = colour(rng, 25, 110, 0.08) if style == "track" else colour(rng, 45, 165, 0.035)
    dirt = style == "unpainted" and rng.random() < 0.5
    if dirt:
        base = colour(rng, 70, 220, 0.03) * np.array([0.7, 0.88, 1]) ** rng.uniform(0, 1.5)
    elif style == "track" and rng.random() < 0.3:  # Tape on a bare floor, or on a pale sheet.
        base = colour(rng, 70, 225, 0.1)
    # Without paint, only the contrast with the land shows the road.
    if not lines[0].painted and np.abs(base - cv2.mean(land.tile)[:3]).max() < 25:
        base = base + (45 if base.mean() < 150 else -45)
    tile = grain(rng, base, rng.uniform(0, 0.02 if plain else 0.2 if dirt else 0.09), rng.uniform(1, 3))
    if style == "track" and not plain and rng.random() < 0.5:  # Foam mats interlock along toothed seams.
        steps, seam = np.arange(TILE), np.clip(base * rng.uniform(0.5, 1.2), 0, 255)
        teeth = np.column_stack([steps, 4 + 5 * (steps // 8 % 2)])
        cv2.polylines(tile, [teeth, teeth[:, ::-1].copy()], False, seam.tolist())
    surface = Texture(tile, lane_width * rng.uniform(0.003, 0.01))
    if style == "track" and rng.random() < 0.25:  # The floor is the same on and off the track.
        land.tile[:], surface = tile, land
    road = _band(course, lane_width, (left + right) / 2, left - right + 2 * shoulder)
    layers = [Layer(road, surface, ragged=rng.uniform(0.2, 1) * (dirt and not plain))]
    if style != "track" and not dirt and rng.random() < 0.4:
        width = lane_width * rng.choice([0.05, 0.05, 0.5])
        kerbs = [
            _band(course, lane_width, x, width) for x in (right - shoulder - width / 2, left + shoulder + width / 2)
        ]
        layers.append(Layer(np.concatenate(kerbs), colour(rng, 70, 190, 0.04), 0.15))
    if not plain and rng.random() < 0.4:  # Ruts, tyre marks, stains and patches are all clear ground.
        starts = np.sort(rng.uniform(0, course.length, int(course.length / lane_width / 3) + 1))
        length, width = lane_width * rng.uniform((0.15, 0.12), (0.8, 0.45))
        marks = np.concatenate(
            [strips(starts[k::2], length, rng.uniform(right + width, left - width + 1e-3), width) for k in (0, 1)]
        )
        tone = np.clip(base * rng.uniform(0.45, 1.5), 0, 255)
        layers.append(Layer(outlines(course, marks), tone, 0.3, float(rng.choice([0, 0.5, 1]))))
    return layers, float(base.mean())


def _paint(
    rng: Generator, course: Course, lane_width: float, lines: list[Line], tone: float, tape: bool, wear: float
) -> list[Layer]:
    light = min(255, tone + rng.uniform(60, 190))
    white = np.full(3, light) if tone < 165 else colour(rng, 10, 70, 0.15)
    yellow = max(light, 150) * np.array([rng.uniform(0.05, 0.5), rng.uniform(0.7, 0.92), 1])
    other = rng.permutation([rng.uniform(0, 60), rng.uniform(20, 160), rng.uniform(170, 255)])
    outer_colour, inner_colour = (
        [white, yellow, other][rng.choice(3, p=odds)] for odds in [(0.5, 0.35, 0.15) if tape else (0.8, 0.2, 0)] * 2
    )
    if tone > 130:  # Nobody would mark a pale floor in pale yellow.
        yellow[0] *= 0.3
    width = lane_width * (rng.uniform(0.04, 0.2) if tape else rng.uniform(0.025, 0.055))
    period = lane_width * (rng.uniform(0.25, 1.2) if tape else rng.uniform(0.8, 3.5))
    dash = period * (rng.uniform(0.45, 0.75) if tape else rng.uniform(0.3, 0.6))
    layers = []
    for line in lines:
        outer = line is lines[0] or line is lines[-1]
        solid, doubled = rng.random() < (0.93 if outer else 0.3), not tape and rng.random() < 0.15
        wide = width * (1 if outer else rng.uniform(0.5, 1) if tape else 1)
        parts = []
        for left in (line.left - wide, line.left + wide) if doubled else (line.left,):
            starts = np.arange(0, course.length - dash, period)
            parts.append(
                _band(course, lane_width, left, wide) if solid else outlines(course, strips(starts, dash, left, wide))
            )
        if line.painted:
            line.width = wide * outer * tape
            layers.append(Layer(np.concatenate(parts), outer_colour if outer else inner_colour, wear))
    if rng.random() < 0.55:
        middles, marks = [(a.left + b.left) / 2 for a, b in pairwise(lines)], []
        for along in np.arange(rng.uniform(0, 5), course.length / lane_width - 2, rng.uniform(4, 12)) * lane_width:
            kind, seed = str(rng.choice(SYMBOLS)), rng.integers(2**32)
            for left in middles if kind == "crossing" or rng.random() < 0.4 else [0.0]:
                marks.append(symbol(np.random.default_rng(seed), kind, along, left, lane_width))
        if marks:
            ink = white if rng.random() < 0.8 else yellow if rng.random() < 0.5 else np.array([40, 40, 200])
            layers.append(Layer(outlines(course, np.concatenate(marks)), ink, wear))
    return layers


def _backdrop(rng: Generator, assets: Assets, plain: bool) -> Image:
    size = 320, 160
    if plain:
        part = sky(rng, size) if rng.random() < 0.3 else np.full((*size[::-1], 3), colour(rng, 50, 220, 0.25), np.uint8)
    else:
        part = assets.backdrop(rng, size)
    return np.hstack([part, part[:, ::-1]] * 2)
