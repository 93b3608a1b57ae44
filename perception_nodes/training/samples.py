"""An endless stream of training samples from label files and the task's renderer."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import IterableDataset, get_worker_info

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.scenery.photos import Scenery
from perception_nodes.core.view import View
from perception_nodes.tasks import part
from perception_nodes.training.augment import random_view, shrink

# Seeds below this are left to tests and the demo.
FIRST_TRAINING_SEED = 2**32
CACHE_BYTES = 2 * 10**9
MAX_FRUITLESS = 1000  # draws in a row


@dataclass(frozen=True)
class Source:
    frames: list[LabelledFrame]  # empty for the renderer
    share: float


class Samples(IterableDataset[dict[str, Array]]):
    working_width = 640
    uses_per_scene = 8  # rendering costs several times what augmenting does

    def __init__(self, task: str, sources: list[Source], photos: Path | None, seed: int, size: Size) -> None:
        self.task, self.sources, self.scenery, self.seed, self.size = task, sources, Scenery(photos), seed, size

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

    def _draws(self, rng: Generator) -> Iterator[tuple[Image, Any, bool]]:
        """Pictures with their labels, and whether each is real."""
        shares = np.array([source.share for source in self.sources])
        scenes: deque[tuple[Image, Any]] = deque(maxlen=300)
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

    def _load(self, frame: LabelledFrame) -> tuple[Image, Any]:
        return shrink(*frame.load(), self.working_width)

    def _render(self, rng: Generator, seed: int) -> tuple[Image, Any]:
        size = self.working_width, int(self.working_width / rng.choice([4 / 3, 16 / 9, 16 / 9, 2.2, 2.8]))
        scene: tuple[Image, Any] = part(self.task, "scenes").render(seed, size, self.scenery)
        return scene

    def _augment(self, rng: Generator, image: Image, label: Any, real: bool) -> Iterator[dict[str, Array]]:
        view: View = random_view(rng, size_of(image), replace(part(self.task, "targets").VIEWS, size=self.size))
        valid = view.classes(np.ones(image.shape[:2], np.uint8), 0).view(bool)
        image, label = view.image(image, (int(rng.integers(160)),) * 3), label.warped(view)
        part(self.task, "scenes").augment(rng, self.scenery, image, label)
        targets = part(self.task, "targets").targets(label, valid)
        # Half precision is plenty for targets, and halves what workers pass to the trainer.
        yield {"image": image} | {k: v if v.dtype == np.uint8 else v.astype(np.float16) for k, v in targets.items()}
