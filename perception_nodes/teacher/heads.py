"""The small heads that turn DINOv2's features into a class and a nearness for each cell."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.teacher.features import CHANNELS

# The order of the classes. The first three are the values of a `space` map.
STANDING, SKY, GROUND, VEHICLE = range(4)
CLASSES = 4
CELLS = 4  # The maps have this many along each side of a token.
GUIDE_PIXELS = 4 * CELLS  # The picture that guides the heads has this many along each side of a token.


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    padding = (kernel - stride + 1) // 2
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Heads(nn.Module):
    """The features say what is there, and the picture itself says where within a token its border runs."""

    def __init__(self, width: int = 112, fine: int = 16) -> None:
        super().__init__()
        self.reduce = nn.Sequential(_convolution(CHANNELS, width, 1), nn.Dropout2d(0.1))
        self.context = _convolution(width, width, 3)
        self.coarse = nn.Conv2d(width, CLASSES + 1, 1)
        self.spread = nn.Conv2d(width, fine * CELLS**2, 1)
        self.guide = _convolution(3, fine, 4, 4)
        self.refine = nn.Sequential(_convolution(2 * fine, fine, 3), nn.Conv2d(fine, CLASSES + 1, 3, padding=1))

    def forward(self, features: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        """Class logits, and the logarithm of inverse depth up to a constant, at CELLS times the features' size.

        `images` are BGR (batch, colour, row, column; 0 to 255), at GUIDE_PIXELS times the features' size.
        """
        tokens = self.reduce(features)
        tokens = tokens + self.context(tokens)
        cells = functional.pixel_shuffle(self.spread(tokens), CELLS)
        detail = self.refine(torch.cat([cells, self.guide((images - 114) / 58)], 1))
        maps = functional.interpolate(self.coarse(tokens).float(), scale_factor=float(CELLS), mode="bilinear") + detail
        return maps[:, :CLASSES], maps[:, CLASSES:]
