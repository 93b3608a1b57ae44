"""An encoder learns to tell DINOv2's features as well as its task. They say what a thing is, and not how it is lit."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from lessons import ANSWERS, FEATURE_STEP, answer
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.data.warp import AffineWarp
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import upsample
from perception_nodes.models.targets import pooled
from perception_nodes.tasks import TASKS
from perception_nodes.teacher.features import WIDTH
from perception_nodes.training.samples import FrameSamples, Source

STRIDE = 16
MIN_UNTOUCHED_SHARE = 0.9  # Where augmentation has painted over more of a cell, the kept features no longer hold.
MEMORY = 0.99  # The reader is fitted to about the last hundred batches.
RIDGE = 1e-3


class FeatureSamples(FrameSamples[Any]):
    """Real frames also get the teacher's `features`, and a `features_weight` that says where they hold."""

    def __init__(self, task: str, sources: list[Source[Any]], prepared: Path, size: Size) -> None:
        super().__init__(TASKS[task].offline(), sources, prepared / "scenery", 0, size)
        self.answers = prepared / ANSWERS

    def _sample(self, rng: Generator, image: Image, label: Any, warp: AffineWarp, real: bool) -> dict[str, Array]:
        sample, (columns, rows) = super()._sample(rng, image, label, warp, real), np.divmod(warp.size, STRIDE)[0]
        features, weight = np.zeros((WIDTH, rows, columns), np.int8), np.zeros((rows, columns), np.uint8)
        if real:
            centres = STRIDE * np.indices((columns, rows)).T + (STRIDE - 1) / 2
            sources = AffineWarp(cv2.invertAffineTransform(warp.matrix), size_of(image)).points(centres)
            places = torch.tensor(2 * (sources + 0.5) / size_of(image) - 1, dtype=torch.float32)
            kept = torch.tensor(answer(image, self.answers).features).float()
            found = functional.grid_sample(kept[None], places[None], padding_mode="border", align_corners=False)
            untouched = pooled(cv2.absdiff(sample["image"], warp.image(image))[..., 1] == 0, STRIDE)
            features = found[0].round().char().numpy()
            weight[(untouched >= MIN_UNTOUCHED_SHARE) & (places.abs().amax(2) < 1).numpy()] = 1
        return sample | {"features": features, "features_weight": weight}


class Pupil(BaseNetwork):
    """A network with one more loss: how much of the features no linear reading of its coarsest two maps explains."""

    def __init__(self, network: BaseNetwork, cost: float) -> None:
        super().__init__()
        self.network, self._cost = network, cost
        self._moments = torch.zeros(())

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        maps: list[Tensor] = []
        with self.network.encoder.register_forward_hook(lambda _, __, found: maps.extend(found)):
            losses = self.network.losses(images, targets)
        known = targets["features_weight"] > 0
        if not known.any():
            return losses
        cells = torch.cat([maps[-2], upsample(maps[-1]), torch.ones_like(maps[-2][:, :1])], 1)
        cells, wanted = (each.permute(0, 2, 3, 1)[known].float() for each in (cells, targets["features"]))
        wanted = FEATURE_STEP * wanted
        return losses | {"features": self._cost * (cells @ self._reader(cells, wanted) - wanted).square().mean()}

    @torch.no_grad()
    def _reader(self, cells: Tensor, wanted: Tensor) -> Tensor:
        """Least squares give it at once. A learned one would at first send the encoder only noise."""
        self._moments = MEMORY * self._moments + (cells.T @ torch.cat([cells, wanted], 1)).double()
        own, shared = self._moments.split([cells.shape[1], WIDTH], 1)
        reader: Tensor = torch.linalg.solve(own + RIDGE * own.diag().mean() * torch.eye(len(own)), shared)
        return reader.float()
