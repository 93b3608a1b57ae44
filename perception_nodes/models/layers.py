"""Small layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

INPUT_MEAN, INPUT_SPREAD = 114, 58  # These are grey levels.


class ConvNorm(nn.Module):
    """Convolution, batch norm and ReLU. The attribute names are those of the ImageNet weights."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int | tuple[int, int] = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        dilation: int = 1,
        relu: bool = True,
    ) -> None:
        super().__init__()
        rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
        padding = rows // 2 * dilation, columns // 2 * dilation
        self.conv = nn.Conv2d(inputs, outputs, (rows, columns), stride, padding, dilation, groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        x = self.bn(self.conv(x))
        return functional.relu(x) if self.relu else x


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(ConvNorm(width, width, 3, dilation=dilation), ConvNorm(width, width, relu=False))

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = x + self.body(x)
        return total


def separable(inputs: int, outputs: int, stride: int = 1, *, dilation: int = 1, relu: bool = True) -> nn.Sequential:
    depthwise = ConvNorm(inputs, inputs, 3, stride, groups=inputs, dilation=dilation, relu=False)
    return nn.Sequential(depthwise, ConvNorm(inputs, outputs, relu=relu))


def shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    same = inputs == outputs and stride == 1
    return nn.Identity() if same else ConvNorm(inputs, outputs, 1, stride, relu=False)


def upsample(x: Tensor, factor: int = 2) -> Tensor:
    # Autocast would widen to float32 first, which costs more than the layers around it.
    with torch.autocast(x.device.type, enabled=False):
        result: Tensor = functional.interpolate(x, scale_factor=float(factor), mode="bilinear")
    return result


def normalise(images: Tensor) -> Tensor:
    """BGR pictures as OpenCV holds them (batch, row, column, colour; 0 to 255) to network input."""
    return (images.permute(0, 3, 1, 2).float() - INPUT_MEAN) * (1 / INPUT_SPREAD)
