"""Made-up track plans: parallel tracks and turnouts, in metres along and right of the route."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array

GAUGE = 1.5  # between the middles of the rail heads
BLADE_GAP = 0.2  # from the middle of an open blade to the middle of its stock rail
BLADE_LENGTH = 9.0


@dataclass
class Way:
    """One track's centre at each place, and where it exists."""

    centre: Array
    present: Array
    blade_shift: dict[int, Array] = field(default_factory=dict)  # by rail: -1 left, +1 right


def plan(rng: Generator, along: Array, travelled: float) -> list[Way]:
    """The tracks at the places `along` the line. The first is the one that the train takes."""
    everywhere, spacing = np.ones(len(along), bool), rng.uniform(3.7, 5.2)
    ego = Way(np.zeros(len(along)), everywhere)
    ways = [ego]
    for side in (-1, 1):
        count = rng.choice(4, p=[0.5, 0.3, 0.12, 0.08])
        ways += [Way(np.full(len(along), side * spacing * (n + 1)), everywhere) for n in range(count)]
        if count > 1 and rng.random() < 0.5:  # a crossover that is none of our business
            ways.append(_turnout(rng, ways[-1], along, rng.uniform(0, 40), -side * spacing, True))
    if rng.random() < 0.3:  # trailing
        ways.append(_turnout(rng, ego, along, rng.uniform(15, 70), rng.choice([-1, 1]) * spacing, False))
    if rng.random() < 0.5:  # facing
        reach, toe = rng.choice([-1, 1]) * spacing, 2 + rng.uniform(0, 1) ** 1.8 * 45
        branch = _turnout(rng, ego, along, toe, reach, True)
        taken = rng.random() < 0.4
        # The unused route's inner rail is the open blade.
        unused, towards = (ego, np.sign(reach)) if taken else (branch, -np.sign(reach))
        gap = np.maximum(0, BLADE_GAP - np.abs(branch.centre)) * ((along >= toe) & (along < toe + BLADE_LENGTH))
        unused.blade_shift[int(towards)] = -towards * gap
        if taken:
            ego.present, branch.present = branch.present, everywhere
        ways.insert(0 if taken else len(ways), branch)
        # The camera rides on the route that is set.
        ride = np.interp(travelled, along[::-1], ways[0].centre[::-1]) if travelled > toe else 0.0
        for way in ways:
            way.centre = way.centre - ride
    return ways


def _turnout(rng: Generator, stem: Way, along: Array, toe: float, reach: float, facing: bool) -> Way:
    """A track that leaves `stem` at `toe` and runs parallel again, `reach` metres aside."""
    progress = np.clip((along - toe) * (1 if facing else -1) / rng.uniform(40, 75), 0, 1)
    # A blade leaves its stock rail at a small angle, then the curve takes over.
    shape = 0.85 * (1 - np.cos(np.pi * progress)) / 2 + 0.15 * progress
    return Way(stem.centre + reach * shape, (progress > 0) & ((progress < 1) | (rng.random() < 0.7)))
