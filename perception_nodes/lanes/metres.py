"""The ego lane in metres."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from perception_nodes.core.arrays import Points
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.parallels import estimate_pitch, midway
from perception_nodes.lanes.result import LaneResult

FIT_REACH_WIDTHS = 12.0  # Beyond this many lane widths, a parabola no longer describes the road.
USUAL_BEND = 0.1  # This holds the curvature near 0 where too little of the lines is seen to tell it.


@dataclass(frozen=True)
class LaneMetres:
    """At the ground frame's origin. Metres and radians, positive to the left (REP 103)."""

    lateral_offset: float  # The vehicle is this far from the lane's centre.
    heading: float  # The vehicle is turned this far from the lane's direction.
    curvature: float  # This is the lane's, in 1/m.
    lane_width: float
    centre_line: Points  # [x, y] from near to far, where both lines are seen; obstacles do not end it
    mounting: Mounting  # It has the corrected pitch.


def measure(result: LaneResult, lens: Lens, mounting: Mounting) -> LaneMetres | None:
    """None unless this frame shows the ego lane."""
    mounting.check()
    if not result.has_ego_lane:
        return None
    rays = [lens.rays(lane.points) for lane in result.lanes if abs(lane.position) == 1]
    mounting, _ = estimate_pitch(mounting, *rays)
    left, right = (mounting.on_ground(line) for line in rays)
    centre = midway(left, right)
    if len(centre) < 2:
        return None
    # Fitted in the lane's own direction, since the camera may be turned any way on the vehicle.
    x, y = centre[len(centre) // 2] - centre[0]
    angle = np.arctan(y / x) if x else np.pi / 2
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    points, side = np.vstack([left, right]), np.repeat([0.5, -0.5], [len(left), len(right)])
    x, y = (points @ turn).T
    distance = np.linalg.norm(points - (mounting.camera_x, mounting.camera_y), axis=1)
    width = 2 * np.linalg.norm(left - centre[0], axis=1).min()
    weights = (distance < max(FIT_REACH_WIDTHS * width, 2 * distance.min())) / distance
    terms = np.column_stack([np.ones_like(x), x, x**2 / 2, side]) * weights[:, None]
    prior = [[0, 0, USUAL_BEND * width, 0]]
    start, slope, bend, width = np.linalg.lstsq(np.vstack([terms, prior]), [*(y * weights), 0], rcond=None)[0]
    slant = np.hypot(1, slope)
    return LaneMetres(
        lateral_offset=float(-start / slant),
        heading=float(-angle - np.arctan(slope)),
        curvature=float(bend / slant**3),
        lane_width=float(abs(width) / slant),
        centre_line=centre,
        mounting=mounting,
    )
