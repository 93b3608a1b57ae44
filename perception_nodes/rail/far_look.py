"""A second look at the far part of the track, at the frame's full resolution, so that a better camera sees farther."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from perception_nodes.core.arrays import Image, Size
from perception_nodes.core.backends import Backend
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.detector import Frame
from perception_nodes.core.images import resize
from perception_nodes.core.limit import Cause
from perception_nodes.core.polylines import x_at
from perception_nodes.core.quality import lacks_colour
from perception_nodes.core.sequence import continues
from perception_nodes.core.stopwatch import Stopwatch
from perception_nodes.rail.bed_check import BedCheck
from perception_nodes.rail.far_window import Window, far_window
from perception_nodes.rail.look import Caution, Look, Lookout, RailMaps
from perception_nodes.rail.routing import Sighting
from perception_nodes.rail.settings import Settings

MAX_MISMATCH_GAUGES = 0.2
# Far switches and people are faint, and a speck may be all that shows of a person's body.
DOUBT_SHARE, OBSTACLE_SHARE = 0.25, 0.6  # These are shares of the settings' thresholds.
MARGIN_GAUGES = 0.8
GREY_MARGIN_GAUGES = 1.05  # Without colour, a head may be all that shows. The chin is this far above the feet.


class FarLook:
    """It serves one sequence. `read` gives the direction of a switch that was sighted on a grid over a picture."""

    def __init__(
        self, settings: Settings, backend: Backend, check_bed: BedCheck, read: Callable[[Image, Size, Sighting], str]
    ) -> None:
        self._settings, self._backend, self._read = settings, backend, read
        thresholds = DOUBT_SHARE * settings.switch_doubt, OBSTACLE_SHARE * settings.obstacle_threshold
        self._new_lookout = partial(Lookout, settings, check_bed, Caution(*thresholds))
        self._lookout, self._stamp = self._new_lookout(), -math.inf

    def __call__(self, near: Look, frame: Frame, stopwatch: Stopwatch) -> Look:
        """The first look, carried on by a second one. That sees more, so what ends it counts in the first too."""
        settings, inputs = self._settings, self._backend.card.preprocessing
        far_input = inputs.part_size or inputs.size
        if not (window := far_window(near.safe, frame.size, inputs.size, far_input)):
            return near
        stopwatch.lap("geometry")
        maps = RailMaps.of(self._backend(resize(window.cut(frame.image), far_input)))
        stopwatch.lap("network")
        margin = GREY_MARGIN_GAUGES if lacks_colour(frame.small) else MARGIN_GAUGES
        far, seam = self._look(frame, window, maps, margin), near.safe.rows[-1]
        is_same = far is not None and same_track(near.safe, far.track)
        if far and is_same and (beyond := far.safe[far.safe.rows < seam]):
            fading = window.fading_row(frame.image, beyond)
            safe = joined(near.safe, far.safe.until(far.safe.rows <= fading), seam)
            return Look(joined(near.track, far.track, seam), safe, "range" if np.isfinite(fading) else far.cause)
        stops: list[tuple[float, Cause]] = []
        # Where the looks disagree on the rails, it may be the first that is wrong.
        if far and far.track and far.cause in ("obstacle", "switch"):
            stops.append(((far.safe or far.track[:1]).rows[-1], far.cause))
        # A second look that followed the same rails up to its stop has judged these maps already, and better.
        if not (is_same and stops):
            blocked, forked = maps.blocked >= settings.obstacle_threshold, maps.forked >= settings.switch_doubt
            stops.append((window.stopping_row(near.track, blocked, margin), "obstacle"))
            stops.append((window.stopping_row(near.track, forked, MARGIN_GAUGES), "switch"))
        row, cause = max(stops, key=lambda stop: stop[0])
        return Look(near.track, near.safe.until(near.safe.rows < row), cause) if row >= seam else near

    def _look(self, frame: Frame, window: Window, maps: RailMaps, margin_gauges: float) -> Look | None:
        """What the window shows, in the frame's pixels. Its safe part ends where a person would be missed."""
        image = window.cut(frame.image)
        unseen = window.cut_mask(frame.unseen.in_the_way(RailMaps.of(frame.outputs).grid), frame.size, maps.grid)

        def read(sighting: Sighting) -> str:
            too_far = sighting.gauge * window.size[0] / maps.grid[0] < window.least_gauge
            return "unknown" if sighting.passed or too_far else self._read(image, maps.grid, sighting)

        elapsed = self._advance(frame.stamp or 0.0)
        if not (look := self._lookout.look(image, maps, unseen, elapsed, read, margin_gauges)):
            return None
        safe = look.safe.until(look.safe.widths < window.least_gauge)
        cause = look.cause if look.cause == "obstacle" or len(safe) == len(look.safe) else "range"
        return Look(window.into_frame(look.track), window.into_frame(safe), cause)

    def _advance(self, stamp: float) -> float:
        """The seconds since the last second look. Not every frame gets one, and what an old one saw is gone."""
        elapsed, self._stamp = stamp - self._stamp, stamp
        if continues(elapsed):
            return elapsed
        self._lookout = self._new_lookout()
        return 0.0


def same_track(near: Corridor, far: Corridor) -> bool:
    """Whether both looks follow the same rails where they overlap. The second may have taken a neighbouring track."""
    apart = np.abs([x_at(side, far.rows) - own for side, own in zip(near.sides, (far.left, far.right), strict=True)])
    gauges = (apart.max(axis=0) / far.widths)[np.isfinite(apart[0])]
    return bool(len(gauges) and np.percentile(gauges, 90) <= MAX_MISMATCH_GAUGES)


def joined(near: Corridor, far: Corridor, row: float) -> Corridor:
    """The first look's track up to a row, and the second's from there on."""
    return near[near.rows >= row] + far[far.rows < row - 0.5]
