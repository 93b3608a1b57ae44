"""The switch classifier: ResNeXt with CBAM in each block, multiscale attention and a triplet loss."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.core.arrays import Size
from perception_nodes.core.model_file import Preprocessing
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import ConvNorm, shortcut
from perception_nodes.models.mobilenet import Backbone
from perception_nodes.rail.switch_patches import CLASSES, SIZE

MARGIN = 0.3
EMBEDDING = 64


class CBAM(nn.Module):
    """Attention to channels, and then to places."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = max(8, width // 16)
        self.channels = nn.Sequential(nn.Conv2d(width, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, width, 1))
        self.places = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        pooled = x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True)
        x = x * torch.sigmoid(self.channels(pooled[0]) + self.channels(pooled[1]))
        return x * torch.sigmoid(self.places(torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)))


class ResNeXtBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, groups: int, stride: int) -> None:
        super().__init__()
        hidden = outputs // 2
        self.body = nn.Sequential(
            ConvNorm(inputs, hidden),
            ConvNorm(hidden, hidden, 3, stride, groups=groups),
            ConvNorm(hidden, outputs, relu=False),
            CBAM(outputs),
        )
        self.shortcut = shortcut(inputs, outputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.body(x) + self.shortcut(x))


class MultiscaleAttention(nn.Module):
    """Three dilated convolutions side by side, then CBAM, added back to the input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(ConvNorm(width, width // 4, 3, dilation=rate) for rate in (1, 2, 3))
        self.merge = nn.Sequential(CBAM(3 * (width // 4)), ConvNorm(3 * (width // 4), width, relu=False))

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.merge(torch.cat([branch(x) for branch in self.branches], 1)))


def triplet_loss(embeddings: Tensor, classes: Tensor) -> Tensor:
    """Over every triplet in a batch: a patch should lie nearer to its own class than to another, by the margin."""
    unit = functional.normalize(embeddings, dim=1)
    distances = (unit[:, None] - unit[None]).square().sum(2)
    same = (classes[:, None] == classes[None]).float()
    triplets = (same - torch.eye(len(same), device=same.device))[:, :, None] * (1 - same)[:, None]
    excess = functional.relu(distances[:, :, None] - distances[:, None] + MARGIN)
    return (excess * triplets).sum() / triplets.sum().clamp(min=1)


class Network(BaseNetwork):
    """`direction` holds the probabilities of left, right and none."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {"stem": 32, "widths": [64, 96, 128], "blocks": [2, 2, 2], "groups": 2, "size": SIZE},
        "paper": {
            "stem": 64,
            "widths": [256, 512, 1024, 2048],
            "blocks": [3, 4, 6, 3],
            "groups": 32,
            "size": (224, 224),
        },
    }
    outputs = ("direction",)

    def __init__(self, stem: int, widths: list[int], blocks: list[int], groups: int, size: Size) -> None:
        super().__init__()
        self.preprocessing = Preprocessing((size[0], size[1]))
        stages: list[nn.Module] = [ConvNorm(3, stem, 7, 2)]
        for inputs, width, count in zip([stem, *widths], widths, blocks, strict=False):
            rest = (ResNeXtBlock(width, width, groups, 1) for _ in range(count - 1))
            stages.append(nn.Sequential(ResNeXtBlock(inputs, width, groups, 2), *rest))
        self.encoder = Backbone(stages, [stem, *widths])
        self.attention = MultiscaleAttention(widths[-1])
        # Columns are kept apart: which rail has the gap is the whole question.
        self.embed = nn.Linear(widths[-1] * (size[0] >> len(stages)), EMBEDDING)
        self.classify = nn.Linear(EMBEDDING, len(CLASSES))

    def raw(self, images: Tensor) -> tuple[Tensor, Tensor]:
        x = images.permute(0, 3, 1, 2).float()
        # Track in shadow has little contrast, so each patch is brought to the same.
        x = x - x.mean((2, 3), keepdim=True)
        x = x / (x.abs().mean((1, 2, 3), keepdim=True) + 2)
        embeddings = self.embed(self.attention(self.encoder(x)[-1]).mean(2).flatten(1))
        return self.classify(functional.relu(embeddings)).float(), embeddings.float()

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """The mirror image is read too, so a mirrored switch gives exactly the opposite answer."""
        plain, mirrored = self.raw(torch.cat([images, images.flip(2)]))[0].softmax(1).chunk(2)
        return ((plain + mirrored[:, [1, 0, 2]]) / 2,)

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        logits, embeddings = self.raw(images)
        return {
            "direction": functional.cross_entropy(logits, targets["kind"].long()),
            "triplet": 0.3 * triplet_loss(embeddings, targets["kind"]),
        }
