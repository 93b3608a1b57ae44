"""What makes a training step faster on a CPU, without changing what the network computes."""

import ctypes
import platform

import torch
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx
from torch.nn import functional

from perception_nodes.models.layers import ConvNorm

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # These are from glibc's malloc.h.


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # Every supported release of torch has this, and only the newest have a public way to ask.
    return bool(torch.cpu._is_avx512_bf16_supported())


def keep_freed_memory() -> None:
    """By default glibc hands each large tensor back to the system, and the next step pays for its pages again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def fold_norms(module: nn.Module) -> None:
    """Train a module on with the statistics that its batch norms have now. Its tensors keep their names.

    This suits weights that are trained already. It also keeps a few frames of one camera from shifting the statistics.
    """
    for name, child in module.named_children():
        if isinstance(child, ConvNorm):
            setattr(module, name, _Folded(child))
        else:
            fold_norms(child)


class _Folded(nn.Module):
    """A ConvNorm whose norm scales the few weights, and not the many activations."""

    def __init__(self, layer: ConvNorm) -> None:
        super().__init__()
        self.conv, self.bn, self.relu = layer.conv, layer.bn, layer.relu
        # oneDNN has no fast gradient for these depthwise kernels. They hold few weights, so they stay as they are.
        slow = self.conv.kernel_size == (5, 5) or self.conv.stride == (2, 2)
        self.fixed = slow and self.conv.groups == self.conv.in_channels == self.conv.out_channels
        if self.fixed:
            self.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        conv, norm = self.conv, self.bn
        assert norm.running_var is not None and norm.running_mean is not None
        scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        weight, bias = conv.weight * scale[:, None, None, None], norm.bias - scale * norm.running_mean
        if self.fixed:
            x = _FixedDepthwise.apply(x, weight, bias, conv.stride[0])
        else:
            x = functional.conv2d(x, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups)
        return x.relu_() if self.relu else x


class _FixedDepthwise(torch.autograd.Function):
    """The input's gradient is itself a convolution, with the kernel turned round, and that has a fast path."""

    @staticmethod
    def forward(context: FunctionCtx, x: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
        context.kept = weight, stride, x.shape  # type: ignore[attr-defined]
        return functional.conv2d(x, weight, bias, stride, weight.shape[2] // 2, groups=len(weight))

    @staticmethod
    def backward(context: FunctionCtx, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        (gradient,), (weight, stride, shape) = gradients, context.kept  # type: ignore[attr-defined]
        if stride > 1:
            spread = torch.empty(shape, dtype=gradient.dtype, device=gradient.device, memory_format=torch.channels_last)
            spread.zero_()[:, :, ::stride, ::stride] = gradient
            gradient = spread
        turned = weight.flip(2, 3).to(gradient.dtype)
        return functional.conv2d(gradient, turned, padding=weight.shape[2] // 2, groups=len(weight)), None, None, None
