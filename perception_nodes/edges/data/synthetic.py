"""Rendered views from a UAV with exact labels: open country, places with no way out, and 3-D worlds."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import GROUND, OBSTACLE, SKY, Image, Size, size_of
from perception_nodes.data.synthetic.assets import TILE, Assets, grain, sky
from perception_nodes.data.synthetic.ground import DISTANCES, Ground, Viewpoint
from perception_nodes.data.synthetic.paint import blend, colour, noise, shade, through_lens
from perception_nodes.edges.data.augmentation import cover, lay, scatter
from perception_nodes.edges.data.views import random_view
from perception_nodes.edges.data.world import course, hall
from perception_nodes.edges.labels import Label

METRES_A_SECOND = 6.0
PAN_WIDTHS_A_SECOND = 0.03
# From this seed on, every second scene is a 3-D world with depth. Training draws such seeds, and so keeps nearness.
FIRST_WORLD_SEED = 1_000_000
HALL_METRES_A_SECOND = 0.5


def render(seed: int, size: Size, assets: Assets, time: float = 0.0) -> tuple[Image, Label]:
    """One seed is one flight; `time` is seconds into it."""
    rng = np.random.default_rng(seed)
    if seed >= FIRST_WORLD_SEED and seed % 2:
        build, speed = (course, METRES_A_SECOND) if rng.random() < 0.55 else (hall, HALL_METRES_A_SECOND)
        seen = random_view(rng, build(seed, assets), size, speed * time)
        return through_lens(rng, seen.image), seen.label()
    blank = np.zeros(size[::-1], np.uint8)
    # Photographs bring edges of their own, which nobody has labelled.
    label = Label(blank.copy(), blank.copy(), [], partial=bool(assets.photos))
    outdoors = rng.random() < 0.55
    image = (_country if outdoors else _enclosure)(rng, assets, label, time)
    scatter(rng, image, label, 0.4 if outdoors else 0.12, PAN_WIDTHS_A_SECOND * size[0] * time)
    label.annotators = [label.share > 0]
    return through_lens(rng, image), label


def _floor(rng: Generator, image: Image, label: Label, tile: Image, time: float, heights: tuple[float, float]) -> int:
    """Lay level ground up to the horizon, and return the horizon's row."""
    viewpoint = Viewpoint.random(rng, label.size, heights, (55, 110))
    ground = Ground(viewpoint, np.zeros_like(DISTANCES), METRES_A_SECOND * time * heights[0])
    image[ground.top :] = ground.texture(tile, viewpoint.height * rng.uniform(0.004, 0.03))
    return ground.top


def _country(rng: Generator, assets: Assets, label: Label, time: float) -> Image:
    width, height = label.size
    image, land = sky(rng, label.size), np.zeros((height, width, 3), np.uint8)
    label.space[:] = SKY
    field = grain(rng, np.array([0.5, 1, rng.uniform(0.7, 1.2)]) * rng.uniform(50, 140), 0.3)
    horizon = _floor(rng, land, label, assets.texture(rng) if rng.random() < 0.5 else field, time, (1, 4))
    land[:horizon] = land[horizon]
    rows, columns = np.mgrid[:height, :width].astype(np.float32)
    tilt = abs(rng.normal(0, 0.1)) * (columns if rng.random() < 0.5 else width - columns)
    level = horizon + np.minimum(tilt, 0.2 * height)
    shift = int(PAN_WIDTHS_A_SECOND * width * time)
    for _ in range(rng.integers(1, 3)):  # These are hills and tree lines.
        profile = np.abs(noise(rng, (2 * width, 1), width / rng.uniform(3, 25), 6))
        ridge = level - (0.01 + np.roll(profile, -shift)[:, :width]) * height * rng.uniform(0.01, 0.1)
        lay(image, label, _facade(rng, assets, label.size, False), np.clip(rows - ridge, 0, 1))
    lay(image, label, land, np.clip(rows - level, 0, 1), GROUND)
    for _ in range(rng.choice([0, 1, 3, 6])):  # These are buildings.
        left, wide = rng.uniform(-0.1, 1) * width - 2 * shift, rng.uniform(0.05, 0.35) * width
        foot, top = horizon + height * rng.uniform(0.2, 0.35), horizon - height * rng.uniform(0, 0.6)
        corners = np.array(
            [[left, foot], [left, top], [left + wide, top + rng.normal(0, 0.15) * wide], [left + wide, foot]]
        )
        lay(image, label, _facade(rng, assets, label.size, True), cover([corners], image))
    return image


def _facade(rng: Generator, assets: Assets, size: Size, built: bool) -> Image:
    repeats = size[1] // TILE + 1, size[0] // TILE + 1
    if not built or rng.random() < 0.4:
        tile = cv2.convertScaleAbs(assets.texture(rng), alpha=rng.uniform(0.5, 0.9))
    else:
        tile = grain(rng, colour(rng, 50, 215, 0.1), 0.03)
        period = int(rng.choice([8, 16, 32]))
        lit = np.arange(TILE) % period < period * rng.uniform(0.3, 0.6)
        shade(tile, 1 - rng.uniform(0.1, 0.6) * np.outer(lit, lit))
    return np.ascontiguousarray(np.tile(tile, (*repeats, 1))[: size[1], : size[0]])


def _plaster(rng: Generator, size: Size) -> Image:
    """A plain wall, often in the colours of the sky."""
    light = rng.uniform(150, 255)
    skylike = light * (1 - rng.choice([0, rng.uniform(0, 0.5)]) * np.array([0, 0.55, 1]))
    image = np.full((size[1], size[0], 3), skylike if rng.random() < 0.55 else colour(rng, 30, 240, 0.25), np.uint8)
    lighting = cv2.resize(rng.normal(0, rng.uniform(0, 0.15), rng.integers(2, 4, 2)).astype(np.float32), size)
    shade(image, 1 + lighting + float(rng.choice([0, 0.01, 0.04])) * noise(rng, size, float(rng.choice([2, 8, 60])), 2))
    return image


def _enclosure(rng: Generator, assets: Assets, label: Label, time: float) -> Image:
    """A wall, a room or fog. Nothing in it is sky."""
    width, height = label.size
    image = _plaster(rng, label.size)
    label.space[:] = OBSTACLE
    kind = rng.choice(["wall", "textured", "room", "fog"], p=[0.2, 0.12, 0.6, 0.08])
    if kind == "textured":
        return cv2.resize(assets.texture(rng)[: TILE // 2, : TILE // 2], label.size)
    if kind == "fog":
        blend(image, cv2.resize(assets.texture(rng), label.size), np.full((height, width), rng.uniform(0, 0.12)))
    if kind != "room":
        return image
    corner, slant = rng.uniform(0, width) - PAN_WIDTHS_A_SECOND * width * time, rng.normal(0, 0.12, 2) * height
    if rng.random() < 0.6:
        side = np.array([[corner, -1], [2 * width, -1], [2 * width, height], [corner, height]])
        lay(image, label, cv2.convertScaleAbs(image, alpha=rng.uniform(0.6, 0.88)), cover([side], image))
    for edge, chance in ((height, 0.85), (-1, 0.3)):  # These are the floor and the ceiling.
        if rng.random() < chance:
            row = height * (rng.uniform(0.5, 0.9) if edge > 0 else rng.uniform(0.05, 0.3))
            outline = [[-1, edge], [-1, row + slant[0]], [corner, row], [width, row + slant[1]], [width, edge]]
            surface = _plaster(rng, label.size)
            if edge > 0:
                shade(surface, np.full((1, 1), rng.uniform(0.3, 0.8)))
                if rng.random() < 0.6:
                    _floor(rng, surface, label, _facade(rng, assets, (TILE, TILE), True), 0, (0.8, 2))
            lay(image, label, surface, cover([np.array(outline)], image), GROUND if edge > 0 else OBSTACLE)
    for _ in range(rng.choice([0, 1, 2, 5])):  # These are doors, pictures and furniture.
        low, extent = rng.uniform((0, 0.1), (0.9, 0.8)) * label.size, rng.uniform(0.05, (0.3, 0.6)) * label.size
        box = low - (PAN_WIDTHS_A_SECOND * width * time, 0) + extent * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        paint = colour(rng, 20, 230, 0.3) if rng.random() < 0.5 else _facade(rng, assets, size_of(image), True)
        lay(image, label, paint, cover([box], image))
    return image
