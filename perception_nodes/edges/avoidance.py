"""From a frame's nearness to what a pilot needs: separate obstacles, their times to contact, and a heading."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Image, Points, Size, size_of
from perception_nodes.core.camera import Lens
from perception_nodes.core.polylines import rescale
from perception_nodes.core.settings import Checked, setting
from perception_nodes.edges.contact import ContactTracker, Track
from perception_nodes.edges.heading import berths_by_depth, berths_by_sight, choose_heading
from perception_nodes.edges.things import Layout, numbered

ASSUMED_FIELD_OF_VIEW_RADIANS = math.radians(80)
ASSUMED_FOCAL_ERROR, CALIBRATED_FOCAL_ERROR = 0.3, 0.01  # These are shares of the focal length.


@dataclass(frozen=True)
class AvoidanceSettings(Checked):
    vehicle_radius: float = setting(0.4, "With depth: metres by which the heading must miss a thing.", (0.01, 100.0))
    heading_clearance: float = setting(
        0.11, "Without depth: radians by which the heading must miss a thing that is near.", (0.01, 0.5)
    )


class Optics(NamedTuple):
    lens: Lens  # This describes the grid.
    focal_error: float

    @classmethod
    def of(cls, lens: Lens | None, size: Size, grid: Size) -> "Optics":
        """From the lens of a picture of `size`. Without one, an ordinary lens is assumed."""
        focal, (x, y) = max(size) / 2 / math.tan(ASSUMED_FIELD_OF_VIEW_RADIANS / 2), np.subtract(size, 1) / 2
        given = lens or Lens(np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]]))
        matrix = np.diag([*np.divide(grid, size), 1]) @ given.matrix
        matrix[:2, 2] = rescale(given.matrix[:2, 2], size, grid)
        return cls(
            Lens(matrix, given.distortion, given.fisheye), CALIBRATED_FOCAL_ERROR if lens else ASSUMED_FOCAL_ERROR
        )


class Avoidance:
    """It serves one sequence."""

    def __init__(self, settings: AvoidanceSettings, free_range: float) -> None:
        self._settings, self._free_range = settings, free_range
        self._tracker = ContactTracker()
        self._heading: Points | None = None

    @property
    def time_to_contact(self) -> float | None:
        return self._tracker.path.time_to_contact

    def track(self, layout: Layout, small: Image, optics: Optics, elapsed: float) -> list[Track]:
        """The track of each thing. `small` is the picture as the network saw it."""
        grey = cv2.resize(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), size_of(layout.sky), interpolation=cv2.INTER_AREA)
        tracks = self._tracker.update(layout, grey, *optics, elapsed)
        if self._heading is not None:
            self._heading = self._heading + self._tracker.drift * elapsed
        return tracks

    def heading(self, layout: Layout, tracks: list[Track], optics: Optics, goal: Array) -> Points | None:
        """A cell of the grid."""
        berths = berths_by_sight(layout, [track.approach.time_to_contact for track in tracks])
        barred = numbered([thing for thing in layout.things if not thing.backdrop], berths) > 0
        unit = self._settings.heading_clearance
        if layout.depth:
            berths = berths_by_depth(berths, layout.depth, self._free_range)
            unit, barred = math.atan(self._settings.vehicle_radius / self._free_range), barred & ~layout.depth.known
        self._heading = choose_heading(berths, unit, barred | layout.unseen, optics.lens, goal, self._heading)
        return self._heading
