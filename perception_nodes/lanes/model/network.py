"""C-Net: an encoder, cross convolutions and a dual-branch decoder."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.core.arrays import Size
from perception_nodes.core.model_file import Preprocessing
from perception_nodes.lanes.maps import from_row_steps
from perception_nodes.lanes.model.targets import STRIDE, WARPS
from perception_nodes.models.backbones import BACKBONES
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import ConvNorm, normalise, separable, upsample
from perception_nodes.models.losses import binary_loss, stopping_loss, weighted_mean
from perception_nodes.models.mobilenet import Bottleneck

HEADS = {"rows": (16, 5), "curves": (32, 8)}  # Each has a hidden width, and a number of maps.
CURVES = {"cross_convolutions": 2, "head": "curves"}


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
    """Its maps, at a quarter of the input's size, are those that `lanes/maps.py` describes."""

    suits_integers = True
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {"encoder": "mobile-slim", "decoder": [32, 24, 16], "size": WARPS.size, **CURVES},
        "paper": {"encoder": "vgg16", "decoder": [256, 128, 64, 32, 16], "size": (512, 256), **CURVES},
    }

    def __init__(
        self,
        cross_convolutions: int,
        decoder: list[int],
        encoder: str = "mobile-slim",
        size: Size = (384, 256),
        head: str = "rows",
        bottlenecks: list[int] | None = None,
    ) -> None:
        """`decoder` gives the width of each upsampling block; there are three to five.

        The `head` is `curves`, or `rows` as in model files of 0.1.0, whose arguments are the defaults here.
        `bottlenecks` gives the hidden width of each of a mobile encoder's blocks, where they were pruned.
        """
        super().__init__()
        self.preprocessing = Preprocessing((size[0], size[1]))
        self.encoder = BACKBONES[encoder]()
        if bottlenecks:
            blocks = [block for block in self.encoder.modules() if isinstance(block, Bottleneck)]
            for block, hidden in zip(blocks, bottlenecks, strict=True):
                _narrow(block, hidden)
        *skips, deepest = self.encoder.widths
        width, height = (side // 32 for side in self.preprocessing.size)
        self.association = nn.Sequential(*(CrossConvolution(deepest, height, width) for _ in range(cross_convolutions)))
        # Each block's input is the previous block's output with the encoder's map of that size.
        inputs = [deepest, *(up + skip for up, skip in zip(decoder, [*reversed(skips), 0], strict=False))]
        self.decoder = nn.ModuleList(DualBranchUpsampling(*pair) for pair in zip(inputs, decoder, strict=False))
        step = STRIDE // (32 >> len(decoder))  # a decoder that goes finer than the grid is gathered back onto it
        hidden, maps = HEADS[head]
        gather = ConvNorm(inputs[-1], hidden, 2 * step - 1, step)
        self.head = nn.Sequential(gather, separable(hidden, hidden), nn.Conv2d(hidden, maps, 1))
        self.by_rows = head == "rows"
        self.outputs = "scores", "steps" if self.by_rows else "vectors"

    def _maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        *skips, x = self.encoder(normalise(images))
        x = self.association(x)
        for block in self.decoder:
            x = torch.cat([block(x), skips.pop()], 1) if skips else block(x)
        maps: Tensor = self.head(x).float()
        if maps.requires_grad:
            # The losses hand back a gradient in the default layout, which would double the time of a step on a CPU.
            maps.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
        scores = 3 if self.by_rows else 4
        return maps[:, :scores], maps[:, scores:]

    def raw(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the scores, and the vectors. Each is batch x map x row x column."""
        logits, rest = self._maps(images)
        return logits, torch.stack(from_row_steps(*rest.unbind(1)), 1) if self.by_rows else rest

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, rest = self._maps(images)
        return logits.sigmoid(), rest

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        logits, vectors = self.raw(images)
        line, ego, blocked, *edge = logits.unbind(1)
        near_line = targets["vector_weight"]
        errors = functional.smooth_l1_loss(vectors, targets["vectors"], reduction="none", beta=0.1)
        return {
            "line": 12 * binary_loss(line, targets["line"], targets["line_weight"], 1.5),
            "ego": 2 * binary_loss(ego, targets["ego"], targets["ego_weight"]),
            "blocked": 2 * binary_loss(blocked, targets["blocked"], targets["blocked_weight"], 1.5),
            "stopping": 0.6 * stopping_loss(blocked, targets["in_way"], targets["clear_way"]),
            "offset": 1.5 * weighted_mean(errors[:, :2].sum(1), near_line),
            "direction": 0.7 * weighted_mean(errors[:, 2:].sum(1), near_line),
            **({"edge": 0.6 * binary_loss(edge[0], targets["edge"], near_line)} if edge else {}),
        }


def _narrow(block: Bottleneck, hidden: int) -> None:
    block.pw_exp = ConvNorm(block.pw_exp.conv.in_channels, hidden)
    block.pw_proj = ConvNorm(hidden, block.pw_proj.conv.out_channels, relu=False)
    if isinstance(block.dw_mid, ConvNorm):
        before = block.dw_mid.conv
        block.dw_mid = ConvNorm(hidden, hidden, before.kernel_size[0], before.stride[0], groups=hidden)
