"""Things followed through a flight: which is which, and how soon each would be reached."""

import math
from dataclasses import dataclass, field
from itertools import count

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.camera import Lens
from perception_nodes.edges.flight_path import growths_ahead
from perception_nodes.edges.motion import (
    MIN_SIGNIFICANCE,
    OUTLINE_REACH,
    UNKNOWN,
    Egomotion,
    Estimate,
    follow,
    local_contrast,
    median,
)
from perception_nodes.edges.things import Layout, Thing, numbered

MIN_BASELINE_SECONDS = 0.095  # In less time, things grow too little to measure.
MAX_SECONDS_TO_CONTACT = 20.0
# A closing rate is the inverse of the time to contact, so its unit is 1/s.
MIN_RATE_ERROR = 0.03
TIMING_ERROR = 0.15  # Stamps jitter, so the time between two pictures is wrong by about this share.
RATE_DRIFT, SPEED_DRIFT = 0.05, 0.4  # In a second the rate may change by the first, plus the second share of itself.
MAX_SURPRISE = 3.5  # Two estimates that are more standard deviations apart are not of the same thing.
MEMORY_SECONDS = 0.5  # A thing that is missed for this long keeps its id.
BOX_MARGIN_CELLS, MIN_BOX_OVERLAP = 8, 0.2


def _agree(one: Estimate, other: Estimate) -> bool:
    return (one.value - other.value) ** 2 < MAX_SURPRISE**2 * (one.variance + other.variance)


@dataclass
class Approach:
    """A Kalman filter on the rate at which something comes nearer."""

    rate: Estimate = UNKNOWN

    def wait(self, seconds: float) -> None:
        rate, variance = self.rate
        # At a constant speed the time to contact runs down, so its inverse rises.
        gain = 1 / max(0.5, 1 - rate * seconds)
        self.rate = Estimate(rate * gain, variance * gain**2 + seconds * (RATE_DRIFT**2 + (SPEED_DRIFT * rate) ** 2))

    def see(self, own: Estimate, expected: Estimate, seconds: float) -> None:
        """Take in a growth: as the thing's own points show it, and as it would be if the thing stood still."""
        growth = own.joined(expected) if _agree(own, expected) else own
        rate = float(growth.value / max(0.5, 1 - growth.value / 2) / seconds)
        error = math.hypot(MIN_RATE_ERROR, TIMING_ERROR * self.rate.value)
        seen = Estimate(rate, float(growth.variance) / seconds**2 + error**2)
        self.rate = self.rate.joined(seen) if _agree(self.rate, seen) else Estimate(rate, 4 * seen.variance)

    @property
    def time_to_contact(self) -> float | None:
        rate, variance = self.rate
        return 1 / rate if rate > max(1 / MAX_SECONDS_TO_CONTACT, MIN_SIGNIFICANCE * math.sqrt(variance)) else None


@dataclass
class Track:
    id: int
    corners: Array
    approach: Approach = field(default_factory=Approach)
    missed_seconds: float = 0.0


class ContactTracker:
    """It serves one sequence. Maps are those of the grid, and `lens` describes that grid."""

    def __init__(self) -> None:
        self._ids, self._tracks, self.path = count(1), list[Track](), Approach()
        self._earlier: Mask | None = None
        self._since = 0.0  # The earlier picture is this many seconds old.
        self.drift = np.zeros(2)  # Most of the picture moves by this many cells a second.

    def update(self, layout: Layout, grey: Mask, lens: Lens, focal_error: float, elapsed: float) -> list[Track]:
        """The track of each thing."""
        self._since += elapsed
        flow, baseline = None, self._since
        if self._earlier is None or baseline >= MIN_BASELINE_SECONDS:
            grey = local_contrast(grey)
            # Clouds drift, so they do not tell how the camera moved.
            flow = None if self._earlier is None else follow(grey, self._earlier, layout.sky, lens)
            self._earlier, self._since = grey, 0.0
        if flow:
            self.drift = median(flow.shifts) / baseline
        self.path.wait(elapsed)
        tracks = self._matched(layout.things, elapsed)
        if flow:
            near_sides = cv2.dilate(layout.nearness, OUTLINE_REACH)[flow.cells[:, 1], flow.cells[:, 0]]
            self._measure(Egomotion(flow, near_sides, focal_error), flow.cells, baseline, layout, tracks, lens)
        return tracks

    def _matched(self, things: list[Thing], elapsed: float) -> list[Track]:
        for track in self._tracks:
            track.corners = track.corners + np.tile(self.drift * elapsed, 2)
            track.missed_seconds += elapsed
            track.approach.wait(elapsed)
        boxes = np.array([thing.corners for thing in things]).reshape(-1, 4)
        overlap = _overlaps(boxes, np.array([track.corners for track in self._tracks]).reshape(-1, 4))
        found: dict[int, Track] = {}
        while overlap.size and overlap.max() >= MIN_BOX_OVERLAP:
            new, old = divmod(int(overlap.argmax()), overlap.shape[1])
            found[new], overlap[new], overlap[:, old] = self._tracks[old], 0, 0
        tracks = [found.get(index) or Track(next(self._ids), box) for index, box in enumerate(boxes)]
        for track, box in zip(tracks, boxes, strict=True):
            track.corners, track.missed_seconds = box, 0.0
        seen = {track.id for track in tracks}
        self._tracks = tracks + [t for t in self._tracks if t.id not in seen and t.missed_seconds <= MEMORY_SECONDS]
        return tracks

    def _measure(
        self, camera: Egomotion, cells: Array, seconds: float, layout: Layout, tracks: list[Track], lens: Lens
    ) -> None:
        (x, y), nearness = cells.T, layout.nearness
        numbers = numbered(layout.things, nearness)
        owners = cv2.dilate(numbers, OUTLINE_REACH)[y, x]
        for number, (thing, track) in enumerate(zip(layout.things, tracks, strict=True), 1):
            level = float(nearness[thing.box][thing.cells].mean())
            # What is in the air may move by itself, and its nearness is a guess.
            expected = UNKNOWN if thing.airborne else camera.expected_growth(level)
            track.approach.see(camera.own_growth(owners == number, level), expected, seconds)
        if ahead := growths_ahead(camera, cells, layout, numbers, lens):
            self.path.see(*ahead, seconds)
        else:
            self.path = Approach()


def _overlaps(boxes: Array, others: Array) -> Array:
    """The IoU of each box with each other one. They get a margin, since a thin pole moves by more than its width."""
    one, other = (each + BOX_MARGIN_CELLS * np.array([-1, -1, 1, 1]) for each in (boxes[:, None], others[None]))
    shared = (np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])).clip(min=0).prod(2)
    areas = sum((each[..., 2:] - each[..., :2]).prod(2) for each in (one, other))
    return np.asarray(shared / (areas - shared))
