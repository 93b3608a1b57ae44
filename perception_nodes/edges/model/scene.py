"""The branch that reads the scene's layout from the encoder's maps: how near each cell is, and what kind of space."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.models.layers import ConvNorm, upsample
from perception_nodes.models.losses import weighted_mean

SLOPE_STEPS_CELLS = 1, 2, 4, 8
LEVEL_WEIGHT = 0.1


class SceneBranch(nn.Module):
    """From the maps at strides 4 to 32 to five at stride 4.

    They are log nearness, a correction of each `space` logit, and the logit of standing in front of both sides.
    """

    def __init__(self, inputs: list[int], widths: list[int]) -> None:
        super().__init__()
        top = widths[-1]
        self.laterals = nn.ModuleList(ConvNorm(*pair, relu=False) for pair in zip(inputs, widths, strict=True))
        self.gather = ConvNorm(widths[-2], top, 3, 2, relu=False)
        self.height = nn.Conv2d(1, top, 1, bias=False)
        self.wide = nn.ModuleList(ConvNorm(top, top, 3, dilation=dilation) for dilation in (1, 2, 3))
        self.whole, self.rows = nn.Conv2d(top, top, 1), nn.Conv2d(top, top, (3, 1), padding=(1, 0))
        self.narrow = nn.ModuleList(ConvNorm(widths[i + 1], widths[i], relu=False) for i in range(len(widths) - 1))
        self.blocks = nn.ModuleList(ConvNorm(width, width, 3) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 1 + 3 + 1, 1)
        # The layout comes from the coarse levels, so each has a short way to the output.
        self.coarse = nn.Conv2d(widths[-2], 1 + 3 + 1, 1)
        for value in (*self.head.parameters(), *self.coarse.parameters()):
            nn.init.zeros_(value)

    def forward(self, maps: list[Tensor]) -> Tensor:
        laterals = [lateral(each) for lateral, each in zip(self.laterals, maps, strict=True)]
        x = laterals[-1] + self.gather(functional.relu(laterals[-2]))
        # Convolutions do not know where they are, and what is lower in a picture is mostly nearer.
        ones = torch.ones_like(x[:1, :1, :, :1], dtype=torch.float32)
        x = functional.relu(x + self.height(4 * (ones.cumsum(2) - 0.5) / ones.sum(2, keepdim=True) - 2))
        x = x + self.wide[0](x)
        by_row = x.mean(3, keepdim=True)
        x = x + (self.rows(by_row) + self.whole(by_row.mean(2, keepdim=True)))
        for layer in self.wide[1:]:
            x = x + layer(x)
        levels = []
        for level in reversed(range(len(self.blocks))):
            x = self.blocks[level](functional.relu(laterals[level] + upsample(self.narrow[level](x))))
            levels.append(x)
        scene: Tensor = self.head(x).float() + upsample(self.coarse(levels[0]).float(), 4)
        return scene


def nearness_loss(found: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The error in log nearness, whatever each picture's scale, and in its slopes (Ranftl et al., 2020).

    All three are batch x row x column. The slopes make steps sharp, and keep texture out of flat surfaces.
    """
    error = found - target
    level = (error * weight).sum((1, 2), keepdim=True) / weight.sum((1, 2), keepdim=True).clamp(min=1)
    loss = weighted_mean((error - level).abs() + LEVEL_WEIGHT * level.abs(), weight)
    for step in SLOPE_STEPS_CELLS:
        errors, weights = error[:, ::step, ::step], weight[:, ::step, ::step]
        down = weighted_mean(errors.diff(dim=1).abs(), torch.minimum(weights[:, 1:], weights[:, :-1]))
        across = weighted_mean(errors.diff(dim=2).abs(), torch.minimum(weights[:, :, 1:], weights[:, :, :-1]))
        loss = loss + 0.5 * (down + across)
    return loss
