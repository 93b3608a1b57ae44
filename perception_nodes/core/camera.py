"""From pixels to directions, and from directions to metres on the ground."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Points, Size
from perception_nodes.core.errors import CalibrationError, PerceptionError
from perception_nodes.core.polylines import densify
from perception_nodes.core.settings import Checked, setting
from perception_nodes.core.turn import Turn

# OpenCV takes these numbers of coefficients. Its longer pinhole models begin with the shorter ones.
PINHOLE_COUNTS, FISHEYE_COUNTS = (4, 5, 8, 12, 14), (4,)
COEFFICIENTS = {"plumb_bob": PINHOLE_COUNTS, "rational_polynomial": PINHOLE_COUNTS, "equidistant": FISHEYE_COUNTS}
# These pairs of coefficients (tangential, thin prism and tilt) are vectors in the picture, and turn with it.
VECTOR_COEFFICIENTS = [3, 2], [8, 10], [9, 11], [12, 13]
# A picture's top is often cropped, so a centre that is only too high or too low says nothing.
MAX_SIDEWAYS_SHARE, MAX_DIAGONAL_SHARE = 0.12, 0.08  # The centre may be off the middle by these shares of the size.
MAX_WIDTH_IN_FOCALS = 20.0  # A pinhole camera would then see 169 degrees.
MAX_PIXEL_ASPECT = 2.5
# The default 5 steps fall short on wide lenses.
CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-6)
MAX_REPROJECTION_PIXELS = 0.5
ROAD_RANGE_METRES, RAIL_RANGE_METRES = 60.0, 200.0


@dataclass(frozen=True, eq=False)
class Lens:
    """A calibration, in pixels of the pictures that arrive."""

    matrix: Array
    distortion: Array = field(default_factory=lambda: np.zeros(4))
    fisheye: bool = False
    cropped: bool = False  # The picture is known to be a part of the sensor, so the centre may lie anywhere.

    def __hash__(self) -> int:
        return hash((self.matrix.tobytes(), self.distortion.tobytes(), self.fisheye))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lens) and all(map(np.array_equal, vars(self).values(), vars(other).values()))

    def check(self, size: Size) -> None:
        """Raises CalibrationError, naming the likely cause, if this cannot be the lens of a picture of `size`."""
        (fx, _, x), (_, fy, y) = self.matrix[:2]
        if not (np.isfinite(self.matrix).all() and np.isfinite(self.distortion).all() and min(fx, fy) > 0):
            raise CalibrationError("the calibration has a number that is not finite, or no positive focal length")
        if size[0] > MAX_WIDTH_IN_FOCALS * fx:
            raise CalibrationError(f"the calibration's focal length is {fx:.3g} pixels; is it in millimetres?")
        if self.cropped:
            return
        if max(fx / fy, fy / fx) > MAX_PIXEL_ASPECT:
            raise CalibrationError(f"the calibration's focal lengths, {fx:.0f} and {fy:.0f}, are too far apart")
        off = (np.array([x, y]) + 0.5) / size - 0.5
        diagonal = off[0] * off[1] > 0 and np.abs(off).min() > MAX_DIAGONAL_SHARE
        if diagonal or abs(off[0]) > MAX_SIDEWAYS_SHARE or abs(off[1]) > 0.5:
            where = "outside" if np.abs(off).max() > 0.5 else "far from the middle of"
            size_meant = f", such as {2 * x + 1:.0f}x{2 * y + 1:.0f}" if min(x, y) > 1 else ""
            raise CalibrationError(
                f"the calibration's centre ({x:.0f}, {y:.0f}) lies {where} the {size[0]}x{size[1]} picture; "
                f"is it for another size{size_meant}, or for a crop that its `roi` does not state?"
            )

    def turned(self, turn: Turn, size: Size) -> Lens:
        """The lens of a picture of `size` once that is turned."""
        if not turn.quarters:
            return self
        matrix, distortion = np.eye(3), self.distortion.copy()
        matrix[[0, 1], [0, 1]] = np.abs(turn.vectors(np.diag(self.matrix)[:2]))
        matrix[:2, 2] = turn.points(self.matrix[:2, 2], size)
        for pair in VECTOR_COEFFICIENTS:
            if not self.fisheye and max(pair) < len(distortion):
                distortion[pair] = turn.vectors(distortion[pair])
        return replace(self, matrix=matrix, distortion=distortion)

    @classmethod
    def from_camera_info(cls, info: Any, size: Size, rectified: bool) -> Lens:
        """Raises PerceptionError where the message does not describe a picture of this size."""
        matrix = np.array(np.reshape(info.p, (3, 4))[:, :3] if rectified else np.reshape(info.k, (3, 3)), np.float64)
        if not np.isfinite(matrix).all() or matrix[0, 0] <= 0 or matrix[1, 1] <= 0 or not info.width * info.height:
            raise PerceptionError("camera_info says that the camera is uncalibrated")
        fisheye = not rectified and info.distortion_model == "equidistant"
        distortion = _coefficients(info.distortion_model, [] if rectified else list(info.d))
        # The whole sensor is checked, since a region of interest may lie anywhere on it.
        cls(matrix, distortion).check((info.width, info.height))

        roi = info.roi
        scale = np.divide(size, (roi.width or info.width, roi.height or info.height))
        binned = scale * (info.binning_x or 1, info.binning_y or 1)
        if abs(binned[0] / binned[1] - 1) > 0.01:
            # It was either cropped or stretched, and the two give different metres.
            raise CalibrationError(f"camera_info is for {info.width}x{info.height}, another shape than the image's")
        matrix[:2, 2] += 0.5 - np.array([roi.x_offset, roi.y_offset])
        matrix[:2] *= scale[:, None]
        matrix[:2, 2] -= 0.5
        matrix[1, 0], matrix[2] = 0, (0, 0, 1)  # Some drivers fill in only the four numbers that vary.
        return cls(matrix, distortion, fisheye, cropped=True)

    def rays(self, line: Points) -> Array:
        """A polyline as points at z = 1 in the optical frame, less any that the lens model cannot place."""
        if self.fisheye or self.distortion.any():
            line = densify(line, self.matrix[0, 0] / 30)  # Straight edges bend behind a lens.
        rays = self.directions(line)
        return np.asarray(rays[np.isfinite(rays[:, 0])])

    def directions(self, points: Points) -> Array:
        """Each pixel as a point at z = 1 in the optical frame; NaN where the lens model cannot place it."""
        if not len(points) or not (self.fisheye or self.distortion.any()):
            return np.asarray(np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(self.matrix).T)
        pixels = np.ascontiguousarray(points, np.float64)[:, None]
        lens, still = (self.matrix, self.distortion), np.zeros(3)
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(pixels, *lens)
        else:
            # OpenCV 5 merged the function that takes criteria into the plain one.
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            flat = undistort(pixels, *lens, R=None, P=None, criteria=CONVERGED)
        rays = np.dstack([flat, np.ones(flat.shape[:2])])
        back = (cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints)(rays, still, still, *lens)[0]
        return np.where(np.linalg.norm(back - pixels, axis=2) < MAX_REPROJECTION_PIXELS, rays[:, 0], np.nan)


def _coefficients(model: str, given: list[float]) -> Array:
    """Drivers pad the coefficients with zeros, or leave out the last ones."""
    used = len(np.trim_zeros(given, "b"))
    if used and model not in COEFFICIENTS:
        raise CalibrationError(f"unknown distortion model {model!r}")
    counts = COEFFICIENTS.get(model, PINHOLE_COUNTS)
    if used > counts[-1]:
        raise CalibrationError(f"the distortion model {model} has at most {counts[-1]} coefficients, not {used}")
    return np.pad(np.array(given[:used], np.float64), (0, min(count for count in counts if count >= used) - used))


@dataclass(frozen=True)
class Mounting(Checked):
    """Where the camera sits above flat ground, in REP 103 axes: x forward, y left, z up."""

    ground_frame: str = setting("base_footprint", "Frame on the ground in which metric outputs are given.")
    camera_height: float = setting(math.nan, "Metres above the ground.", (0.01, 100.0))
    camera_pitch: float = setting(math.nan, "Radians, positive looking down.", (-1.57, 1.571))
    camera_roll: float = setting(0.0, "Radians, positive with the right side down.", (-6.284, 6.284))
    camera_yaw: float = setting(0.0, "Radians, positive looking left.", (-3.142, 3.142))
    camera_x: float = setting(0.0, "Metres ahead of the ground frame's origin.", (-500.0, 500.0))
    camera_y: float = setting(0.0, "Metres left of the ground frame's origin.", (-500.0, 500.0))
    max_range: float = setting(
        math.nan,
        f"Metres at which metric outputs end; unless set, {ROAD_RANGE_METRES:g}, for rail {RAIL_RANGE_METRES:g}.",
        (1.0, 1000.0),
    )
    max_pitch_change: float = setting(
        0.06, "Radians by which the lines' vanishing point may correct the pitch; 0 turns that off.", (0.0, 0.5)
    )

    def check(self) -> None:
        if math.isnan(self.camera_height + self.camera_pitch):
            raise PerceptionError("camera_height and camera_pitch are not both set")

    def level(self, rays: Array) -> Array:
        """Optical rays as a level camera would see them: ahead, left and up."""
        body = rays[:, [2, 0, 1]] * (1, -1, -1)
        return np.asarray(body @ (_rotation(1, self.camera_pitch) @ _rotation(0, self.camera_roll)).T)

    def on_ground(self, rays: Array) -> Points:
        """Where a polyline of optical rays meets the ground, cut off at `max_range`."""
        level = self.level(rays)
        # Positive within range. Cutting rays, not ground points, also copes with those above the horizon.
        reach = ROAD_RANGE_METRES if math.isnan(self.max_range) else self.max_range
        room = -level[:, 2] * reach - np.abs(level[:, 0]) * self.camera_height
        inside = room > 0
        crossed = np.flatnonzero(inside[:-1] != inside[1:])
        share = (room[crossed] / (room[crossed] - room[crossed + 1]))[:, None]
        cuts = level[crossed] + share * (level[crossed + 1] - level[crossed])
        kept = np.insert(level, crossed + 1, cuts, axis=0)[np.insert(inside, crossed + 1, True)]
        return self.from_camera(kept[:, :2] * self.camera_height / -kept[:, 2:])

    def from_camera(self, points: Points) -> Points:
        """Ground points ahead and left of the camera, in the ground frame."""
        return np.asarray(points @ _rotation(2, self.camera_yaw)[:2, :2].T + (self.camera_x, self.camera_y))


def _rotation(axis: int, angle: float) -> Array:
    return np.asarray(cv2.Rodrigues(np.eye(3)[axis] * angle)[0])
