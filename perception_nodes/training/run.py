"""One training run, from label files to a model file."""

from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tqdm import tqdm

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.labels import LabelledFrame, read_labels
from perception_nodes.core.model_file import Card, default_model
from perception_nodes.core.network.base import BaseNetwork
from perception_nodes.core.network.mobile import IMAGENET_WEIGHTS
from perception_nodes.core.network.weights import load_network
from perception_nodes.tasks import part
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule, Trainer
from perception_nodes.training.samples import Samples, Source, plain_sample

RENDERED = "rendered scenes"
UNTRAINED = ("imagenet", "random")  # the starting points that are not model files


@dataclass(frozen=True)
class Data:
    files: list[Path]
    shares: list[float] | None  # of the files among themselves; by default, their sizes
    rendered: float  # the renderer's share of all samples
    photos: Path | None
    validation: list[Path]
    credits: list[str]  # what the card says was trained on; by default, the files' names


def starting_point(task: str, start: str) -> tuple[BaseNetwork, Card]:
    """`start` is `shipped`, `imagenet`, `random` or a model file."""
    kind = part(task, "network").Network
    if start not in UNTRAINED:
        return load_network(default_model(task) if start == "shipped" else Path(start), task, kind)
    network = kind(**kind.presets["fast"])
    if start == "imagenet":
        network.encoder.load_imagenet(load_file(hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors")))
    seen = [f"ImageNet-1k, through {IMAGENET_WEIGHTS}"] if start == "imagenet" else []
    return network, Card(task, "fast", kind.presets["fast"], kind.preprocessing, seen)


def _checked(task: str, path: Path) -> list[LabelledFrame]:
    """Load every frame once, so that a bad line stops the run now and not an hour in."""
    frames = read_labels(path, part(task, "labels").Label)
    for frame in tqdm(frames, f"checking {path.name}", leave=False, disable=None):
        frame.load()
    return frames


def _sources(task: str, data: Data) -> list[Source]:
    if data.shares and len(data.shares) != len(data.files):
        raise PerceptionError(f"--shares needs one number for each of the {len(data.files)} label files")
    sets = [_checked(task, path) for path in data.files]
    shares = data.shares or [float(len(frames)) for frames in sets]
    real = [
        Source(frames, (1 - data.rendered) * share / sum(shares)) for frames, share in zip(sets, shares, strict=True)
    ]
    return [*real, Source([], data.rendered if real else 1.0)]


def train(task: str, data: Data, start: str, schedule: Schedule, out: Path, seed: int = 0) -> None:
    """Train and write `out`. The same call resumes an interrupted run."""
    if out.is_dir():
        raise PerceptionError(f"{out}: is a folder; --out names the model file")
    torch.manual_seed(seed)
    network, card = starting_point(task, start)
    sources = _sources(task, data)
    validation = [plain_sample(task, frame) for path in data.validation for frame in _checked(task, path)]
    names = data.credits or [f"{s.frames[0].source.name} ({len(s.frames)} frames)" for s in sources if s.frames]
    seen = [*card.training_data, *names, *([RENDERED] if sources[-1].share else [])]
    card = Card(task, card.preset, card.network, card.preprocessing, list(dict.fromkeys(seen)))

    checkpoint = out.with_name(out.name + ".checkpoint")
    trainer = Trainer(network, schedule, checkpoint, card.to_json())
    trainer.save()  # shows at once whether the folder can be written
    trainer.run(Samples(task, sources, data.photos, seed), validation)
    export(trainer.average, card, out)
    checkpoint.unlink()
