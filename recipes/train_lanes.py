"""Train the shipped lane model, from the folder that prepare_lanes.py fills.

    python recipes/train_lanes.py PREPARED lanes-0.1.0.onnx lanes.onnx

It starts from the lane model of 0.1.0, which is pruned and given the head for curves.
"""

import argparse
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from perception_nodes.core.labels import read_labels
from perception_nodes.lanes.labels import Label
from perception_nodes.lanes.model.network import Network
from perception_nodes.models.layers import ConvNorm
from perception_nodes.models.mobilenet import Bottleneck
from perception_nodes.models.weights import load_network
from perception_nodes.teacher.adaptation import make_careful
from perception_nodes.training.loop import Schedule
from perception_nodes.training.run import Data, train

SHARES = {
    "tusimple": 17,
    "roads": 18,
    "culane": 8,
    "robot_lines": 11,
    "robot_drivable": 2,
    "trails": 7,
    "streets": 3,
    "no_way": 3,
}
RENDERED_SHARE = 0.31
CAUTION = 0.4  # This is added to the logit of `blocked`. It was chosen on validation frames, against overruns.
CREDITS = [
    "the SEA:ME robot track",
    "YCOR",
    "KITTI semantics",
    "NYU Depth V2",
    "obstacles and bonnets, model-labelled by the teacher on facebook/dinov2-small",
]
PRUNING_PICTURES = 96
ARGUMENTS: dict[str, Any] = Network.presets["fast"] | {"bottlenecks": [144, 160, 160, 160, 160, 192, 288, 256]}


@torch.no_grad()
def converted(earlier: Network, images: Tensor) -> Network:
    """`images` are training pictures. They show which channels can be spared."""
    network = Network(**ARGUMENTS).eval()
    state, fresh = earlier.state_dict(), network.state_dict()
    blocks = {name: block for name, block in earlier.named_modules() if isinstance(block, Bottleneck)}
    hidden: dict[nn.Module, Tensor] = {}
    hooks = [
        block.pw_proj.register_forward_pre_hook(lambda layer, x: hidden.update({layer: x[0]}))
        for block in blocks.values()
    ]
    earlier.eval()(images)
    for hook in hooks:
        hook.remove()
    for (name, block), count in zip(blocks.items(), ARGUMENTS["bottlenecks"], strict=True):
        kept, weight, shift = _prune(block.pw_proj, hidden[block.pw_proj], count)
        narrowed = f"{name}.pw_exp.", f"{name}.dw_mid."
        state |= {key: value[kept] for key, value in state.items() if key.startswith(narrowed) and value.ndim}
        state[f"{name}.pw_proj.conv.weight"] = weight[..., None, None]
        state[f"{name}.pw_proj.bn.running_mean"] = state[f"{name}.pw_proj.bn.running_mean"] - shift
    for name, value in state.items():
        if value.shape == fresh[name].shape:
            fresh[name] = value
        else:
            # The head grows. Its old channels keep their work, and the three scores ignore the new ones at first.
            value = value[:3] if name.startswith("head.2.") else value
            fresh[name][: len(value)] = 0
            fresh[name][tuple(map(slice, value.shape))] = value
    network.load_state_dict(fresh)
    return network


def _prune(reader: ConvNorm, hidden: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Drop, one by one, the channel that the others replace best.

    Returns those that are kept, the reader's least-squares weights for them, and how its output's mean shifts.
    """
    values, original = hidden.transpose(0, 1).flatten(1).double(), reader.conv.weight.flatten(1).double()
    covariance = values.cov()
    inverse = torch.linalg.inv(covariance + 1e-3 * covariance.diag().mean() * torch.eye(len(values)))
    gain = (reader.bn.weight / reader.bn.get_buffer("running_var").sqrt())[:, None]
    weight, kept = original.clone(), torch.ones(len(values), dtype=torch.bool)
    for _ in range(len(values) - count):
        worst = torch.where(kept, (gain * weight).square().sum(0) / inverse.diag(), torch.inf).argmin()
        replacement = inverse[worst] / inverse[worst, worst]
        weight, inverse = weight - weight[:, worst, None] * replacement, inverse - inverse[:, worst, None] * replacement
        kept[worst] = False
    return kept, weight[:, kept].float(), ((original - weight) @ values.mean(1)).float()


def main(prepared: Path, start: Path, out: Path, steps: int) -> None:
    sets = [read_labels(prepared / f"{name}.jsonl", Label) for name in SHARES]
    data = Data(sets, RENDERED_SHARE, list(map(float, SHARES.values())), prepared / "scenery", CREDITS)
    earlier, card = load_network(start, "lanes", Network)
    assert isinstance(earlier, Network)
    torch.manual_seed(0)
    pictures = [sample["image"] for sample in islice(data.samples(card, 0), PRUNING_PICTURES)]
    network = converted(earlier, torch.from_numpy(np.stack(pictures)))
    card = replace(card, network=ARGUMENTS, preprocessing=network.preprocessing)
    train(network, card, data, Schedule(0, steps, 16, 8e-4, 0, "cpu", fine_tuning=True), out)
    make_careful("lanes", out, CAUTION, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prepared", type=Path)
    parser.add_argument("start", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=25_000)
    arguments = parser.parse_args()
    main(arguments.prepared, arguments.start, arguments.out, arguments.steps)
