"""C-Net: an encoder, cross convolutions and a dual-branch decoder."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.core.arrays import Size
from perception_nodes.core.model_file import Preprocessing
from perception_nodes.lanes.model.targets import STRIDE, WARPS
from perception_nodes.models.backbones import BACKBONES
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import ConvNorm, normalise, separable, upsample
from perception_nodes.models.losses import binary_loss, weighted_mean


class CrossConvolution(nn.Module):
    """Three 1-D convolutions, each over a whole axis: a point sees its channels, row and column."""

    def __init__(self, channels: int, height: int, width: int) -> None:
        super().__init__()
        self.channels = nn.Conv2d(channels, channels, 1, bias=False)
        self.height = nn.Linear(height, height, bias=False)
        self.width = nn.Linear(width, width, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        merged = self.channels(x) + self.height(x.transpose(2, 3)).transpose(2, 3) + self.width(x)
        return x + functional.relu(self.norm(merged))


class DualBranchUpsampling(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            nn.ConvTranspose2d(inputs, outputs, 3, 2, padding=1, output_padding=1),
            nn.ReLU(),
            ConvNorm(outputs, outputs, (3, 1)),
            ConvNorm(outputs, outputs, (1, 3), relu=False),
        )
        self.side = ConvNorm(inputs, outputs, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.main(x) + upsample(self.side(x)))


class Network(BaseNetwork):
    """Its maps, at a quarter of the input's size, are those that `targets` describes."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {"encoder": "mobile-slim", "cross_convolutions": 2, "decoder": [32, 24, 16], "size": WARPS.size},
        "paper": {"encoder": "vgg16", "cross_convolutions": 2, "decoder": [256, 128, 64, 32, 16], "size": (512, 256)},
    }
    outputs = ("scores", "steps")

    def __init__(
        self, cross_convolutions: int, decoder: list[int], encoder: str = "mobile-slim", size: Size = WARPS.size
    ) -> None:
        """`decoder` gives the width of each upsampling block; there are three to five."""
        super().__init__()
        self.preprocessing = Preprocessing((size[0], size[1]))
        self.encoder = BACKBONES[encoder]()
        *skips, deepest = self.encoder.widths
        width, height = (side // 32 for side in self.preprocessing.size)
        self.association = nn.Sequential(*(CrossConvolution(deepest, height, width) for _ in range(cross_convolutions)))
        # Each block's input is the previous block's output with the encoder's map of that size.
        inputs = [deepest, *(up + skip for up, skip in zip(decoder, [*reversed(skips), 0], strict=False))]
        self.decoder = nn.ModuleList(DualBranchUpsampling(*pair) for pair in zip(inputs, decoder, strict=False))
        step = STRIDE // (32 >> len(decoder))  # a decoder that goes finer than the grid is gathered back onto it
        self.head = nn.Sequential(ConvNorm(inputs[-1], 16, 2 * step - 1, step), separable(16, 16), nn.Conv2d(16, 5, 1))

    def raw(self, images: Tensor) -> Tensor:
        *skips, x = self.encoder(normalise(images))
        x = self.association(x)
        for block in self.decoder:
            x = torch.cat([block(x), skips.pop()], 1) if skips else block(x)
        maps: Tensor = self.head(x)
        return maps.float()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.raw(images)
        return maps[:, :3].sigmoid(), maps[:, 3:]

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        return self.costs(self.raw(images), targets)

    @staticmethod
    def costs(raw: Tensor, targets: Batch) -> dict[str, Tensor]:
        line, ego, blocked, offset, slope = raw.unbind(1)
        near_line = targets["step_weight"]
        return {
            "line": 8 * binary_loss(line, targets["line"], targets["line_weight"], 1.5),
            "ego": binary_loss(ego, targets["ego"], targets["ego_weight"]),
            "blocked": 3 * binary_loss(blocked, targets["blocked"], targets["blocked_weight"], 2.0),
            "offset": weighted_mean(_huber(offset, targets["offset"]), near_line),
            "slope": weighted_mean(_huber(slope, targets["slope"]), near_line),
        }


def _huber(values: Tensor, target: Tensor) -> Tensor:
    return functional.smooth_l1_loss(values, target, reduction="none", beta=0.1)
