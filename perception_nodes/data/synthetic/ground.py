"""The ground ahead of a camera that follows a winding route.

Without roll, each image row shows one distance, so a marking is a span of columns for each row.
Lateral positions are metres to the right of the route; distances are metres ahead of the camera.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image, Mask, Points, Size
from perception_nodes.data.synthetic.paint import blend

DISTANCES = np.geomspace(0.3, 400, 500)


@dataclass(frozen=True)
class Viewpoint:
    size: Size
    focal: float  # This is in pixels.
    height: float  # This is in metres.
    pitch: float  # This is in radians, positive looking down.

    @classmethod
    def random(cls, rng: Generator, size: Size, heights: tuple[float, float], fov: tuple[float, float]) -> "Viewpoint":
        focal = size[0] / 2 / np.tan(np.radians(rng.uniform(*fov)) / 2)
        height = rng.triangular(heights[0], (3 * heights[0] + heights[1]) / 4, heights[1])
        # The bottom row must show ground within 9 m, or little of the route would be in the picture.
        below_horizon = max(rng.uniform(0.36, 0.75) * size[1], min(0.8 * size[1], focal * height / 9))
        return cls(size, focal, height, float(np.arctan((below_horizon - size[1] / 2) / focal)))


def winding(rng: Generator, travelled: float, tightest_radius: float) -> Array:
    """How far right of straight ahead a route lies at each of DISTANCES."""
    bend = rng.choice([0.05, 0.3, 1.0]) / tightest_radius
    steady, phase, wavelength = rng.uniform(-0.6, 0.6), rng.uniform(0, 2 * np.pi), rng.uniform(200, 700)
    curvature = bend * (steady + 0.5 * np.sin(phase + 2 * np.pi * (DISTANCES + travelled) / wavelength))
    steps = np.gradient(DISTANCES)
    return np.asarray(np.cumsum(np.cumsum(curvature * steps) * steps))


class Ground:
    """`route` gives the route's offset at DISTANCES; the ground rises by `sag` times distance squared."""

    def __init__(self, viewpoint: Viewpoint, route: Array, travelled: float, sag: float = 0.0) -> None:
        self.viewpoint, self.route, self.travelled, self.sag = viewpoint, route, travelled, sag
        width, height = viewpoint.size
        reach = DISTANCES[self.depth(DISTANCES) > 0.1]
        y = self.project(0.0, reach)[:, 1]
        seen = int(y.argmin()) + 1  # A crest hides what follows.
        self.top = int(np.clip(np.ceil(y[seen - 1]), 2, height - 4))
        self.rows = np.arange(self.top, height)
        self.distance: Array = np.interp(self.rows, y[:seen][::-1], reach[:seen][::-1])
        self.row_length: Array = np.abs(np.gradient(self.distance)) + 1e-6
        self.pixel_width: Array = self.depth(self.distance) / viewpoint.focal
        columns = np.arange(width) - self.column(0.0)[:, None]
        self.lateral: Mask = (columns * self.pixel_width[:, None]).astype(np.float32)

    @property
    def along(self) -> Array:
        """Each row's place on the route, which stays put as the camera moves."""
        return self.distance + self.travelled

    def _drop(self, distance: Array, up: Array | float) -> Array:
        return np.asarray(self.viewpoint.height - up - self.sag * distance**2)

    def depth(self, distance: Array, up: Array | float = 0.0) -> Array:
        pitch = self.viewpoint.pitch
        return np.asarray(distance * np.cos(pitch) + self._drop(distance, up) * np.sin(pitch))

    def project(self, lateral: Array | float, distance: Array, up: Array | float = 0.0) -> Points:
        view = self.viewpoint
        right = lateral + np.interp(distance, DISTANCES, self.route)
        down = self._drop(distance, up) * np.cos(view.pitch) - distance * np.sin(view.pitch)
        scale = view.focal / np.maximum(self.depth(distance, up), 0.05)
        return np.asarray(np.column_stack([right * scale, down * scale]) + np.subtract(view.size, 1) / 2)

    def column(self, lateral: Array | float) -> Array:
        return self.project(lateral, self.distance)[:, 0]

    def line(self, lateral: Array | float, keep: Array) -> Points:
        """A line on the ground through the rows in `keep`, from near to far."""
        return np.asarray(np.column_stack([self.column(lateral), self.rows])[keep][::-1])

    def layer(self) -> Mask:
        return np.zeros(self.lateral.shape, np.float32)

    def band(self, layer: Mask, lateral: Array | float, width: Array | float, strength: Array | float = 1.0) -> Mask:
        """Add a strip that follows the route to `layer`, with exact coverage at its borders."""
        centre, strengths = self.column(lateral), np.broadcast_to(strength, len(layer))
        # Within one row a slanted strip sweeps over several columns.
        sweep, half = np.clip(np.abs(np.gradient(centre)), 1, 12), width / self.pixel_width / 2
        reach = half + sweep / 2
        # Many strips are short, or leave the picture at its side.
        rows = np.flatnonzero((strengths != 0) & (centre + reach > 0) & (centre - reach < layer.shape[1]))[:, None]
        span = min(layer.shape[1], int(2 * reach[rows].max(initial=0)) + 3)
        centre, sweep, half = centre[rows], sweep[rows], half[rows]
        columns = np.clip(centre - span / 2 + 1, 0, layer.shape[1] - span).astype(int) + np.arange(span)
        offset, cells = columns - centre, columns + rows * layer.shape[1]
        cover = (np.minimum(offset + sweep / 2, half) - np.maximum(offset - sweep / 2, -half)) / sweep
        layer.put(cells, np.maximum(layer.take(cells), cover * strengths[rows]))
        return layer

    def dashes(self, period: float, length: float, phase: float = 0.0) -> Array:
        """The share of each row that a repeating dash covers."""
        ends = self.along + phase + np.array([[-0.5], [0.5]]) * self.row_length
        painted = ends // period * length + np.minimum(ends % period, length)
        return np.asarray((painted[1] - painted[0]) / self.row_length)

    def stretch(self, near: float, far: float) -> Array:
        """The share of each row that lies between two distances."""
        half = self.row_length / 2
        overlap = np.minimum(self.distance + half, far) - np.maximum(self.distance - half, near)
        return np.asarray(np.clip(overlap / self.row_length, 0, 1))

    def lookup(self, tile: Array, texel: float, elongation: float = 1.0) -> Array:
        """A repeating tile laid on the ground, `texel` metres to a texel."""
        along = (self.along / (texel * elongation) % len(tile)).astype(np.float32)
        rows = cv2.repeat(along[:, None], 1, self.lateral.shape[1])
        # Tiles are mirrored; the shift keeps their axis off the route, where it would give the route away.
        columns = (self.lateral + np.float32(37)) / np.float32(texel)
        return cv2.remap(tile, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    def texture(self, tile: Image, texel: float, elongation: float = 1.0) -> Image:
        """Like `lookup`, fading to the mean colour where a pixel holds many texels."""
        image = self.lookup(tile, texel, elongation)
        fade = 1 - np.minimum(1, np.sqrt(texel / self.pixel_width))
        blend(image, np.array(cv2.mean(tile)[:3]), np.broadcast_to(fade[:, None], self.lateral.shape))
        return image
