"""One training run, from labelled frames to a model file."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.model_file import Card, default_model
from perception_nodes.core.network.base import BaseNetwork
from perception_nodes.core.network.mobile import IMAGENET_WEIGHTS, MobileEncoder
from perception_nodes.core.network.weights import load_network
from perception_nodes.tasks import SWITCHES, part
from perception_nodes.training import team
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule, Trainer
from perception_nodes.training.samples import Samples, Source
from perception_nodes.training.switch_samples import SwitchSamples

RENDERED = "rendered scenes"
UNTRAINED = ("imagenet", "random")  # the starting points that are not model files


@dataclass(frozen=True)
class Data:
    sets: list[list[LabelledFrame]]
    rendered: float  # the renderer's share of all samples
    shares: list[float] | None = None  # of the sets among themselves; by default, their sizes
    photos: Path | None = None
    credits: list[str] = field(default_factory=list)  # for the card; by default, the files' names

    def sources(self) -> list[Source]:
        if self.shares and len(self.shares) != len(self.sets):
            raise PerceptionError(f"--shares needs one number for each of the {len(self.sets)} label files")
        shares = self.shares or [float(len(frames)) for frames in self.sets]
        pairs = zip(self.sets, shares, strict=True)
        real = [Source(frames, (1 - self.rendered) * share / sum(shares)) for frames, share in pairs]
        return [*real, Source([], self.rendered if real else 1.0)]

    def credit(self, card: Card) -> Card:
        names = self.credits or [f"{frames[0].source.name} ({len(frames)} frames)" for frames in self.sets]
        seen = [*card.training_data, *names, *([RENDERED] if self.rendered or not self.sets else [])]
        return replace(card, training_data=list(dict.fromkeys(seen)))

    def samples(self, card: Card, seed: int) -> Samples:
        kind = SwitchSamples if card.task == SWITCHES else Samples
        return kind(card.task, self.sources(), self.photos, seed, card.preprocessing.size)


def model_path(task: str, start: str) -> Path:
    return default_model(task) if start == "shipped" else Path(start)


def starting_point(
    task: str, start: str, preset: str = "fast", changes: dict[str, Any] | None = None, seed: int = 0
) -> tuple[BaseNetwork, Card]:
    """`start` is `shipped`, `imagenet`, `random` or a model file. `changes` override the preset's arguments."""
    kind = part(task, "network").Network
    if start not in UNTRAINED:
        if changes or preset != "fast":
            raise PerceptionError("a model file fixes the network; add --start imagenet or --start random")
        return load_network(model_path(task, start), task, kind)
    arguments = kind.presets[preset] | (changes or {})
    torch.manual_seed(seed)  # the processes of a team must start alike
    try:
        network = kind(**arguments)
        width, height = network.preprocessing.size
        with torch.no_grad():  # shows whether the parts fit together
            network.eval()(torch.zeros(1, height, width, 3, dtype=torch.uint8))
    except (TypeError, KeyError, ValueError, IndexError, RuntimeError) as error:
        raise PerceptionError(f"no such network: {first_line(error)}; the preset is {kind.presets[preset]}") from None
    if start == "imagenet":
        if not isinstance(network.encoder, MobileEncoder):
            raise PerceptionError("only the mobile encoders have ImageNet weights; use --start random")
        network.encoder.load_imagenet(load_file(hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors")))
    seen = [f"ImageNet-1k, through {IMAGENET_WEIGHTS}"] if start == "imagenet" else []
    return network, Card(task, preset, arguments, network.preprocessing, seen)


def train(
    network: BaseNetwork,
    card: Card,
    data: Data,
    schedule: Schedule,
    out: Path,
    seed: int = 0,
    shipped_part: Callable[[Any], BaseNetwork] = lambda network: network,
) -> None:
    """Train and write `out`. The same call resumes an interrupted run."""
    if out.is_dir():
        raise PerceptionError(f"{out}: is a folder; --out names the model file")
    card, checkpoint = data.credit(card), out.with_name(out.name + ".checkpoint")
    samples = data.samples(card, seed + team.rank() * 2**32)
    torch.manual_seed(samples.seed)
    with team.joined(schedule.device):
        trainer = Trainer(network, schedule, checkpoint, card.to_json())
        trainer.save()  # shows at once whether the folder can be written
        trainer.run(samples)
    if team.rank() == 0:
        export(shipped_part(trainer.average), card, out)
        checkpoint.unlink()
