"""One training run, from labelled frames to a model file."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save

from perception_nodes.core.arrays import Array
from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.model_file import Card, default_model
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.io.progress import progress
from perception_nodes.models.base import BaseNetwork
from perception_nodes.models.mobilenet import IMAGENET_WEIGHTS, MobileEncoder
from perception_nodes.models.weights import load_network
from perception_nodes.rail.switch_reader import SWITCHES
from perception_nodes.tasks import NETWORKS, TASKS
from perception_nodes.training import distributed
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule, Trainer
from perception_nodes.training.samples import FrameSamples, Samples, Source
from perception_nodes.training.switch_samples import SwitchSamples

RENDERED = "rendered scenes"
UNTRAINED = ("imagenet", "random")  # Any other starting point is a model file.


@dataclass(frozen=True)
class Data:
    sets: list[list[LabelledFrame[Any]]]
    rendered: float  # This is the renderer's share of all samples.
    shares: list[float] | None = None  # They weigh the sets among themselves. By default their sizes do.
    photos: Path | None = None
    credits: list[str] = field(default_factory=list)  # They go into the card. By default the files' names do.
    decoys: bool = True  # Real frames get drawn light, litter and paint that only seem to be in the way.

    def sources(self) -> list[Source[Any]]:
        if self.shares and len(self.shares) != len(self.sets):
            raise PerceptionError(f"--shares needs one number for each of the {len(self.sets)} label files")
        shares = self.shares or [float(len(frames)) for frames in self.sets]
        pairs = zip(self.sets, shares, strict=True)
        real = [Source(frames, (1 - self.rendered) * share / sum(shares)) for frames, share in pairs]
        return [*real, Source([], self.rendered if real else 1.0)]

    def credit(self, card: Card) -> Card:
        names = self.credits or [f"{frames[0].source.name} ({len(frames)} frames)" for frames in self.sets]
        return card.crediting([*names, *([RENDERED] if self.rendered or not self.sets else [])])

    def digest(self) -> str:
        """It changes with any pixel, label or share. Every frame is loaded, so a bad label stops a run at its start."""
        digest = hashlib.sha256(repr([(len(source.frames), source.share) for source in self.sources()]).encode())
        for frames in self.sets:
            for frame in progress(frames, len(frames), f"checking {frames[0].source.name}"):
                image, label = frame.load()
                digest.update(json.dumps([image, label.space, label.record()], default=_checksum).encode())
        for path in Assets(self.photos).files:
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def samples(self, card: Card, seed: int) -> Samples[Any]:
        common = self.sources(), self.photos, seed, card.preprocessing.size
        if card.task == SWITCHES:
            return SwitchSamples(*common)
        return FrameSamples(TASKS[card.task].offline(), *common, self.decoys)


def _checksum(values: Array) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()


def model_path(task: str, start: str) -> Path:
    return default_model(task) if start == "shipped" else Path(start)


def load_model(task: str, path: Path) -> tuple[BaseNetwork, Card]:
    return load_network(path, task, NETWORKS[task]())


def starting_point(
    task: str, start: str, preset: str = "fast", changes: dict[str, Any] | None = None, seed: int = 0
) -> tuple[BaseNetwork, Card]:
    """`start` is `shipped`, `imagenet`, `random` or a model file. `changes` override the preset's arguments."""
    kind = NETWORKS[task]()
    if start not in UNTRAINED:
        if changes or preset != "fast":
            raise PerceptionError("a model file fixes the network; add --start imagenet or --start random")
        return load_model(task, model_path(task, start))
    arguments = kind.presets[preset] | (changes or {})
    torch.manual_seed(seed)  # The processes of one run must start alike.
    try:
        network = kind(**arguments)
        width, height = network.preprocessing.size
        with torch.no_grad():  # One run shows whether the parts fit together.
            network.eval()(torch.zeros(1, height, width, 3, dtype=torch.uint8))
    except (TypeError, KeyError, ValueError, IndexError, RuntimeError) as error:
        raise PerceptionError(f"no such network: {first_line(error)}; the preset is {kind.presets[preset]}") from None
    if start == "imagenet":
        if not isinstance(network.encoder, MobileEncoder):
            raise PerceptionError("only the mobile encoders have ImageNet weights; use --start random")
        network.encoder.load_imagenet(load_file(hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors")))
    seen = [f"ImageNet-1k, through {IMAGENET_WEIGHTS}"] if start == "imagenet" else []
    return network, Card(task, preset, arguments, network.preprocessing, seen)


def run_identity(network: BaseNetwork, card: Card, schedule: Schedule, *rest: str | int) -> str:
    """Equal for two runs only if one may go on where the other stopped. Where they run plays no part."""
    start = hashlib.sha256(save({name: value.contiguous() for name, value in network.state_dict().items()}))
    return repr([start.hexdigest(), card, replace(schedule, workers=0, device=""), *rest])


def train(
    network: BaseNetwork,
    card: Card,
    data: Data,
    schedule: Schedule,
    out: Path,
    seed: int = 0,
) -> None:
    """Train and write `out`. The same call resumes an interrupted run."""
    if out.is_dir():
        raise PerceptionError(f"{out}: is a folder; --out names the model file")
    card, checkpoint = data.credit(card), out.with_name(out.name + ".checkpoint")
    identity = run_identity(network, card, schedule, data.digest(), seed)
    samples = data.samples(card, seed + distributed.rank() * 2**32)
    torch.manual_seed(samples.seed)
    with distributed.joined(schedule.device):
        trainer = Trainer(network, schedule, checkpoint, identity)
        trainer.save()  # This shows at once whether the folder can be written.
        trainer.run(samples)
    if distributed.rank() == 0:
        export(trainer.average, card, out, samples.pictures())
        checkpoint.unlink()
