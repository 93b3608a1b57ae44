"""An endless stream of training samples from label files and the task's renderer."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import IterableDataset, get_worker_info

from perception_nodes.core.arrays import Array, Image, size_of
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.scenery.photos import Scenery
from perception_nodes.core.view import View
from perception_nodes.tasks import part
from perception_nodes.training.augment import random_view, shrink, whole_view

WORKING_WIDTH = 640
# Rendering costs several times what augmenting does, so a scene is used about this often.
USES_PER_SCENE = 10
# Seeds below this are left to tests and the demo.
FIRST_TRAINING_SEED = 2**32


@dataclass(frozen=True)
class Source:
    frames: list[LabelledFrame]  # empty for the renderer
    share: float


@lru_cache(maxsize=2500)
def _load(frame: LabelledFrame) -> tuple[Image, Any]:
    return shrink(*frame.load(), WORKING_WIDTH)


def _sample(task: str, image: Image, label: Any, valid: Array) -> dict[str, Array]:
    targets = part(task, "targets").targets(label, valid)
    # Half precision is plenty for targets, and halves what workers pass to the trainer.
    return {"image": image} | {k: v if v.dtype == np.uint8 else v.astype(np.float16) for k, v in targets.items()}


def plain_sample(task: str, frame: LabelledFrame) -> dict[str, Array]:
    """A frame as it is, for validation."""
    image, label = _load(frame)
    size = part(task, "network").Network.preprocessing.input_size(size_of(image))
    label = label.warped(whole_view(size_of(image), size))
    return _sample(task, cv2.resize(image, size), label, np.ones(size[::-1], bool))


class Samples(IterableDataset[dict[str, Array]]):
    def __init__(self, task: str, sources: list[Source], photos: Path | None, seed: int) -> None:
        self.task, self.sources, self.scenery, self.seed = task, sources, Scenery(photos), seed

    def __iter__(self) -> Iterator[dict[str, Array]]:
        worker = get_worker_info()
        if worker:
            cv2.setNumThreads(0)
            torch.set_num_threads(1)
        rng = np.random.default_rng([self.seed, worker.id if worker else 0])
        shares = np.array([source.share for source in self.sources])
        scenes: deque[tuple[Image, Any]] = deque(maxlen=300)
        while True:
            frames = self.sources[rng.choice(len(shares), p=shares / shares.sum())].frames
            if frames:
                yield self._augment(rng, *_load(frames[rng.integers(len(frames))]))
            elif len(scenes) < 20 or rng.random() < 1 / USES_PER_SCENE:
                size = WORKING_WIDTH, int(WORKING_WIDTH / rng.choice([4 / 3, 16 / 9, 16 / 9, 2.2, 2.8]))
                seed = int(rng.integers(FIRST_TRAINING_SEED, 2**62))
                scenes.append(part(self.task, "scenes").render(seed, size, self.scenery))
                yield self._augment(rng, *scenes[-1])
            else:
                yield self._augment(rng, *scenes[rng.integers(len(scenes))])

    def _augment(self, rng: Generator, image: Image, label: Any) -> dict[str, Array]:
        view: View = random_view(rng, size_of(image), part(self.task, "targets").VIEWS)
        valid = view.classes(np.ones(image.shape[:2], np.uint8), 0).view(bool)
        image, label = view.image(image, (int(rng.integers(160)),) * 3), label.warped(view)
        part(self.task, "scenes").add_obstacles(rng, self.scenery, image, label)
        return _sample(self.task, image, label, valid)
