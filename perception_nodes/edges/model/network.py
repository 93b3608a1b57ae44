"""The multiscale edge network: separable residuals, top-guided fusion, eight-direction difference."""

from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.core.arrays import Size
from perception_nodes.core.model_file import Preprocessing
from perception_nodes.edges.model.scene import SceneBranch, nearness_loss
from perception_nodes.edges.model.targets import WARPS
from perception_nodes.models.backbones import BACKBONES
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import ConvNorm, normalise, separable, shortcut, upsample
from perception_nodes.models.losses import binary_loss, weighted_mean
from perception_nodes.models.mobilenet import Backbone


class SeparableResidual(nn.Module):
    """ResNet18's basic block with depthwise-separable convolutions."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(separable(inputs, outputs, stride), separable(outputs, outputs, relu=False))
        self.shortcut = shortcut(inputs, outputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.body(x) + self.shortcut(x))


def separable_resnet18() -> Backbone:
    widths = [64, 64, 128, 256, 512]
    stages: list[nn.Module] = [
        ConvNorm(3, 64, 7, 2),
        nn.Sequential(nn.MaxPool2d(3, 2, 1), SeparableResidual(64, 64), SeparableResidual(64, 64)),
        *(
            nn.Sequential(SeparableResidual(low, high, 2), SeparableResidual(high, high))
            for low, high in pairwise(widths[1:])
        ),
    ]
    return Backbone(stages, widths)


def eight_direction_difference(x: Tensor) -> Tensor:
    """The mean of |neighbour - centre| over the eight neighbours. The border repeats."""
    padded = functional.pad(x, (1, 1, 1, 1), mode="replicate")
    shifts = slice(None, -2), slice(1, -1), slice(2, None)
    neighbours = [padded[:, :, rows, columns] for rows in shifts for columns in shifts]
    del neighbours[4]
    total = (neighbours[0] - x).abs()
    for neighbour in neighbours[1:]:
        total = total + (neighbour - x).abs()
    return total * 0.125


class Difference(nn.Module):
    """Edge evidence at one scale, from the eight-direction difference of a few learned channels."""

    def __init__(self, inputs: int, channels: int, outputs: int, enabled: bool) -> None:
        super().__init__()
        self.enabled = enabled
        self.select = nn.Conv2d(inputs, channels, 1, bias=False)
        self.weigh = nn.Conv2d(channels, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = self.select(x)
        evidence: Tensor = self.weigh(eight_direction_difference(x) if self.enabled else x)
        return evidence


def scene_inputs(maps: list[Tensor], fused: list[Tensor]) -> list[Tensor]:
    """The encoder's maps from stride 4. The finest two also get the decoder's, which know where things end."""
    return [*(torch.cat([maps[level], fused[level]], 1) for level in (1, 2)), *maps[3:]]


class Network(BaseNetwork):
    """`strength` has the input's size. `space` (obstacle, sky, ground) has half of it, and the others a quarter.

    `nearness` is the logarithm of inverse depth, up to a constant for each picture. `front` is the probability of
    being nearer than what lies to the left and to the right, as a pole is.
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {"encoder": "mobile", "fusion": [16, 16, 32, 48, 64], "scene": [16, 32, 48, 96], "size": WARPS.size},
        "paper": {
            "encoder": "resnet18",
            "fusion": [64, 64, 128, 256, 256],
            "size": WARPS.size,
        },
    }

    def __init__(
        self,
        fusion: list[int],
        encoder: str = "mobile",
        guided: bool = True,
        size: Size = (448, 288),
        scene: list[int] | None = None,
        differences: bool = True,
    ) -> None:
        """`fusion` gives the fused maps' widths at strides 2 to 32, and `scene` those of its branch at 4 to 32.

        Without `scene` there is no nearness. The others are for ablations. Unless `guided`, no scale sees another
        and their predictions are added up. Without `differences`, the cascade takes the channels as they are.
        """
        super().__init__()
        self.outputs = ("strength", "space", "nearness", "front") if scene else ("strength", "space")
        self.preprocessing, self.guided = Preprocessing((size[0], size[1]), keep_aspect=True), guided
        self.encoder = (BACKBONES | {"resnet18": separable_resnet18})[encoder]()
        self.laterals = nn.ModuleList(ConvNorm(*pair) for pair in zip(self.encoder.widths, fusion, strict=True))
        # Sky and a pale wall look alike close up; the rest of the picture tells them apart.
        self.context = nn.Sequential(nn.Conv2d(self.encoder.widths[-1], 64, 1), nn.ReLU(), nn.Conv2d(64, fusion[-1], 1))
        self.guides = nn.ModuleList(ConvNorm(high, low, relu=False) for low, high in pairwise(fusion))
        self.blocks = nn.ModuleList([separable(fusion[0], fusion[0]), *(SeparableResidual(w, w) for w in fusion[1:])])
        # The three finest scales give evidence for each of the four pixels in a stride-2 cell.
        cascade = [Difference(fusion[level], 2 << level, 4, differences) for level in range(3)]
        self.differences = nn.ModuleList(cascade)
        widths = self.encoder.widths
        self.scene = SceneBranch([widths[1] + fusion[1], widths[2] + fusion[2], *widths[3:]], scene) if scene else None
        self.head = nn.Conv2d(fusion[0], 4 + 3, 1)
        # Start with edges rare, and a cell's four pixels alike, so that no chequered pattern must be unlearned.
        with torch.no_grad():
            for layer in (self.head, *(difference.weigh for difference in cascade)):
                layer.weight[:4] = layer.weight[0].clone()
            self.head.get_parameter("bias")[:4] = -2

    def fused(self, maps: list[Tensor]) -> list[Tensor]:
        """The decoder's maps, the finest first. Given only the encoder's coarsest maps, it gives only those."""
        top = self.laterals[-1](maps[-1]) + self.context(maps[-1].mean((2, 3), keepdim=True))
        fused = [self.blocks[-1](top)]
        for level, finer in zip(reversed(range(len(self.guides))), maps[-2::-1], strict=False):
            lateral, guide = self.laterals[level](finer), upsample(self.guides[level](fused[0]))
            # Unguided, the coarser scales bypass each block, so that they reach the head only as a sum.
            fused.insert(0, self.blocks[level](lateral + guide) if self.guided else self.blocks[level](lateral) + guide)
        return fused

    def raw(self, images: Tensor) -> tuple[Tensor, ...]:
        """The logits behind `outputs`."""
        maps = self.encoder(normalise(images))
        fused = self.fused(maps)
        cascade = self.differences[2](fused[2])
        for level in (1, 0):
            cascade = upsample(cascade) + self.differences[level](fused[level])
        head = self.head(fused[0])
        return functional.pixel_shuffle(cascade + head[:, :4], 2).float(), *self.layout(
            scene_inputs(maps, fused), head[:, 4:].float()
        )

    def layout(self, maps: list[Tensor], space: Tensor) -> tuple[Tensor, ...]:
        """The decoder's `space` as the scene branch corrects it, `nearness` and `front`, from `scene_inputs`."""
        if self.scene is None:
            return (space,)
        scene = self.scene(maps)
        return space + upsample(scene[:, 1:4]), scene[:, :1], scene[:, 4:]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        edges, space, *scene = self.raw(images)
        # Written out, because ONNX Runtime's softmax over channels is several times slower.
        odds = space.clamp(-30, 30).exp()
        found = edges.sigmoid(), odds / odds.sum(1, keepdim=True)
        return (*found, scene[0], scene[1].sigmoid()) if scene else found

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        return self.costs(self.raw(images), targets)

    @staticmethod
    def costs(raw: tuple[Tensor, ...], targets: Batch) -> dict[str, Tensor]:
        edges = 8 * binary_loss(raw[0][:, 0], targets["edges"] / 255, targets["edge_weight"] / 255, 6.0)
        return {"edges": edges, **layout_costs(raw[1:], targets)}


def layout_costs(layout: tuple[Tensor, ...], targets: Batch) -> dict[str, Tensor]:
    """The losses of what `Network.layout` gives."""
    obstacle, sky, ground = layout[0].contiguous().log_softmax(1).unbind(1)
    nll = -(
        targets["obstacle"] * obstacle
        + targets["sky"] * sky
        + targets["ground"] * ground
        + targets["not_sky"] * torch.logaddexp(obstacle, ground)
    )
    costs = {"space": weighted_mean(nll, targets["space_weight"])}
    if len(layout) > 1:
        costs["nearness"] = nearness_loss(layout[1][:, 0], targets["nearness"], targets["nearness_weight"])
        costs["front"] = 2 * binary_loss(layout[2][:, 0], targets["front"], targets["front_weight"], 2.0)
    return costs
