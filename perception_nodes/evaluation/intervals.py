"""Confidence intervals by resampling. Neighbouring frames fail together, so they are drawn together."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtr, stdtrit

from perception_nodes.core.arrays import Array
from perception_nodes.data.tallies import Tallies

RESAMPLES = 1000
FEWEST_STRETCHES = 10
TAIL = 0.025  # A 95 % interval leaves this chance on either side.
Interval = tuple[float, float]


def stretches(sequences: Sequence[str]) -> list[int]:
    """A number for each frame: a sequence is one stretch, unless it holds over a tenth of all frames."""
    longest = math.ceil(len(sequences) / FEWEST_STRETCHES)
    numbers: dict[tuple[str, int], int] = {}
    seen, found = Counter[str](), []
    for sequence in sequences:
        found.append(numbers.setdefault((sequence, seen[sequence] // longest), len(numbers)))
        seen[sequence] += 1
    return found


def resample(totals: Tallies, count: int) -> Iterator[Tallies]:
    """`totals` has a row for each of `count` stretches."""
    rng = np.random.default_rng(0)
    rows = {name: values.reshape(count, -1) for name, values in totals.items()}
    for _ in range(RESAMPLES):
        draws = np.bincount(rng.integers(count, size=count), minlength=count).astype(np.float64)
        yield {name: draws.dot(rows[name]).reshape(values.shape[1:]) for name, values in totals.items()}


def interval(resampled: Array, count: int) -> Interval:
    """95 %. Plain percentiles are too narrow for few stretches, so they are moved out as far as Student's t asks."""
    tail = ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, TAIL)) if count > 1 else 0.0
    low, high = np.nanquantile(resampled, [tail, 1 - tail])
    return float(low), float(high)


def unanimous_interval(share: float, count: int) -> Interval:
    """Clopper and Pearson's exact interval for a share of 0 or 1, which resampling would take for certain."""
    bound = TAIL ** (1 / count)
    return (bound, 1.0) if share else (0.0, 1 - bound)


def eventless_interval(minutes: float) -> Interval:
    """The exact interval of a rate where nothing happened in this time, after Poisson."""
    return 0.0, -math.log(TAIL) / minutes
