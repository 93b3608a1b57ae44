"""The centre line of a rendered road, and places along it. Metres and radians, with x forward and y left."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perception_nodes.core.arrays import Array, Points


class Pose(NamedTuple):
    """Where a vehicle stands, and which way it faces."""

    x: float
    y: float
    yaw: float


@dataclass(frozen=True, eq=False)
class Course:
    """A place on it is a distance `along` the line, and a distance `left` of it."""

    along: Array
    points: Points
    headings: Array  # They are not wrapped, so they count the turns.
    closed: bool

    @classmethod
    def of(cls, pieces: list[tuple[float, float]], closed: bool = False) -> Course:
        """Straights and arcs from the origin, each a length and a curvature that is positive to the left."""
        steps = []
        for length, curvature in pieces:
            count = 1 + int(abs(length * curvature) / np.radians(1.5))
            steps += [(length / count, curvature * length / count)] * count
        lengths, turns = np.array(steps).T
        headings = np.concatenate([[0], np.cumsum(turns)])
        places = np.concatenate([[0], np.cumsum(lengths * np.exp(1j * (headings[:-1] + turns / 2)))])
        return cls(
            np.concatenate([[0], np.cumsum(lengths)]), np.column_stack([places.real, places.imag]), headings, closed
        )

    @classmethod
    def loop(cls, radius: float, straight: float) -> Course:
        """A closed track, anticlockwise, with six right-angle bends to the left and two to the right."""
        ahead, left, right = (straight, 0.0), (np.pi / 2 * radius, 1 / radius), (np.pi / 2 * radius, -1 / radius)
        return cls.of([ahead, left, ahead, left, ahead, right, ahead, left] * 2, closed=True)

    @property
    def length(self) -> float:
        return float(self.along[-1])

    def heading(self, along: Array | float) -> Array:
        laps, rest = np.divmod(along, self.length) if self.closed else (0, along)
        return np.asarray(np.interp(rest, self.along, self.headings) + laps * self.headings[-1])

    def place(self, along: Array | float, left: Array | float = 0.0) -> Array:
        """The points at these places, with x and y on a new last axis."""
        rest, heading = np.mod(along, self.length) if self.closed else along, self.heading(along)
        x, y = (np.interp(rest, self.along, values) for values in self.points.T)
        return np.stack([x - left * np.sin(heading), y + left * np.cos(heading)], axis=-1)

    def pose(self, along: float, left: float = 0.0, turned: float = 0.0) -> Pose:
        """A vehicle at this place, `turned` to the left from the course's direction."""
        x, y = self.place(along, left)
        return Pose(float(x), float(y), float(self.heading(along) + turned))

    def locate(self, pose: Pose) -> tuple[float, float]:
        """How far along the course a vehicle is, and how far left of it."""
        corners = self.points @ (1, 1j)
        steps = np.diff(corners)
        relative = (complex(pose.x, pose.y) - corners[:-1]) / steps
        shares = relative.real.clip(0, 1)
        nearest = int(np.abs((relative - shares) * steps).argmin())
        step = abs(steps[nearest])
        return float(self.along[nearest] + shares[nearest] * step), float(relative[nearest].imag * step)
