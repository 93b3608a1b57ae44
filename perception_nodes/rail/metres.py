"""The ego track in metres."""

import math
from dataclasses import dataclass, replace

import numpy as np

from perception_nodes.core.arrays import Array, Points
from perception_nodes.core.camera import RAIL_RANGE_METRES, Lens, Mounting
from perception_nodes.core.parallels import midway, nearest_place
from perception_nodes.core.plausibility import MountingCheck
from perception_nodes.core.polylines import between, no_points
from perception_nodes.core.settings import Checked, setting
from perception_nodes.rail.result import RailResult, Switch

RAIL_HEAD_METRES = 0.07  # The gauge lies between the heads, and a result's rails run along their middles.
CHORDS = 16
MAX_RESCALE_SHARE = 0.15  # Within this, `gauge` refines `camera_height`. Beyond it, one of the two is wrong.
MAX_SCALE_RATIO = 2.5  # A 600 mm line that is taken for standard gauge stays within this, and feet for metres do not.
FEET_PER_METRE = 3.281


@dataclass(frozen=True)
class TrackSettings(Checked):
    gauge: float = setting(1.435, "Metres between the rail heads. It refines the scale of metric outputs.", (0.1, 5.0))
    clearance: float = setting(0.0, "Metres beyond each rail that the train sweeps; 0 for no envelope.", (0.0, 10.0))


@dataclass(frozen=True)
class TrackMetres:
    """Points are [x, y] in the ground frame, from near to far. Distances run along the track from its origin."""

    left_rail: Points
    right_rail: Points
    safe_area: Points
    envelope: Points  # This is the track widened by `clearance`. Nothing has checked it for obstacles.
    visible_distance: float
    safe_distance: float  # 0 without a safe area
    switch_distances: list[float]  # Each leads to a switch's toe, and is inf beyond `max_range`.
    mounting: Mounting  # It has the pitch and the height that the rails show.


def measure(
    result: RailResult,
    lens: Lens,
    mounting: Mounting,
    settings: TrackSettings = TrackSettings(),
    check: MountingCheck | None = None,
) -> TrackMetres | None:
    """None where no track lies within range, or it contradicts the mounting. A `check` then says how."""
    mounting.check()
    lens.check(result.size)
    rays = lens.rays(result.left_rail), lens.rays(result.right_rail)
    fitted = _fitted(mounting, rays, settings.gauge, check or MountingCheck())
    if fitted is None:
        return None
    mounting = replace(fitted, max_range=RAIL_RANGE_METRES) if math.isnan(fitted.max_range) else fitted
    left, right = (mounting.on_ground(rail) for rail in rays)
    centre = _chords(midway(left, right))
    if len(centre) < 2:
        return None
    safe_area = mounting.on_ground(lens.rays(result.safe_area))
    safe_area = safe_area if len(safe_area) >= 3 else no_points()
    half_width = (settings.gauge + RAIL_HEAD_METRES) / 2 + settings.clearance
    # The area's far edge lies aslant in a bend, and its nearer corner counts.
    reach, aside = _along(centre, safe_area)
    return TrackMetres(
        left,
        right,
        safe_area,
        _envelope(centre, half_width) if settings.clearance else no_points(),
        visible_distance=float(_along(centre, centre[-1:])[0][0]),
        safe_distance=float(min(reach[side].max(initial=0) for side in (aside > 0, aside <= 0))),
        switch_distances=[_switch_distance(switch, centre, lens, mounting) for switch in result.switches],
        mounting=mounting,
    )


def _fitted(given: Mounting, rays: tuple[Array, Array], gauge: float, check: MountingCheck) -> Mounting | None:
    """The mounting with the pitch and the height that the rails show."""
    mounting, spacing = check.corrected(given, rays)
    if mounting is None:
        return None
    exact = not math.isnan(spacing)
    scale = (gauge + RAIL_HEAD_METRES) / (spacing if exact else _near_spacing(mounting, rays))
    height = mounting.camera_height
    if abs(scale - 1) > MAX_RESCALE_SHARE:
        in_feet = abs(scale * FEET_PER_METRE - 1) < MAX_RESCALE_SHARE
        finding = f"camera_height is {height:.2f} m, but rails of gauge {gauge} m show {height * scale:.2f} m"
        if not 1 / MAX_SCALE_RATIO < scale < MAX_SCALE_RATIO:
            check.fault = f"{finding}; {'is the height in feet?' if in_feet else 'one of the two is wrong'}"
            return None
        check.doubt, scale = f"{finding}; the lower one is used, which gives the shorter distances", min(scale, 1)
    elif not exact:
        return mounting
    return replace(mounting, camera_height=float(np.clip(height * scale, 0.01, 100)))


def _near_spacing(mounting: Mounting, rays: tuple[Array, Array]) -> float:
    """The metres between the rails at their near end, where the pitch matters least. NaN if that is out of range."""
    left, right = (replace(mounting, max_range=1000.0).on_ground(rail) for rail in rays)
    centre = midway(left, right)
    if not len(centre):
        return math.nan
    (segment,), (share,) = nearest_place(left, centre[:1])
    beside = left[segment] + share * (left[segment + 1] - left[segment])
    return max(2 * float(np.linalg.norm(beside - centre[0])), 1e-6)


def _switch_distance(switch: Switch, centre: Points, lens: Lens, mounting: Mounting) -> float:
    if not len(toe := mounting.on_ground(lens.rays(np.array([switch.toe], float)))):
        return math.inf
    camera = np.array([mounting.camera_x, mounting.camera_y])
    return float(_along(centre, camera + switch.remaining_share * (toe - camera))[0][0])


def _chords(line: Points) -> Points:
    """A few points of a line, so that its zigzag does not count towards its length or direction."""
    if len(line) < 2:
        return line
    lengths = np.maximum.accumulate(np.linalg.norm(line - line[0], axis=1))
    return np.asarray(line[np.unique(lengths.searchsorted(np.linspace(0, lengths[-1], CHORDS + 1)))])


def _along(centre: Points, points: Points) -> tuple[Array, Array]:
    """How far along the track each point lies from the origin, and how far to its left."""
    steps = np.diff(centre, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    starts = centre[0] @ steps[0] / lengths[0] + np.cumsum(lengths) - lengths
    chord, share = nearest_place(centre, points)
    apart = points - centre[chord]
    aside = (steps[chord, 0] * apart[:, 1] - steps[chord, 1] * apart[:, 0]) / lengths[chord]
    return starts[chord] + share * lengths[chord], aside


def _envelope(centre: Points, half_width: float) -> Points:
    ahead = np.gradient(centre, axis=0)
    aside = half_width * ahead[:, ::-1] * (-1, 1) / np.linalg.norm(ahead, axis=1, keepdims=True)
    return between(centre + aside, centre - aside)
