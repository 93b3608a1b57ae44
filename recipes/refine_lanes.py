"""Train the lane network on from what train_lanes.py gives, on one CPU core.

    python recipes/refine_lanes.py PREPARED START.onnx OUT.onnx

PREPARED is the folder that prepare_lanes.py has filled. The same command resumes a run.
"""

import argparse
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from muon import Muon
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.utils.data import default_collate
from train_lanes import CAUTION

from perception_nodes.core.arrays import Array
from perception_nodes.core.files import replacing
from perception_nodes.core.labels import read_labels
from perception_nodes.lanes.labels import Label
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.tasks import TASKS
from perception_nodes.teacher.subjects import SUBJECTS
from perception_nodes.training.acceleration import fold_norms, has_bfloat16, keep_freed_memory
from perception_nodes.training.export import export
from perception_nodes.training.photometry import vary
from perception_nodes.training.run import load_model
from perception_nodes.training.samples import FrameSamples, Samples, Source

# Each share is in per cent, and belongs to the prepared label file of that name. The rest is rendered.
SHARES = {"tusimple": 18, "roads": 17, "culane": 8, "trails": 6, "streets": 3, "no_way": 3}
SHARES |= {"robot_lines": 11, "robot_drivable": 2, "robot_astray": 3}
BATCH, POOL = 24, 2400
REPLAYS = 2  # A sample is shown this many times on average, since making one costs about as much as learning from it.
MIRRORED_VECTORS = np.array([-1, 1, 1, -1], np.float16)[:, None, None]  # A lane's offset in x and its sine turn round.
RATE_RADIANS, WARM_UP_STEPS = 0.0008, 200
LEVEL_SHARE = 0.2  # After this share of the run, the rate falls evenly to nothing.
AVERAGE_SHARE = 0.004  # Each step moves the running average of the weights by this share.
CHECKPOINT_SECONDS = 120
LEARNED_SHARE = 0.6  # The starting weights make up the rest. That mix did best on validation frames.


def mirrored(sample: dict[str, Array]) -> dict[str, Array]:
    turned = {name: np.flip(values, 1 if name == "image" else -1).copy() for name, values in sample.items()}
    return turned | {"vectors": turned["vectors"] * MIRRORED_VECTORS}


def batches(samples: Samples[Any]) -> Iterator[Batch]:
    """Draws from the latest samples. Half are mirrored, and each gets a look of its own."""
    rng, fresh, pool = np.random.default_rng(), iter(samples), deque[dict[str, Array]](maxlen=POOL)
    while True:
        pool.extend(next(fresh) for _ in range(BATCH // REPLAYS if pool else 4 * BATCH))
        drawn = [pool[index] for index in rng.integers(len(pool), size=BATCH)]
        drawn[: BATCH // 2] = map(mirrored, drawn[: BATCH // 2])
        batch = default_collate([sample | {"image": vary(rng, sample["image"])} for sample in drawn])
        yield {name: values.float() for name, values in batch.items()}


def learn(network: BaseNetwork, samples: Samples[Any], seconds: float, checkpoint: Path) -> dict[str, Tensor]:
    """The running average of the weights, which the checkpoint holds too."""
    spent = 0.0
    if checkpoint.exists():
        spent = float((stored := load_file(checkpoint)).pop("seconds"))
        network.load_state_dict(stored, strict=False)
    keep_freed_memory()
    fold_norms(network.to(memory_format=torch.channels_last))
    optimiser, start = Muon(network.train()), time.monotonic() - spent
    state = {name: values for name, values in network.state_dict().items() if values.is_floating_point()}
    average = {name: values.clone() for name, values in state.items()}
    for step, batch in enumerate(batches(samples), 1):
        if (now := time.monotonic() - start) >= seconds:
            break
        network.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(torch.device("cpu"))):
            loss = torch.stack(list(network.losses(batch["image"], batch).values())).sum()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0, error_if_nonfinite=True)
        optimiser.step(RATE_RADIANS * min(1, step / WARM_UP_STEPS) * min(1, (1 - now / seconds) / (1 - LEVEL_SHARE)))
        torch._foreach_lerp_(list(average.values()), list(state.values()), AVERAGE_SHARE)
        if now - spent > CHECKPOINT_SECONDS:
            spent = now
            print(f"{now:.0f} s: loss {loss.item():.3f}", flush=True)
            with replacing(checkpoint) as draft:
                save_file({k: v.contiguous() for k, v in average.items()} | {"seconds": torch.tensor(now)}, draft)
    return average


def main(prepared: Path, start: Path, out: Path, minutes: float) -> None:
    (network, card), (bias, index) = load_model("lanes", start), SUBJECTS["lanes"].obstacle_bias
    sources = [Source(read_labels(prepared / f"{name}.jsonl", Label), share) for name, share in SHARES.items()]
    sources.append(Source([], 100 - sum(SHARES.values())))
    task, size = TASKS["lanes"].offline(), card.preprocessing.size
    samples = FrameSamples[Any](task, sources, prepared / "scenery", time.time_ns(), size)
    network.state_dict()[bias][index] -= CAUTION
    learned = learn(network, samples, 60 * minutes, out.with_suffix(".checkpoint"))
    learned[bias][index] += CAUTION
    network = load_model("lanes", start)[0]
    for name, values in learned.items():
        network.state_dict()[name].lerp_(values, LEARNED_SHARE)
    export(network, card, out, samples.pictures())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("prepared", "start", "out"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--minutes", type=float, default=70)
    main(**vars(parser.parse_args()))
