"""The things of a rendered 3-D world. All stand upright, so a level camera sees each column of one at a single depth.

Coordinates are metres, in REP 103 axes: x ahead, y left and z up.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perception_nodes.core.arrays import Array, Image

SUN = np.array([0.6, 0.8])  # This is the direction that the light comes from.


class Hits(NamedTuple):
    """Where the rays of a picture's columns meet a thing. Each field has a value for each column."""

    cover: Array  # This is the share of the column's width that the thing covers.
    depth: Array  # These are metres along the optical axis.
    bottom: Array
    top: Array
    along: Array  # These are metres along the surface, for its texture.
    light: Array


@dataclass(frozen=True, eq=False)
class Upright:
    bottom: float
    top: float
    skin: Image  # This is a texture that repeats.
    texel: float  # A pixel of the skin is this many metres wide.

    @property
    def footprint(self) -> tuple[Array, float]:
        """The middle and the radius of a circle on the ground that holds the thing."""
        raise NotImplementedError

    def may_show(self, eye: Array, rays: Array) -> bool:
        """A quick test, which most things fail: whether it lies between the outermost rays."""
        middle, radius = self.footprint
        (x, y), (left, right) = (middle - eye).tolist(), rays[[0, -1]].tolist()
        outside = (left[0] * y - left[1] * x) / math.hypot(*left), (right[1] * x - right[0] * y) / math.hypot(*right)
        return bool(max(outside) < radius)

    def hits(self, eye: Array, rays: Array) -> Hits:
        """`rays` go from `eye` over the ground, each as far as makes one metre of depth."""
        raise NotImplementedError

    def distance(self, points: Array) -> Array:
        """Metres from each point in space to the thing."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Post(Upright):
    """A pole or a trunk. If it is `leafy`, it is a crown or a bush that fits into that cylinder."""

    centre: Array
    radius: float
    leafy: bool = False

    @property
    def footprint(self) -> tuple[Array, float]:
        return self.centre, self.radius

    def hits(self, eye: Array, rays: Array) -> Hits:
        lengths = np.hypot(*rays.T)
        units, towards = rays / lengths[:, None], self.centre - eye
        ahead, aside = units @ towards, units @ (towards[1], -towards[0])
        pixel = np.abs(ahead) * math.dist(rays[0], rays[1]) / lengths**2 + 1e-6
        cover = np.clip((self.radius - np.abs(aside)) / pixel + 0.5, 0, 1) * (ahead > self.radius)
        across = np.clip(aside / self.radius, -1, 1)
        bulge = np.sqrt(1 - across**2)
        half = (self.top - self.bottom) / 2 * np.ones_like(bulge)
        if self.leafy:
            half *= bulge * (0.85 + 0.1 * np.sin(9 * across + self.top) + 0.05 * np.sin(31 * across))
        turn, middle = np.arctan2(towards[1], towards[0]) + np.arcsin(across), (self.top + self.bottom) / 2
        light = 0.8 + 0.25 * (np.cos(turn) * SUN[0] + np.sin(turn) * SUN[1])
        depth = (ahead - self.radius * bulge) / lengths
        return Hits(cover, depth, middle - half, middle + half, turn * self.radius, light)

    def distance(self, points: Array) -> Array:
        level = np.hypot(*(points[:, :2] - self.centre).T) - self.radius
        return _combined(level, points[:, 2], self.bottom, self.top)


@dataclass(frozen=True, eq=False)
class Wall(Upright):
    """A wall, a panel or a beam between two places. One that is very low and sags is a wire."""

    start: Array
    end: Array
    sag: float = 0.0  # Its middle hangs this many metres lower than its ends.

    @property
    def footprint(self) -> tuple[Array, float]:
        return (self.start + self.end) / 2, math.dist(self.start, self.end) / 2

    def hits(self, eye: Array, rays: Array) -> Hits:
        span = self.end - self.start
        length = np.hypot(*span)
        normal = np.array([-span[1], span[0]]) / length
        facing = rays @ normal
        depth = (self.start - eye) @ normal / np.where(np.abs(facing) < 1e-6, 1e-6, facing)
        share = (eye - self.start + rays * depth[:, None]) @ span / length**2
        drop, light = self._drop(share), np.full_like(depth, 0.65 + 0.35 * abs(normal @ SUN))
        cover = 1.0 * ((depth > 0) & (share >= 0) & (share <= 1))
        return Hits(cover, depth, self.bottom - drop, self.top - drop, share * length, light)

    def distance(self, points: Array) -> Array:
        span = self.end - self.start
        share = np.clip((points[:, :2] - self.start) @ span / (span @ span), 0, 1)
        level = np.hypot(*(points[:, :2] - self.start - share[:, None] * span).T)
        return _combined(level, points[:, 2] + self._drop(share), self.bottom, self.top)

    def _drop(self, share: Array) -> Array:
        return np.asarray(4 * self.sag * share * (1 - share))


def _combined(level: Array, height: Array, bottom: float, top: float) -> Array:
    return np.asarray(np.hypot(level.clip(min=0), np.maximum(bottom - height, height - top).clip(min=0)))
