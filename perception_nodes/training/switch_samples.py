"""Samples for the switch classifier, which learns from patches and not from whole frames."""

from collections.abc import Iterator
from dataclasses import replace

from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image
from perception_nodes.rail.data.retouching import add_turnout
from perception_nodes.rail.data.synthetic_switches import render
from perception_nodes.rail.labels import Label
from perception_nodes.rail.model.switch_targets import sample
from perception_nodes.training.samples import Samples


class SwitchSamples(Samples[Label]):
    working_width = 1920
    uses_per_scene = 3

    def _render(self, rng: Generator, seed: int) -> tuple[Image, Label]:
        return render(seed, self.assets)

    def _augment(self, rng: Generator, image: Image, label: Label, real: bool) -> Iterator[dict[str, Array]]:
        if real and label.ego and len(label.tracks) == 1 and rng.random() < 0.8:
            image, label = image.copy(), replace(label)
            add_turnout(rng, image, label, rng.random() < 0.88)
        if patch := sample(rng, image, label, self.size):
            yield patch
