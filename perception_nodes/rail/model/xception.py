"""Sep_ECA, and the Xception encoder that the paper builds from it."""

from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.models.layers import ConvNorm, separable, shortcut
from perception_nodes.models.mobilenet import Backbone


class SepECA(nn.Module):
    """A separable convolution with efficient channel attention and LeakyReLU."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.convolve = separable(inputs, outputs, stride, relu=False)
        self.attend = nn.Conv1d(1, 1, 5, padding=2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = self.convolve(x)
        attention = self.attend(x.mean((2, 3))[:, None]).sigmoid()
        return functional.leaky_relu(x * attention[:, 0, :, None, None], 0.1)


class Block(nn.Module):
    """Three Sep_ECA beside a shortcut. The last one strides where Xception would pool."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(SepECA(inputs, outputs), SepECA(outputs, outputs), SepECA(outputs, outputs, stride))
        self.shortcut = shortcut(inputs, outputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.body(x) + self.shortcut(x)
        return total


def xception() -> Backbone:
    stages: list[nn.Module] = [
        nn.Sequential(ConvNorm(3, 32, 3, 2), ConvNorm(32, 64, 3)),
        Block(64, 128, 2),
        Block(128, 256, 2),
        nn.Sequential(Block(256, 728, 2), *(Block(728, 728) for _ in range(8))),
        nn.Sequential(Block(728, 1024, 2), SepECA(1024, 1536), SepECA(1536, 2048)),
    ]
    return Backbone(stages, [64, 128, 256, 728, 2048])
