"""What a level camera sees of a rendered world, with exact depth."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import GROUND, OBSTACLE, SKY, Array, Image, Mask, Size
from perception_nodes.edges.data.solids import Upright
from perception_nodes.edges.data.world import World
from perception_nodes.edges.labels import Label

NEAR_LIMIT_METRES = 0.05
MIN_LABELLED_COVER = 0.25  # A pixel belongs to a thing that covers this share of it.
GROUND_ID, ABOVE_ID = -1, -2


@dataclass(frozen=True)
class Camera:
    position: Array
    yaw: float = 0.0  # These are radians to the left.
    size: Size = (320, 208)
    field_of_view: float = np.pi / 2  # These are radians from side to side.
    horizon: float = 0.5  # This is a share of the picture's height. Moving it stands in for a pitch.

    @property
    def matrix(self) -> Array:
        width, height = self.size
        focal = width / 2 / np.tan(self.field_of_view / 2)
        return np.array([[focal, 0, (width - 1) / 2], [0, focal, self.horizon * height - 0.5], [0, 0, 1]])

    @property
    def axes(self) -> Array:
        """The optical frame's right, down and ahead, as rows in the world's axes."""
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        return np.array([[sin, -cos, 0], [0, 0, -1], [cos, sin, 0]])


class View(NamedTuple):
    image: Image
    depth: Array  # These are metres along the optical axis, and inf on the sky.
    ids: Mask  # Each is an index into the world's things, GROUND_ID or ABOVE_ID.

    def label(self) -> Label:
        space = np.where(np.isinf(self.depth), SKY, np.where(self.ids == GROUND_ID, GROUND, OBSTACLE))
        ids = self.ids.astype(np.float32)
        borders = (cv2.dilate(ids, np.ones((2, 2), np.uint8)) > cv2.erode(ids, np.ones((2, 2), np.uint8))).view(
            np.uint8
        )
        depth = np.where(np.isinf(self.depth), np.float32("nan"), self.depth)
        return Label(space.astype(np.uint8), borders * np.uint8(255), [borders > 0], True, depth)


def view(world: World, camera: Camera) -> View:
    (focal, _, middle), (_, _, horizon), _ = camera.matrix
    right, down = (np.arange(camera.size[0]) - middle) / focal, (np.arange(camera.size[1]) - horizon) / focal
    rays = camera.axes[2, :2] + right[:, None] * camera.axes[0, :2]
    seen = _surroundings(world, camera, rays, down)
    for index, thing in enumerate(world.things):
        if thing.may_show(camera.position[:2], rays):
            _draw(seen, index, thing, camera, rays, down)
    return View(cv2.GaussianBlur(seen.image, (3, 3), 0.5), seen.depth, seen.ids)


def random_view(rng: Generator, world: World, size: Size, flown_metres: float = 0.0) -> View:
    """From anywhere that a vehicle could be, and half of the time on its way to one of the things."""
    outdoors = world.ceiling is None
    low, high = ((0, -6, 0.7), (40, 6, 3.5)) if outdoors else ((-2, -1, 0.3), (2, 1, 2))
    position, yaw = rng.uniform(low, high), rng.normal(0, 0.35)
    if rng.random() < 0.5:
        place, _ = world.things[rng.integers(8) if outdoors else -1].footprint
        way = np.exp(rng.uniform(0, 2.2 if outdoors else 1.2))
        position[:2] = place - way * np.array([1, rng.normal(0, 0.15)])
    position[:2] += flown_metres * np.array([np.cos(yaw), np.sin(yaw)])
    return view(world, Camera(position, yaw, size, np.radians(rng.uniform(55, 110)), rng.normal(0.5, 0.07)))


def _sample(tile: Image, x: Array, y: Array, texels_a_pixel: float = 1.0) -> Image:
    """Look up a repeating texture. A far one is shrunk first, or it would flicker."""
    shrink = 2 ** int(np.clip(np.log2(max(texels_a_pixel, 1)), 0, 5))
    if shrink > 1:
        tile = cv2.resize(tile, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    x, y = (np.ascontiguousarray(each / np.float32(shrink), np.float32) for each in np.broadcast_arrays(x, y))
    return cv2.remap(tile, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _surroundings(world: World, camera: Camera, rays: Array, down: Array) -> View:
    """The ground, and the sky or the ceiling."""
    (x, y, z), first = camera.position, int(np.searchsorted(down, 1e-4))
    overhead = np.inf if world.ceiling is None else world.ceiling - z
    depth = (np.where(down > 1e-4, z, overhead) / np.abs(down).clip(min=1e-4)).astype(np.float32)[:, None]

    def plane(tile: Image, rows: slice) -> Image:
        reach = depth[rows].clip(max=200)
        columns, lines = (
            (at + reach * ray.astype(np.float32)) / world.texel for at, ray in zip((x, y), rays.T, strict=True)
        )
        # Far rows cover many texels each, and fade into the texture's mean.
        fade = (1 - 1 / (1 + reach**2 / (z * camera.matrix[0, 0] * world.texel * 12))).astype(np.float32)
        mean = np.array(cv2.mean(tile)[:3], np.float32)
        return np.asarray(_sample(tile, columns, lines) * (1 - fade[..., None]) + mean * fade[..., None], np.uint8)

    if world.ceiling is None:
        height, width = world.above.shape[:2]
        # The sky's picture goes out and back round the horizon, so it has no seam.
        columns = np.abs(np.arctan2(rays[:, 1], rays[:, 0]) + 1) / (np.pi + 1) * (width - 1)
        rise = np.arctan2(-down[:first, None], np.hypot(*rays.T))
        above = _sample(world.above, columns, (1 - rise / 1.2).clip(0, 1) * (height - 1))
    else:
        above = plane(world.above, slice(first))
    ids = np.where(down > 1e-4, GROUND_ID, ABOVE_ID).astype(np.int16)[:, None]
    image = np.vstack([above, plane(world.ground, slice(first, None))])
    return View(image, depth.repeat(len(rays), 1), ids.repeat(len(rays), 1))


def _draw(seen: View, index: int, thing: Upright, camera: Camera, rays: Array, down: Array) -> None:
    hits = thing.hits(camera.position[:2], rays)
    columns = np.flatnonzero((hits.cover > 0) & (hits.depth > NEAR_LIMIT_METRES))
    if not len(columns):
        return
    span = slice(columns[0], columns[-1] + 1)
    cover, depth, bottom, top, along, light = (values[span].astype(np.float32) for values in hits)
    depth, height, focal = depth.clip(min=NEAR_LIMIT_METRES), np.float32(camera.position[2]), camera.matrix[0, 0]
    upper, lower = (((height - z) / depth - np.float32(down[0])) * np.float32(focal) for z in (top, bottom))
    first, last = np.clip([upper.min(), lower.max() + 2], 0, len(down)).astype(int)
    if first >= last:
        return
    rows, box = np.arange(first, last, dtype=np.float32)[:, None], np.s_[first:last, span]
    alpha = (np.minimum(rows + 0.5, lower) - np.maximum(rows - 0.5, upper)).clip(min=0) * cover
    alpha *= depth < seen.depth[box]
    heights = height - down[first:last, None].astype(np.float32) * depth
    paint = _sample(thing.skin, along / thing.texel, heights / thing.texel, depth.min() / focal / thing.texel)
    lit = cv2.multiply(paint, np.tile(light[:, None], (last - first, 1, 3)), dtype=cv2.CV_8U)
    seen.image[box] = cv2.blendLinear(lit, seen.image[box], alpha, 1 - alpha)
    solid = alpha > MIN_LABELLED_COVER
    np.copyto(seen.depth[box], depth, where=solid)
    seen.ids[box][solid] = index
