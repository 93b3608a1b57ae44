"""Samples for the switch classifier, which learns from patches and not from whole frames."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image
from perception_nodes.tasks import part
from perception_nodes.training.samples import Samples


class SwitchSamples(Samples):
    working_width = 1920
    uses_per_scene = 3

    def _render(self, rng: Generator, seed: int) -> tuple[Image, Any]:
        scene: tuple[Image, Any] = part(self.task, "scenes").render(seed, self.scenery)
        return scene

    def _augment(self, rng: Generator, image: Image, label: Any, real: bool) -> Iterator[dict[str, Array]]:
        if real and label.ego and len(label.tracks) == 1 and rng.random() < 0.9:
            image, label = image.copy(), replace(label)
            part("rail", "grafting").graft_turnout(rng, image, label, rng.random() < 0.88)
        if sample := part(self.task, "targets").sample(rng, image, label, self.size):
            yield sample
