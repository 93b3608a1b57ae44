"""An endless stream of training samples from label files and the task's renderer."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Generic

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import IterableDataset, get_worker_info

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.data.labels import L
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.warp import AffineWarp
from perception_nodes.task import Offline
from perception_nodes.training.augment import random_warp, shrink
from perception_nodes.training.photometry import vary

# Seeds below this are left to tests and the demo.
FIRST_TRAINING_SEED = 2**32
CACHE_BYTES = 2 * 10**9
SURVEYED_PICTURES = 96
MAX_FRUITLESS = 1000  # Training gives up after this many draws in a row without a sample.


@dataclass(frozen=True)
class Source(Generic[L]):
    frames: list[LabelledFrame[L]]  # The renderer has none.
    share: float


class Stream(IterableDataset[dict[str, Array]]):
    """Samples without end. The same seed gives the same ones."""

    seed: int


class Samples(Stream, Generic[L]):
    working_width = 640
    uses_per_scene = 8  # Rendering costs several times what augmenting does.

    def __init__(self, sources: list[Source[L]], photos: Path | None, seed: int, size: Size) -> None:
        self.sources, self.assets, self.seed, self.size = sources, Assets(photos), seed, size

    def __iter__(self) -> Iterator[dict[str, Array]]:
        worker = get_worker_info()
        if worker:
            cv2.setNumThreads(0)
            torch.set_num_threads(1)
        rng = np.random.default_rng([self.seed, worker.id if worker else 0])
        fruitless = 0
        for image, label, real in self._draws(rng):
            fruitless += 1
            for sample in self._augment(rng, image, label, real):
                fruitless = 0
                yield sample
            if fruitless > MAX_FRUITLESS:
                raise PerceptionError("these frames give nothing to learn from")

    def pictures(self) -> Iterator[Image]:
        """Enough pictures, in varied light, to show how large a network's activations get."""
        rng = np.random.default_rng(self.seed)
        return (vary(rng, sample["image"]) for sample in islice(self, SURVEYED_PICTURES))

    def _draws(self, rng: Generator) -> Iterator[tuple[Image, L, bool]]:
        """Pictures with their labels, and whether each is real."""
        shares = np.array([source.share for source in self.sources])
        scenes: deque[tuple[Image, L]] = deque(maxlen=300)
        load = lru_cache(CACHE_BYTES // (2 * self.working_width**2))(self._load)
        while True:
            frames = self.sources[rng.choice(len(shares), p=shares / shares.sum())].frames
            if frames:
                yield *load(frames[rng.integers(len(frames))]), True
            elif len(scenes) < 20 or rng.random() < 1 / self.uses_per_scene:
                scenes.append(self._render(rng, int(rng.integers(FIRST_TRAINING_SEED, 2**62))))
                yield *scenes[-1], False
            else:
                yield *scenes[rng.integers(len(scenes))], False

    def _load(self, frame: LabelledFrame[L]) -> tuple[Image, L]:
        return shrink(*frame.load(), self.working_width)

    @abstractmethod
    def _render(self, rng: Generator, seed: int) -> tuple[Image, L]: ...

    @abstractmethod
    def _augment(self, rng: Generator, image: Image, label: L, real: bool) -> Iterator[dict[str, Array]]: ...


class FrameSamples(Samples[L]):
    """Whole frames, which is what a task's own network learns from."""

    def __init__(
        self,
        task: Offline[Any, L],
        sources: list[Source[L]],
        photos: Path | None,
        seed: int,
        size: Size,
        decoys: bool = True,
    ) -> None:
        """Without `decoys`, only rendered scenes get them."""
        super().__init__(sources, photos, seed, size)
        self.task, self.decoys = task, decoys

    def _render(self, rng: Generator, seed: int) -> tuple[Image, L]:
        size = self.working_width, int(self.working_width / rng.choice([4 / 3, 16 / 9, 16 / 9, 2.2, 2.8]))
        return self.task.render(seed, size, self.assets, 0.0)

    def _augment(self, rng: Generator, image: Image, label: L, real: bool) -> Iterator[dict[str, Array]]:
        warp = random_warp(rng, size_of(image), replace(self.task.warps, size=self.size))
        yield self._sample(rng, image, label, warp, real)

    def _sample(self, rng: Generator, image: Image, label: L, warp: AffineWarp, real: bool) -> dict[str, Array]:
        valid = warp.classes(np.ones(image.shape[:2], np.uint8), 0).view(bool)
        image, label = warp.image(image, (int(rng.integers(160)),) * 3), label.warped(warp)
        self.task.augment(rng, self.assets, image, label, self.decoys or not real)
        targets = self.task.targets(label, valid)
        # Half precision is plenty for targets, and halves what workers pass to the trainer.
        return {"image": image} | {k: v if v.dtype == np.uint8 else v.astype(np.float16) for k, v in targets.items()}
