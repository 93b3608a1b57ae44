"""The facing switches that labelled tracks imply."""

from dataclasses import dataclass

import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import x_at
from perception_nodes.rail.labels import Label


@dataclass(frozen=True)
class Fork:
    """A track that leaves another, going away from the camera."""

    stem: Corridor
    branch: Corridor
    row: float  # This is the toe's row, or the nearest row where the toe lies below the picture.
    on_route: bool  # The stem is the ego track.

    @property
    def apart(self) -> Array:
        return _apart(self.stem, self.branch)

    @property
    def direction(self) -> str:
        """The way that the stem goes."""
        return "left" if np.nansum(self.apart[: self.frog + 1]) > 0 else "right"

    @property
    def frog(self) -> int:
        """The index on the branch where the two routes stop overlapping."""
        return len(self.branch.until(np.abs(self.apart) > 1)) - 1

    @property
    def blades_in_view(self) -> bool:
        return bool(self.row < self.stem.rows[0] - 1)


def _apart(stem: Corridor, way: Corridor) -> Array:
    """How far a track lies right of the stem on each of its rows, in gauges; NaN where unknown."""
    return np.asarray((way.left - x_at(stem.sides[0], way.rows)) / way.widths)


def _toe(stem: Corridor, way: Corridor) -> float | None:
    apart = _apart(stem, way)
    rows, apart = way.rows[np.isfinite(apart)], apart[np.isfinite(apart)]
    if len(apart) < 2 or abs(apart[0]) > 0.5:
        return None
    # One that first closes in is a trailing switch or a crossing.
    grown = np.abs(apart) - abs(apart[0])
    if grown.max() < 0.15 or np.abs(apart[: np.argmax(grown >= 0.15)]).min() < abs(apart[0]) - 0.05:
        return None
    # A branch may be drawn from its switch, or all the way from the bottom of the picture.
    drawn_early = rows[0] >= stem.rows[0] - 1 and abs(apart[0]) < 0.003
    return float(rows[np.argmax(np.abs(apart) > 0.015) if drawn_early else 0])


def forks(label: Label) -> list[Fork]:
    """Those that the train could run over, however the switches are set, the nearest first."""
    if label.ego is None:
        return []
    stems, found = [label.corridor(label.ego)], []
    others = [label.corridor(track) for track in label.tracks if not track.ego]
    for stem in stems:  # The list grows as branches are found.
        toes = [_toe(stem, way) if len(stem) and len(way) else None for way in others]
        for way, row in zip(others, toes, strict=True):
            if row is not None:
                found.append(Fork(stem, way, row, stem is stems[0]))
                stems.append(way)
        others = [way for way, row in zip(others, toes, strict=True) if row is None]
    return sorted(found, key=lambda fork: -fork.row)
