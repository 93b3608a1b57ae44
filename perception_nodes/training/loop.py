"""The training loop for every task."""

from __future__ import annotations

import copy
import json
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.utils.data import DataLoader, default_collate
from tqdm import tqdm

from perception_nodes.core.arrays import Array
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import replacing
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.torch_backend import open_device
from perception_nodes.training import distributed
from perception_nodes.training.acceleration import fold_norms, has_bfloat16, keep_freed_memory
from perception_nodes.training.photometry import vary
from perception_nodes.training.samples import Stream

ENCODER_RATE = 0.4  # The encoder starts out trained, so it gets this share of the learning rate.
WARM_UP = 0.03  # This is a share of the run.
CHECKPOINT_SECONDS = 60
REPORTS = 8


@dataclass(frozen=True)
class Schedule:
    """A run ends after `steps` if that is set, and otherwise after `minutes`."""

    minutes: float
    steps: int | None
    batch: int
    rate: float
    workers: int
    device: str
    fine_tuning: bool = False  # The network is trained already, so its batch norms keep their statistics.


def _varied_batch(samples: list[dict[str, Array]]) -> Batch:
    rng = np.random.default_rng(int(torch.randint(2**62, ())))  # Torch seeds each worker differently.
    batch: Batch = default_collate([sample | {"image": vary(rng, sample["image"])} for sample in samples])
    return batch


class Trainer:
    """Trains `network`. The result is `average`, a running average of its weights."""

    def __init__(self, network: BaseNetwork, schedule: Schedule, checkpoint: Path, identity: str) -> None:
        """`identity` describes the run: a checkpoint of another run is not resumed."""
        self.schedule, self.checkpoint, self.identity = schedule, checkpoint, identity
        self.device = open_device(schedule.device)
        self.cuda = self.device.type == "cuda"
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average: BaseNetwork = copy.deepcopy(self.network).eval()
        if schedule.fine_tuning:
            fold_norms(self.network)
        self._bfloat16 = has_bfloat16(self.device)
        self._pairs = [
            [value for value in model.state_dict().values() if value.is_floating_point()]
            for model in (self.average, self.network)
        ]
        groups = [
            {
                "params": [
                    value
                    for name, value in network.named_parameters()
                    if ("encoder.stages." in name) == encoder and (value.ndim > 1) == decays
                ],
                "scale": ENCODER_RATE if encoder else 1.0,
                "weight_decay": 0.05 * decays,
            }
            for encoder in (True, False)
            for decays in (True, False)
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        self._learned = list(network.parameters())
        self.step, self.seconds = 0, 0.0
        if checkpoint.exists():
            self._resume()

    @property
    def progress(self) -> float:
        steps = self.schedule.steps
        return self.step / steps if steps else self.seconds / (60 * self.schedule.minutes)

    def run(self, samples: Stream) -> None:
        torch.backends.cudnn.benchmark = True
        keep_freed_memory()
        samples.seed += self.step  # A resumed run must not see the same samples again.
        loader = DataLoader(
            samples,
            self.schedule.batch,
            num_workers=self.schedule.workers,
            collate_fn=_varied_batch,
            pin_memory=self.cuda,
        )
        gradients = self._graphed() if self.cuda else self._gradients
        self.network.train()
        try:
            self._train(loader, gradients)
        finally:
            if all(value.isfinite().all() for value in self._pairs[1]):
                self.save()

    def _train(self, loader: Iterable[Batch], gradients: Callable[[Batch], Tensor]) -> None:
        last = saved = time.monotonic()
        style, quiet = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}", distributed.rank() > 0
        with tqdm(total=100, initial=min(100, 100 * self.progress), bar_format=style, disable=quiet or None) as bar:
            for batch in loader:
                if self.progress >= 1:
                    break
                before = self.progress
                loss = gradients(batch)
                now = time.monotonic()
                spent = distributed.agree([p.grad for p in self._learned if p.grad is not None], now - last)
                self._descend()
                torch._foreach_lerp_(self._pairs[0], self._pairs[1], max(0.002, 9 / (self.step + 10)))
                self.step, self.seconds, last = self.step + 1, self.seconds + spent, now
                if self.step % 10 == 0:
                    if not loss.isfinite():
                        raise PerceptionError("training diverged; try a lower --rate")
                    bar.set_postfix_str(f"loss {loss.item():.3f}", refresh=False)
                    bar.update(min(100, 100 * self.progress) - bar.n)
                if int(self.progress * REPORTS) > int(before * REPORTS) and not quiet:
                    left = self.seconds * max(0, 1 / self.progress - 1)
                    bar.write(f"step {self.step}: loss {loss.item():.3f}, {bar.format_interval(left)} left")
                if now - saved > CHECKPOINT_SECONDS:
                    self.save()
                    saved = now

    def _gradients(self, batch: Batch) -> Tensor:
        self.optimiser.zero_grad()
        targets = {name: value.to(self.device).float() for name, value in batch.items()}
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16, cache_enabled=False):
            loss = torch.stack(list(self.network.losses(targets["image"], targets).values())).sum()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._learned, 5.0)
        return loss.detach()

    def _graphed(self) -> Callable[[Batch], Tensor]:
        """`_gradients` as a CUDA graph: these networks are so small that launching kernels is the cost."""
        graph, inputs, loss = torch.cuda.CUDAGraph(), dict[str, Tensor](), list[Tensor]()

        def replay(batch: Batch) -> Tensor:
            if not inputs:
                inputs.update({name: value.to(self.device) for name, value in batch.items()})
                stream = torch.cuda.Stream()
                stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(stream):
                    for _ in range(3):  # These runs let cuDNN choose its kernels.
                        self._gradients(inputs)
                with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                    loss.append(self._gradients(inputs))
            for name, value in batch.items():
                inputs[name].copy_(value, non_blocking=True)
            graph.replay()
            return loss[0]

        return replay

    def _descend(self) -> None:
        progress = self.progress
        rate = self.schedule.rate * min(1, 0.02 + progress / WARM_UP) * (0.51 + 0.49 * math.cos(math.pi * progress))
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["scale"]
        self.optimiser.step()

    def save(self) -> None:
        if distributed.rank() > 0:
            return
        tensors = {
            f"{group}/{name}": value.contiguous()
            for group, state in (
                ("network", self.network.state_dict()),
                ("average", self.average.state_dict()),
                *self.optimiser.state_dict()["state"].items(),
            )
            for name, value in state.items()
        }
        with replacing(self.checkpoint) as draft:
            draft.write_bytes(save(tensors, {"run": json.dumps([self.identity, self.step, self.seconds])}))

    def _resume(self) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self.checkpoint, "pt") as file:
                identity, self.step, self.seconds = json.loads(file.metadata()["run"])
                for key in file.keys():  # noqa: SIM118 - not a dict
                    group, name = key.split("/")
                    groups.setdefault(group, {})[name] = file.get_tensor(key)
        except SafetensorError:
            raise PerceptionError(f"{self.checkpoint}: damaged; delete it to start again") from None
        if identity != self.identity:
            raise PerceptionError(
                f"{self.checkpoint}: left by a run with other data or settings; delete it or change --out"
            )
        self.network.load_state_dict(groups.pop("network"))
        self.average.load_state_dict(groups.pop("average"))
        # The fused optimiser needs each moment laid out in memory like its parameter.
        parameters = [value for group in self.optimiser.param_groups for value in group["params"]]
        for index, state in groups.items():
            like = parameters[int(index)]
            self.optimiser.state[like] = {
                name: value.to(self.device) if name == "step" else torch.empty_like(like).copy_(value)
                for name, value in state.items()
            }
        tqdm.write(f"resuming at step {self.step}")
