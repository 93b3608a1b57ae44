"""A very small U-Net that finds what stands on a straightened strip of track."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.core.arrays import Size
from perception_nodes.core.model_file import Preprocessing
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import ConvNorm, Residual, upsample
from perception_nodes.models.losses import binary_loss, stopping_loss
from perception_nodes.models.mobilenet import Backbone, MobileEncoder

BLACK_GREY_LEVELS = 10  # This is added before the logarithm, so that it does not blow up the noise in black.
CONTRAST_GAIN = 2.0  # It gives the input about the spread that the encoder was trained on.


class _Rectified(Residual):
    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(super().forward(x))


class Network(BaseNetwork):
    """`blocked` has a quarter of the strip's size, and holds logits. The strip may have any length."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {"size": (96, 96)},
        "far": {"size": (96, 96), "colour_gain": 3.0},
    }
    outputs = ("blocked",)

    def __init__(self, size: Size, colour_gain: float = 1.0) -> None:
        """Colours are made `colour_gain` times as strong, since blur and a codec leave little of a far person's."""
        super().__init__()
        self.colour_gain = colour_gain
        self.preprocessing = Preprocessing((size[0], size[1]), keep_aspect=True)
        self.encoder = Backbone([*MobileEncoder(slim=True).stages[:3]], [16, 32, 64])
        self.middle = nn.Sequential(ConvNorm(64, 48), _Rectified(48))
        self.deep = nn.Sequential(
            ConvNorm(48, 64, 3, 2), _Rectified(64), _Rectified(64, 2), _Rectified(64), ConvNorm(64, 48, relu=False)
        )
        self.fuse = nn.Sequential(ConvNorm(48, 48, 3), ConvNorm(48, 32, relu=False))
        self.head = nn.Sequential(ConvNorm(32, 16, 3), nn.Conv2d(16, 1, 1))

    def forward(self, images: Tensor) -> tuple[Tensor]:
        # A rock in shade differs from its ground by few grey levels, but by the same share as in the sun.
        light = torch.log(images.permute(0, 3, 1, 2).float() + BLACK_GREY_LEVELS)
        light = light - light.mean((2, 3), keepdim=True)
        if self.colour_gain != 1:
            light = self.colour_gain * light + (1 - self.colour_gain) * light.mean(1, keepdim=True)
        _, fine, middle = self.encoder(CONTRAST_GAIN * light)
        middle = self.middle(middle)
        return (self.head(fine + upsample(self.fuse(middle + upsample(self.deep(middle))))).float(),)

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        blocked = self(images)[0][:, 0]
        return {
            "blocked": 3 * binary_loss(blocked, targets["blocked"], targets["blocked_weight"], 1.5),
            "stopping": stopping_loss(blocked, targets["in_way"], targets["clear_way"]),
        }
