"""Edges for frames whose edges nobody has drawn. Without them, a network's edges drift on all but BSDS500's frames."""

from pathlib import Path

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Image, size_of
from perception_nodes.core.backends import OnnxBackend
from perception_nodes.core.images import resize
from perception_nodes.edges.model.network import MISSED_EDGE_COST

SCALES = 0.6, 1.0, 1.4
STRIDE = 32  # The network's input is a multiple of this.
GUESS_WEIGHT = 50  # A person's label has 255.


class EdgeGuesser:
    """A trained network's mean over scales, which is better than any one of them."""

    def __init__(self, model: Path) -> None:
        self._network = OnnxBackend(model, "edges", "", 1)

    def filled(self, sample: dict[str, Array]) -> dict[str, Array]:
        """The sample, with a guess wherever it has no label."""
        strength = np.mean([self._strength(sample["image"], scale) for scale in SCALES], axis=0)
        # The loss makes a network overstate the share of people who would draw an edge, and this undoes it.
        share = strength / (MISSED_EDGE_COST - (MISSED_EDGE_COST - 1) * strength)
        unknown = sample["edge_weight"] == 0
        return sample | {
            "edges": np.where(unknown, np.round(255 * share).astype(np.uint8), sample["edges"]),
            "edge_weight": np.where(unknown, np.uint8(GUESS_WEIGHT), sample["edge_weight"]),
        }

    def _strength(self, image: Image, scale: float) -> Array:
        width, height = (STRIDE * round(side * scale / STRIDE) for side in size_of(image))
        step = 1 if scale == 1 else -1  # The other scales see the mirror image, so that their errors differ more.
        found = self._network(resize(image[:, ::step].copy(), (width, height)))["strength"][0]
        return np.asarray(cv2.resize(found, size_of(image))[:, ::step])
