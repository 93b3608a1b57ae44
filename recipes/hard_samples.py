"""Hard-example mining. A trained network finds most pasted things at once, and learns nothing more from them."""

from collections.abc import Iterator
from itertools import compress, islice

import numpy as np
import torch

from perception_nodes.core.arrays import Array
from perception_nodes.models.base import BaseNetwork
from perception_nodes.training.samples import Stream

BATCH = 32
SURE_OBSTACLE_LOGIT, SURE_CLEAR_LOGIT = 2.5, -1.0
EASY_SHARE = 0.07  # This share of the easy samples is kept too, so that the network does not forget them.


class HardSamples(Stream):
    """The samples of another stream that `judge` is unsure of. It may be the network that is learning from them."""

    def __init__(self, fresh: Stream, judge: BaseNetwork) -> None:
        self.fresh, self.judge, self.seed = fresh, judge, 0

    def __iter__(self) -> Iterator[dict[str, Array]]:
        self.fresh.seed = self.seed
        rng, fresh = np.random.default_rng(self.seed), iter(self.fresh)
        while samples := list(islice(fresh, BATCH)):
            with torch.no_grad():
                maps = self.judge(torch.from_numpy(np.stack([sample["image"] for sample in samples])))[0][:, 0].numpy()
            yield from compress(samples, np.array(list(map(is_hard, samples, maps))) | (rng.random(BATCH) < EASY_SHARE))


def is_hard(sample: dict[str, Array], logits: Array) -> bool:
    """As in a safe area, one cell decides: the obstacle's highest, and the clear way's highest."""
    obstacle, clear = logits[sample["in_way"] > 0], logits[sample["clear_way"] > 0]
    is_faint = len(obstacle) > 0 and obstacle.max() < SURE_OBSTACLE_LOGIT
    return bool(is_faint or clear.max(initial=-np.inf) > SURE_CLEAR_LOGIT)
