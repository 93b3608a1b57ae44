"""The `fast` presets' encoder: the front of MobileNetV4-Conv-Small (Qin et al., 2024).

It has only convolutions and ReLU, which ONNX Runtime runs near a core's peak rate.
"""

import torch
from torch import Tensor, nn

from perception_nodes.models.layers import ConvNorm

IMAGENET_WEIGHTS = "timm/mobilenetv4_conv_small.e2400_r224_in1k"


class Bottleneck(nn.Module):
    """An inverted bottleneck; `first` and `middle` are depthwise kernel sizes, 0 for none."""

    def __init__(self, inputs: int, hidden: int, outputs: int, first: int, middle: int, stride: int = 1) -> None:
        super().__init__()
        self.dw_start = ConvNorm(inputs, inputs, first, groups=inputs, relu=False) if first else nn.Identity()
        self.pw_exp = ConvNorm(inputs, hidden)
        self.dw_mid = ConvNorm(hidden, hidden, middle, stride, groups=hidden) if middle else nn.Identity()
        self.pw_proj = ConvNorm(hidden, outputs, relu=False)
        self.residual = stride == 1

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(x))))
        return x + y if self.residual else y


class Backbone(nn.Module):
    """An encoder that returns one map for each of its stages, at strides 2 to 32."""

    def __init__(self, stages: list[nn.Module], widths: list[int]) -> None:
        super().__init__()
        self.stages, self.widths = nn.ModuleList(stages), widths

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return maps


class MobileEncoder(Backbone):
    """`slim` halves the two costliest early layers."""

    def __init__(self, slim: bool) -> None:
        stem, hidden = (16, 48) if slim else (32, 96)
        stages: list[nn.Module] = [
            ConvNorm(3, stem, 3, 2),
            nn.Sequential(ConvNorm(stem, 32, 3, 2), ConvNorm(32, 32)),
            nn.Sequential(ConvNorm(32, hidden, 3, 2), ConvNorm(hidden, 64)),
            nn.Sequential(
                Bottleneck(64, 192, 96, 5, 5, 2),
                *(Bottleneck(96, 192, 96, 0, 3) for _ in range(4)),
                Bottleneck(96, 384, 96, 3, 0),
            ),
            nn.Sequential(Bottleneck(96, 576, 128, 3, 3, 2), Bottleneck(128, 512, 128, 5, 5)),
        ]
        super().__init__(stages, [stem, 32, 64, 96, 128])

    def load_imagenet(self, published: dict[str, Tensor]) -> None:
        """Take the tensors of IMAGENET_WEIGHTS. A slim layer keeps the channels that count most."""
        state = {}
        for name in self.state_dict():
            _, stage, rest = name.split(".", 2)
            if stage == "0":
                source = rest.replace("conv.", "conv_stem.").replace("bn.", "bn1.")
            else:
                source = f"blocks.{int(stage) - 1}." + (rest.replace("bn.", "bn1.") if stage in "12" else rest)
            state[name] = published[source]
        state["stages.0.conv.weight"] = state["stages.0.conv.weight"].flip(1)  # RGB to BGR
        for layer, reader in (("stages.0.", "stages.1.0.conv.weight"), ("stages.2.0.", "stages.2.1.conv.weight")):
            influence = state[layer + "bn.weight"].abs() * state[reader].transpose(0, 1).flatten(1).norm(dim=1)
            kept = torch.topk(influence, self.state_dict()[reader].shape[1]).indices
            state[reader] = state[reader][:, kept]
            state |= {name: value[kept] for name, value in state.items() if name.startswith(layer) and value.ndim}
        self.load_state_dict(state)
