"""The camera that looks at a rendered world."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perception_nodes.core.arrays import Array, Size
from perception_nodes.core.camera import Lens, Mounting

MIN_DEPTH = 0.02  # In camera heights. Ground that is nearer along the optical axis is far outside the picture.


@dataclass(frozen=True)
class Camera:
    """It sits above the vehicle's origin, and looks forward."""

    size: Size
    fov: float  # The horizontal field of view, in degrees.
    height: float  # Metres above the ground.
    pitch: float  # Radians, positive looking down.
    fisheye: bool = False  # A fisheye is equidistant, and any other lens is a pinhole.

    @property
    def focal(self) -> float:
        half = np.radians(self.fov) / 2
        return float(self.size[0] / 2 / (half if self.fisheye else np.tan(half)))

    @property
    def lens(self) -> Lens:
        x, y = np.subtract(self.size, 1) / 2
        return Lens(np.array([[self.focal, 0, x], [0, self.focal, y], [0, 0, 1]]), fisheye=self.fisheye)

    @property
    def mounting(self) -> Mounting:
        return Mounting(camera_height=float(self.height), camera_pitch=float(self.pitch))

    @cached_property
    def rays(self) -> tuple[Array, Array, Array]:
        """Each pixel's direction: ahead, left and down."""
        columns, rows = (((np.arange(side) - (side - 1) / 2) / self.focal).astype(np.float32) for side in self.size)
        right, down = np.meshgrid(columns, rows)
        depth: Array = np.ones_like(right)
        if self.fisheye:
            angle = np.sqrt(right**2 + down**2) + np.float32(1e-6)
            depth = angle / np.tan(angle)
        cos, sin = np.float32(np.cos(self.pitch)), np.float32(np.sin(self.pitch))
        return depth * cos - down * sin, -right, depth * sin + down * cos

    def depth(self, ground: Array) -> Array:
        """Metres along the optical axis to points on the ground, each ahead and left of the vehicle."""
        return np.asarray(ground[..., 0] * np.cos(self.pitch) + self.height * np.sin(self.pitch))

    def project(self, ground: Array) -> Array:
        """The pixels of points on the ground. Those behind the lens are pulled in front of it, out of the picture."""
        depth = np.maximum(self.depth(ground), MIN_DEPTH * self.height)
        flat = np.stack([-ground[..., 1], self.height / np.cos(self.pitch) - depth * np.tan(self.pitch)], -1)
        flat /= depth[..., None]
        if self.fisheye:
            radius = np.linalg.norm(flat, axis=-1, keepdims=True) + 1e-9
            flat *= np.arctan(radius) / radius
        return np.asarray(flat * self.focal + np.subtract(self.size, 1) / 2)
