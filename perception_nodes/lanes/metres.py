"""The ego lane in metres."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from perception_nodes.core.arrays import Array, Points
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.parallels import midway
from perception_nodes.core.plausibility import MountingCheck
from perception_nodes.lanes.geometry import arc_lengths
from perception_nodes.lanes.result import LaneResult

# One arc is fitted to the longest of these stretches that it describes. They are in camera heights, beyond the
# nearest point that is seen, so that they suit a toy as well as a lorry.
FIT_REACHES = (24.0, 10.0, 5.0, 2.5)
MAX_MISFIT = 0.004  # Radians. This is the root mean square of the angles by which the arc may miss the points.
USUAL_BEND = 0.03  # In camera heights. It holds the curvature near 0 where too little is seen to tell it.
MAX_TURN_FOR_PITCH = 0.35  # Radians. Lines that turn further do not tell the pitch.
MAX_WIDTH_CHANGE = 0.25
LEARNED_FRAMES = 45  # Width and pitch are learned as the median over this many frames with both lines.


@dataclass(frozen=True)
class LaneMetres:
    """At the ground frame's origin. Metres and radians, positive to the left (REP 103)."""

    lateral_offset: float  # The vehicle is this far from the lane's centre.
    heading: float  # The vehicle is turned this far from the lane's direction.
    curvature: float  # This is the lane's, in 1/m.
    lane_width: float
    centre_line: Points  # It runs from near to far, as far as the lines are seen. Obstacles do not end it.
    mounting: Mounting  # It has the corrected pitch.


class LaneMeter:
    """Measures the frames of one camera. It learns the lane's width and the pitch, for frames that do not tell them."""

    def __init__(self, check: MountingCheck | None = None) -> None:
        self.check = check or MountingCheck()
        self._learned: deque[tuple[float, float]] = deque(maxlen=LEARNED_FRAMES)

    def __call__(self, result: LaneResult, lens: Lens, mounting: Mounting) -> LaneMetres | None:
        width, pitch_change = (
            (median(each) for each in zip(*self._learned, strict=True)) if self._learned else (None, 0.0)
        )
        lane = measure(result, lens, mounting, width, pitch_change, self.check)
        if lane and len(result.ego_lines) == 2:
            self._learned.append((lane.lane_width, lane.mounting.camera_pitch - mounting.camera_pitch))
        # A lane does not change its width at once, so one of the lines is wrong. If the width lasts, it is learned.
        return None if lane and width and abs(lane.lane_width / width - 1) > MAX_WIDTH_CHANGE else lane


def measure(
    result: LaneResult,
    lens: Lens,
    mounting: Mounting,
    lane_width: float | None = None,
    pitch_change: float = 0.0,
    check: MountingCheck | None = None,
) -> LaneMetres | None:
    """None unless this frame shows the ego lane. With only one of its lines, that takes the `lane_width`.

    `pitch_change` corrects the pitch where the lines cannot. Where they contradict the mounting, `check` says how.
    """
    mounting.check()
    lens.check(result.size)
    rays = {lane.position: lens.rays(lane.points) for lane in result.ego_lines}
    tell = len(rays) == 2 and all(_turn(mounting.on_ground(line)) < MAX_TURN_FOR_PITCH for line in rays.values())
    estimated, apart = (check or MountingCheck()).corrected(mounting, (rays[-1], rays[1]) if tell else None)
    if estimated is None:
        return None
    usual_pitch = min(1.57, max(-1.57, mounting.camera_pitch + pitch_change))
    mounting = estimated if np.isfinite(apart) else replace(mounting, camera_pitch=usual_pitch)
    sides = {side: line for side, each in rays.items() if len(line := mounting.on_ground(each)) >= 2}
    centre = midway(sides[-1], sides[1]) if len(sides) == 2 else np.zeros((0, 2))
    if lane_width and sides:
        # In a bend the outer line is seen much nearer, and much longer, than the inner one.
        side = min(sides, key=lambda side: np.hypot(*(sides[side][0] - (mounting.camera_x, mounting.camera_y))))
        if len(centre) < 2 or arc_lengths(centre)[-1] < 0.5 * arc_lengths(sides[side])[-1]:
            centre = _beside(sides[side], side * lane_width / 2)
    if len(centre) < 2 or not np.ptp(centre, axis=0).any():
        return None
    lefts, heading, curvatures = _fit_arcs(list(sides.values()), mounting)
    width = abs(lefts[0] - lefts[1]) if len(lefts) == 2 else lane_width or 0.0
    # The fit runs along +x, so for a camera that looks backwards the picture's left is the vehicle's right.
    forward = 1 if np.cos(mounting.camera_yaw) >= 0 else -1
    middle = lefts.mean() if len(lefts) == 2 else lefts[0] + forward * next(iter(sides)) * width / 2
    curvature = curvatures[0] / max(0.1, 1 - curvatures[0] * (middle - lefts[0]))
    return LaneMetres(float(-middle), heading, float(curvature), float(width), centre, mounting)


def _turn(line: Points) -> float:
    """The angle between the directions of a line's first and last quarter."""
    if len(line) < 4:
        return 0.0
    points, quarter = line @ (1, 1j), len(line) // 4
    return abs(float(np.angle((points[-1] - points[-1 - quarter]) * (points[quarter] - points[0]).conjugate())))


def _beside(line: Points, left: float) -> Points:
    """The line that runs `left` metres to the left of another, less any loop on the inside of a corner."""
    points = line @ (1, 1j)
    steps = np.gradient(points)
    moved = points + 1j * left * steps / (np.abs(steps) + 1e-12)
    moved = moved[np.abs(moved[:, None] - points).min(axis=1) > 0.9 * abs(left)]
    return np.column_stack([moved.real, moved.imag])


def _fit_arcs(lines: list[Points], mounting: Mounting) -> tuple[Array, float, Array]:
    """Concentric arcs through lines on the ground: how far left of the origin each passes, the heading, and curvatures.

    Each is a (x² + y²) + b x + c = y, with a c of its own. Unlike a parabola this holds around a hairpin, and unlike a
    centre and a radius it holds for a straight line.
    """
    points = np.concatenate(lines) @ (1, 1j)
    owner = np.repeat(np.eye(len(lines)), [len(line) for line in lines], axis=0)
    distance = np.hypot(np.abs(points - complex(mounting.camera_x, mounting.camera_y)), mounting.camera_height)
    # It is fitted in the lane's own direction, since the camera may be turned any way on the vehicle.
    nearest = lines[int(owner[distance.argmin()].argmax())] @ (1, 1j)
    direction = nearest[max(1, len(nearest) // 3)] - nearest[0]
    angle = np.angle(direction) if np.cos(mounting.camera_yaw) >= 0 else np.angle(-direction)
    turned = points * np.exp(-1j * angle)
    terms = np.column_stack([np.abs(turned) ** 2, turned.real, owner])
    prior = np.eye(1, terms.shape[1]) * 2 * USUAL_BEND * mounting.camera_height
    for reach in FIT_REACHES:
        used = distance < distance.min() + reach * mounting.camera_height
        # A line that begins beyond the reach still tells the width, and hardly moves the rest.
        weights = np.where(used, 1, 0.02) / distance
        fit = np.linalg.lstsq(np.vstack([terms * weights[:, None], prior]), [*(turned.imag * weights), 0], rcond=None)[
            0
        ]
        if np.sqrt(np.mean(((terms @ fit - turned.imag) / distance)[used] ** 2)) < MAX_MISFIT:
            break
    a, b, c = fit[0], fit[1], fit[2:]
    scale = np.sqrt(np.maximum(1 + b**2 - 4 * a * c, 1e-6))
    heading = float(np.angle(np.exp(-1j * (angle + np.arctan(b)))))
    return 2 * c / (np.hypot(1, b) + scale), heading, 2 * a / scale
