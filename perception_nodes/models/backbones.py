"""The backbones that any task may choose by name."""

from collections.abc import Callable
from functools import partial

from torch import nn

from perception_nodes.models.layers import ConvNorm
from perception_nodes.models.mobilenet import Backbone, MobileEncoder

Backbones = dict[str, Callable[[], Backbone]]


def vgg16() -> Backbone:
    """VGG-16's thirteen convolutions, with batch norm."""
    widths = [64, 128, 256, 512, 512]
    stages: list[nn.Module] = [
        nn.Sequential(ConvNorm(inputs, width, 3), *(ConvNorm(width, width, 3) for _ in range(more)), nn.MaxPool2d(2))
        for inputs, width, more in zip([3, *widths], widths, (1, 1, 2, 2, 2), strict=False)
    ]
    return Backbone(stages, widths)


BACKBONES: Backbones = {
    "mobile": partial(MobileEncoder, slim=False),
    "mobile-slim": partial(MobileEncoder, slim=True),
    "vgg16": vgg16,
}
