"""Which lines bound the vehicle's own lane. Their geometry proposes, and the network's ego map decides."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from perception_nodes.core.arrays import Array, Mask, Points, size_of
from perception_nodes.lanes.geometry import arc_lengths, positions
from perception_nodes.lanes.result import Lane
from perception_nodes.lanes.tracing import values_at

BESIDE_CELLS = (1.5, 4.0, 9.0)  # The ego map is read this far from a line's near end. Broad tape needs the last.
MIN_EGO_BESIDE = 0.5  # The ego map must reach this along a quarter of a line for the line to bound the lane.
GEOMETRY_WEIGHT = 0.3  # The ego map must favour other lines by this much to overrule the geometry.
MIN_LONG_HEIGHTS = 0.35  # A line of this share of the picture's height is no symbol, and cannot leave it at once.
MIN_STRAY_CONFIDENCE = 0.7
MIN_EGO_AROUND_SYMBOL = 0.8
MAX_LEVEL_SLOPE = 0.2  # A line that rises by fewer rows than this for each column runs across the way.
DOUBT_SECONDS = 5.0  # After this long, two lanes are taken to have merged.


@dataclass(frozen=True)
class Sides:
    """The lines that this frame shows on each side of the ego lane."""

    left: Lane | None
    right: Lane | None

    @property
    def lines(self) -> list[Lane]:
        return [line for line in (self.left, self.right) if line]

    @property
    def points(self) -> tuple[Points | None, Points | None]:
        return (self.left.points if self.left else None), (self.right.points if self.right else None)


class LaneMemory:
    """A lane does not grow just because one of its lines is lost, even where the ego map says that it does."""

    def __init__(self) -> None:
        self._before = Sides(None, None)
        self._seconds = 0.0

    def knows(self, sides: Sides) -> bool:
        """Whether these same two lines bounded the lane when it was last accepted."""
        pairs = (sides.left, self._before.left), (sides.right, self._before.right)
        return all(now and before and now.id == before.id for now, before in pairs)

    def accept(self, sides: Sides, is_ego_lane: bool) -> None:
        if is_ego_lane or self.knows(sides):
            self._before, self._seconds = sides, 0.0

    def doubts(self, sides: Sides, lines: list[Lane], ego: Mask, elapsed: float) -> bool:
        """Whether one side has stayed, and the other has vanished from the middle of the picture.

        That lasts while the line is remembered, and then for as long as the ego map reaches across its last place.
        """
        self._seconds += elapsed
        confidences = {line.id: line.confidence for line in lines}
        before, now = (self._before.left, self._before.right), (sides.left, sides.right)
        for side in (0, 1) if self._seconds < DOUBT_SECONDS else ():
            lost, other, stayed = before[side], before[1 - side], now[1 - side]
            if not (lost and other and stayed) or stayed.id != other.id or confidences.get(lost.id):
                continue
            # A line that leaves the picture, as in a bend, has dwindled before it is lost.
            if not _is_long(lost, ego):
                continue
            if (lost.id in confidences and not now[side]) or _ego_beside([lost], ego)[side, 0] >= MIN_EGO_BESIDE:
                return True
        return False


def number_lines(lines: list[Lane], ego: Mask, confirmed: Callable[[Lane], bool]) -> Sides:
    """Sort lines from left to right, in place, and give each its position. They have equal numbers of points.

    A line that is stray or not `confirmed` yet is dropped, unless the ego map ends there. So is a short one with the
    ego lane all around it, which is part of a symbol, or one that is a bonnet's rim. A line that the ego lane does not
    reach is beyond one that is missing, so it is numbered from 2.
    """
    if not lines:
        return Sides(None, None)
    on_left, on_right = _ego_beside(lines, ego)
    kept = []
    for index, (line, left, right) in enumerate(zip(lines, on_left.tolist(), on_right.tolist(), strict=True)):
        if (min(left, right) >= MIN_EGO_AROUND_SYMBOL or _may_be_rim(line)) and not _is_long(line, ego):
            continue
        if abs(left - right) > MIN_EGO_BESIDE or (confirmed(line) and not _is_stray(line, ego)):
            kept.append(index)
    places = dict(zip(kept, positions([lines[index].points for index in kept], size_of(ego)), strict=True))
    kept.sort(key=lambda index: places[index])
    lines[:], on_left, on_right = [lines[index] for index in kept], on_left[kept], on_right[kept]
    # In a tight bend, or seen from above, a line's direction does not tell on which side it passes the vehicle.
    as_left_side = np.concatenate([[0], on_right - on_left, [0]])
    fits = as_left_side[:-1] - as_left_side[1:]
    fits[sum(place < 0 for place in places.values())] += GEOMETRY_WEIGHT
    split = int(fits.argmax())
    left_bounds = split > 0 and on_right[split - 1] >= MIN_EGO_BESIDE
    right_bounds = split < len(lines) and on_left[split] >= MIN_EGO_BESIDE
    for index, line in enumerate(lines):
        missing = int(left_bounds != right_bounds and (right_bounds if index < split else left_bounds))
        line.position = index - split - missing if index < split else index - split + 1 + missing
    # A line that is only remembered must not bound a safe area.
    sides = Sides(
        lines[split - 1] if left_bounds and lines[split - 1].confidence else None,
        lines[split] if right_bounds and lines[split].confidence else None,
    )
    # One short line is too little to show that there is a lane at all.
    return Sides(None, None) if len(sides.lines) == 1 and not _is_long(sides.lines[0], ego) else sides


def _is_stray(line: Lane, ego: Mask) -> bool:
    """A faint line that begins in mid-picture belongs to another part of the track, or to nothing."""
    (x, y), (width, height) = line.points[0].tolist(), size_of(ego)
    return bool(0 < line.confidence < MIN_STRAY_CONFIDENCE and 1.5 < x < width - 2.5 and y < height - 2.5)


def _may_be_rim(line: Lane) -> bool:
    """The road ends at a bonnet as it does at a verge. Taken for a side, that level edge would move the lane aside."""
    columns, rows = np.ptp(line.points, axis=0).tolist()
    return bool(line.kind == "edge" and rows < MAX_LEVEL_SLOPE * columns)


def _is_long(line: Lane, ego: Mask) -> bool:
    return bool(arc_lengths(line.points)[-1] >= MIN_LONG_HEIGHTS * len(ego))


def _ego_beside(lines: list[Lane], ego: Mask) -> Array:
    """How much ego lane there is to the left of each line, and to its right. Traffic may hide most of it."""
    points = np.array([line.points for line in lines]) @ (1, 1j)
    steps = points[:, 1:] - points[:, :-1]
    right = 1j * steps / (np.abs(steps) + 1e-9)
    # Towards its far end a lane is so narrow that the look would reach the next one.
    reaches = np.linspace(BESIDE_CELLS, BESIDE_CELLS[0], steps.shape[1]).T
    places = points[:, 1:] + np.array([-reaches, reaches])[:, :, None] * right
    values = np.sort(values_at(ego, np.stack([places.real, places.imag], -1)).max(axis=1), axis=-1)
    return np.asarray(values[..., 3 * values.shape[-1] // 4])
