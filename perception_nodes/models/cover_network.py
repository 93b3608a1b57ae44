"""A very small U-Net that finds where the lens is covered. It serves every task."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.core.arrays import Size
from perception_nodes.core.model_file import Preprocessing
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import ConvNorm, Residual, normalise, separable, upsample
from perception_nodes.models.losses import OUT_OF_PLAY, binary_loss
from perception_nodes.models.mobilenet import Backbone

WORST_CELLS = 6  # So many cells with a high score are enough for a false stop.


class Network(BaseNetwork):
    """`covered` has a quarter of the input's size, and two maps: what is hidden by anything, and what by a raindrop."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {"fast": {"size": (192, 128)}}
    outputs = ("covered",)

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.preprocessing = Preprocessing((size[0], size[1]))
        self.colour = nn.Conv2d(3, 8, 2, 2)
        self.detail = nn.Conv2d(3, 8, 4, 2, 1, bias=False)
        stages: list[nn.Module] = [
            ConvNorm(16, 16, 3, 2),
            ConvNorm(16, 32, 3, 2),
            nn.Sequential(separable(32, 48, 2), separable(48, 48), separable(48, 48, dilation=2)),
        ]
        self.encoder = Backbone(stages, [16, 32, 48])
        # A plain floor and a cover look alike close up. Only the whole picture tells them apart, and it costs little.
        self.overview = nn.Sequential(ConvNorm(48, 96, 3, 2), Residual(96), Residual(96), ConvNorm(96, 48, relu=False))
        self.borders = nn.ModuleList([Residual(32), Residual(48)])
        self.context = nn.Sequential(nn.Conv2d(48, 32, 1), nn.ReLU(), nn.Conv2d(32, 48, 1))
        self.deep = nn.Sequential(separable(48, 48, dilation=3), separable(48, 32))
        self.middle = separable(32, 16)
        self.head = nn.Sequential(separable(16, 16), nn.Conv2d(16, 2, 1))

    def raw(self, images: Tensor) -> Tensor:
        x = normalise(images)
        # Plain asphalt differs from a cover by a grey level or two of texture. Filters without a mean respond to
        # texture alone, and the logarithm makes faint texture count as much as strong edges.
        with torch.autocast(x.device.type, enabled=False):
            filters = self.detail.weight - self.detail.weight.mean((2, 3), keepdim=True)
            texture = torch.log(0.2 + 58 * functional.conv2d(x, filters, None, 2, 1).abs())
        fine, middle, deep = self.encoder(torch.cat([self.colour(x).float(), texture], 1))
        middle, deep = self.borders[0](middle), self.borders[1](deep)
        deep = self.deep(deep + self.context(deep.mean((2, 3), keepdim=True)) + upsample(self.overview(deep)))
        logits: Tensor = self.head(fine + upsample(self.middle(middle + upsample(deep))))
        return logits.float()

    def forward(self, images: Tensor) -> tuple[Tensor]:
        return (self.raw(images).sigmoid(),)

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        """Each picture also counts alike, for its worst false alarm and for the share of a cover that is missed."""
        logits, covered = self.raw(images), targets["covered"]
        clear = 1 - functional.max_pool2d(covered[:, :1], 7, 1, 3)
        alarms = functional.softplus((logits - OUT_OF_PLAY * (1 - clear)).flatten(2).topk(WORST_CELLS).values)
        hidden = covered * targets["weight"]
        misses = (functional.softplus(-logits) * hidden).sum((2, 3)) / (hidden.sum((2, 3)) + WORST_CELLS)
        return {
            "covered": binary_loss(logits, covered, targets["weight"], 1.5),
            "alarms": 0.15 * alarms.mean(),
            "misses": 0.3 * misses.mean(),
        }
