"""Hard-example mining. A trained network gets most samples right at once, and learns nothing more from them."""

from collections.abc import Callable, Iterator
from itertools import compress, islice

import numpy as np
import torch

from perception_nodes.core.arrays import Array
from perception_nodes.models.base import BaseNetwork
from perception_nodes.training.samples import Stream

BATCH = 32
SURE_OBSTACLE_LOGIT, SURE_CLEAR_LOGIT = 2.5, -1.0
SURE_PROBABILITY = 0.99
EASY_SHARE = 0.07  # This share of the easy samples is kept too, so that the network does not forget them.


class HardSamples(Stream):
    """The samples of another stream that `judge` is unsure of. It may be the network that is learning from them."""

    def __init__(self, fresh: Stream, judge: BaseNetwork, is_hard: Callable[[dict[str, Array], Array], bool]) -> None:
        """`is_hard` takes a sample, and the judge's first output for it."""
        self.fresh, self.judge, self.is_hard, self.seed = fresh, judge, is_hard, 0

    def __iter__(self) -> Iterator[dict[str, Array]]:
        self.fresh.seed = self.seed
        rng, fresh = np.random.default_rng(self.seed), iter(self.fresh)
        while samples := list(islice(fresh, BATCH)):
            with torch.no_grad():
                outputs = self.judge(torch.from_numpy(np.stack([sample["image"] for sample in samples])))[0].numpy()
            hard = np.array(list(map(self.is_hard, samples, outputs)))
            yield from compress(samples, hard | (rng.random(BATCH) < EASY_SHARE))


def is_hard_patch(sample: dict[str, Array], probabilities: Array) -> bool:
    return bool(probabilities[sample["kind"]] < SURE_PROBABILITY)


def is_hard_strip(sample: dict[str, Array], logits: Array) -> bool:
    """As in a safe area, one cell decides: the obstacle's highest, and the clear way's highest."""
    obstacle, clear = logits[0, sample["in_way"] > 0], logits[0, sample["clear_way"] > 0]
    is_faint = len(obstacle) > 0 and obstacle.max() < SURE_OBSTACLE_LOGIT
    return bool(is_faint or clear.max(initial=-np.inf) > SURE_CLEAR_LOGIT)
