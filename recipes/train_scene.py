"""Train the scene branch of the edge network, which gives nearness and corrects the sky, and the layers that feed it.

    python recipes/train_scene.py DATA PREPARED START.onnx OUT.onnx --steps 18000

PREPARED holds the folder `scenery` that prepare_scenery.py fills, and the teacher's answers are kept there. The same
command resumes a run.
"""

import argparse
import copy
import random
from collections import deque
from dataclasses import replace
from pathlib import Path

import edge_samples
import torch
from torch import Tensor

from perception_nodes.core.arrays import Size
from perception_nodes.core.model_file import Card
from perception_nodes.edges.model.network import Network, layout_costs, scene_inputs
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import normalise
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule, Trainer
from perception_nodes.training.run import starting_point

BATCH, REPLAYED_BATCHES, KEPT_BATCHES = 6, 1, 100
COARSE_LAYERS = [f"{part}.{level}" for part in ("encoder.stages", "laterals", "blocks") for level in (3, 4)]
LEARNING = "scene", "context", "guides.3", *COARSE_LAYERS
DRIFT_COST = 4.0
CREDITS = ["NYU Depth V2", "TUM RGB-D, Robbyant and other indoor depth", "KITTI", "YCOR", "SEA:ME", "DroNet", "MonoNav"]


class CoarseLayers(BaseNetwork):
    """The edge network, in which only the scene branch and the layers at strides 16 and 32 learn.

    What those layers hand down to the finer ones is held to its old values, so the edges stay as they are.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self._before = copy.deepcopy(network), [copy.deepcopy(network).requires_grad_(False).eval()]
        for name, value in self.network.named_parameters():
            value.requires_grad_(name.startswith(LEARNING))
        self._kept: deque[list[Tensor]] = deque(maxlen=KEPT_BATCHES)

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        network = self.network
        with torch.no_grad():
            maps = network.encoder(normalise(images))
            fused = network.fused(maps)
            space, (_, old_guide) = network.head(fused[0])[:, 4:].float(), _coarse(self._before[0], maps[2])
        # Making a sample and running the fixed layers costs more than learning from it does, so it is used again.
        names = [name for name in targets if not name.startswith(("image", "edge", "features"))]
        fresh = [space, old_guide, maps[2], *scene_inputs(maps, fused)[:2], *(targets[name] for name in names)]
        batches = [fresh, *random.sample(self._kept, min(REPLAYED_BATCHES, len(self._kept)))]
        self._kept.append(fresh)
        space, old_guide, fixed, finest, finer, *rest = map(torch.cat, zip(*batches, strict=True))
        coarse, guide = _coarse(network, fixed)
        costs = layout_costs(network.layout([finest, finer, *coarse], space), dict(zip(names, rest, strict=True)))
        return costs | {"drift": DRIFT_COST * (guide - old_guide).square().mean() / old_guide.var()}


def _coarse(network: Network, fixed: Tensor) -> tuple[list[Tensor], Tensor]:
    """From the encoder's map at stride 8: its coarser maps, and the guide that they give to stride 8."""
    maps = [middle := network.encoder.stages[3](fixed), network.encoder.stages[4](middle)]
    return maps, network.guides[2](network.fused(maps)[0]).float()


def with_scene_branch(start: Path) -> tuple[Network, Card]:
    given, card = starting_point("edges", str(start))
    arguments = {"scene": Network.presets[card.preset]["scene"]} | card.network
    torch.manual_seed(0)
    network = Network(**arguments)
    network.load_state_dict(given.state_dict(), strict=False)
    return network, replace(card, network=arguments).crediting(CREDITS)


def train(data: Path, prepared: Path, start: Path, out: Path, schedule: Schedule, size: Size) -> None:
    network, card = with_scene_branch(start)
    samples = edge_samples.samples(data, prepared, size)
    trainer = Trainer(CoarseLayers(network), schedule, out.with_suffix(".checkpoint"), repr([str(start), size]))
    trainer.run(samples)
    network.load_state_dict(trainer.average.get_submodule("network").state_dict())
    export(network, card, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "prepared", "start", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--minutes", type=float, default=30, help="without --steps")
    parser.add_argument("--rate", type=float, default=1.5e-3)
    parser.add_argument("--size", type=int, nargs=2, default=(384, 256))
    given = parser.parse_args()
    plan = Schedule(given.minutes, given.steps, BATCH, given.rate, 0, "cpu", fine_tuning=True)
    train(given.data, given.prepared, given.start, given.out, plan, (given.size[0], given.size[1]))
