"""Made-up track plans: parallel tracks, turnouts and crossings, in metres along and right of the route."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array

GAUGE = 1.5  # These are the metres between the middles of the rail heads.
HEEL = 0.3  # The routes are this many metres apart where a blade stops moving.


@dataclass
class Way:
    """One track's centre at each place, and where it exists."""

    centre: Array
    present: Array
    # By rail, -1 left and +1 right: how far an open blade is off its line, and the share of its head that is left.
    blades: dict[int, tuple[Array, Array]] = field(default_factory=dict)


@dataclass(frozen=True)
class Turnout:
    """A branch that leaves its stem at `toe` and runs parallel again, `reach` metres aside."""

    toe: float
    reach: float
    length: float
    throw: float  # The middle of the open blade's tip lies this far from that of its stock rail.
    facing: bool
    diverts: bool  # It is set for the branch.

    @classmethod
    def random(cls, rng: Generator, toe: float, reach: float, facing: bool) -> Turnout:
        return cls(toe, reach, rng.uniform(40, 105), rng.uniform(0.13, 0.22), facing, rng.random() < 0.45)

    @property
    def side(self) -> int:
        return 1 if self.reach > 0 else -1

    def past(self, along: Array) -> Array:
        """Metres from the toe towards the frog."""
        return (along - self.toe) * (1 if self.facing else -1)

    def spread(self, along: Array) -> Array:
        """How far the routes are apart. A blade leaves at a small angle, then the curve takes over."""
        progress = np.clip(self.past(along) / self.length, 0, 1)
        return np.asarray(abs(self.reach) * (0.85 * (1 - np.cos(np.pi * progress)) / 2 + 0.15 * progress))

    def open_blade(self, along: Array) -> tuple[int, Array, Array]:
        """Which rail of the unused route it is, its shift, and the share of its head that is not planed away."""
        rail, spread = self.side if self.diverts else -self.side, self.spread(along)
        on_blade = (self.past(along) > 0) & (spread < HEEL)
        shift = -rail * self.throw * np.maximum(0, 1 - spread / HEEL) ** 2 * on_blade
        return rail, shift, np.where(on_blade, np.minimum(1, 0.3 + spread / 0.1), 1)


@dataclass
class Plan:
    ways: list[Way]  # The first is the one that the train takes.
    turnouts: list[tuple[Turnout, Way]] = field(default_factory=list)  # Each comes with its stem.

    def branch(self, stem: Way, turnout: Turnout, along: Array, goes_on: bool = True) -> Way:
        """Add a turnout, and return its unused route. `stem` becomes the route that is set."""
        past = turnout.past(along)
        present = stem.present & (past > 0) & ((past < turnout.length) | goes_on | turnout.diverts)
        unused = Way(stem.centre + turnout.side * turnout.spread(along), present)
        if turnout.diverts:
            stem.centre, unused.centre = unused.centre, stem.centre
        rail, shift, head = turnout.open_blade(along)
        unused.blades[rail] = shift, head
        self.ways.append(unused)
        self.turnouts.append((turnout, stem))
        return unused

    def keep_route(self) -> None:
        """Drop the tracks that merely run alongside or across."""
        self.turnouts = [(turnout, stem) for turnout, stem in self.turnouts if stem is self.ways[0]]
        # The branches of the route's turnouts were added first.
        self.ways = self.ways[: 1 + len(self.turnouts)]

    def ride(self, camera: float, heading: float, along: Array, travelled: float) -> None:
        for way in self.ways:
            way.centre = way.centre - camera - heading * (along - travelled)


def plan(rng: Generator, along: Array, travelled: float, start: float | None = None, facing: bool = True) -> Plan:
    """The tracks at the places `along` the line, as seen from the train.

    `start` asks for a switch that begins there: with its toe if it is `facing`, and otherwise with its frog.
    """
    everywhere, spacing = np.ones(len(along), bool), rng.uniform(3.7, 5.2)
    tracks = Plan([ego := Way(np.zeros(len(along)), everywhere)])
    turnouts = _on_route(rng, spacing, start, facing)
    for turnout in turnouts:
        unused = tracks.branch(ego, turnout, along, rng.random() < 0.7)
    if turnouts and turnouts[-1].facing and rng.random() < 0.2:  # A ladder has a second turnout on the branch.
        last = turnouts[-1]
        outward = -last.reach if last.diverts else last.reach
        tracks.branch(unused, Turnout.random(rng, last.toe + 0.6 * last.length, outward, True), along)
    for side in (-1, 1):
        # A track beside a diversion would run into the route that is set.
        taken = sum(turnout.diverts and turnout.side == side for turnout in turnouts)
        count = rng.choice(4, p=[0.5, 0.3, 0.12, 0.08])
        tracks.ways += [Way(np.full(len(along), side * spacing * (taken + n + 1)), everywhere) for n in range(count)]
        if count and rng.random() < 0.35:  # This turnout lies off the route.
            turnout = Turnout.random(rng, rng.uniform(0, 60), side * spacing, rng.random() < 0.5)
            tracks.branch(tracks.ways[-1], turnout, along)
    if not turnouts and rng.random() < 0.15:  # Another track crosses ours.
        across = (along - rng.uniform(12, 60)) * rng.choice([-1, 1]) * rng.uniform(0.11, 0.25)
        tracks.ways.append(Way(across, np.abs(across) < 2 * spacing))

    here = travelled + np.array([-4.0, 0.0])  # The car points from its rear wheels to the camera.
    behind, camera = sum((t.side * t.spread(here) for t in turnouts if t.diverts), np.zeros(2))
    tracks.ride(camera, (camera - behind) / 4, along, travelled)
    return tracks


def _on_route(rng: Generator, spacing: float, start: float | None, first_faces: bool) -> list[Turnout]:
    """The turnouts that the train runs over, the nearest first. Each begins beyond the last one's frog."""
    place = rng.uniform(0, 1) ** 1.5 * 65 - 12 if start is None else start
    turnouts: list[Turnout] = []
    for chance in (0.65 if start is None else 1, 0.35, 0.3):
        if rng.random() >= chance:
            break
        facing = rng.random() < 0.7
        if start is not None and not turnouts:
            facing = first_faces
        turnout = Turnout.random(rng, place, rng.choice([-1, 1]) * spacing, facing)
        extent = 0.42 * turnout.length
        turnouts.append(turnout if facing else replace(turnout, toe=place + extent))
        place += extent + rng.uniform(3, 25)
    return turnouts
