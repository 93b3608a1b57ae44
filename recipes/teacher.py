"""A teacher that learns beside a lane or edge network, on the same batches, and labels what the labels leave open.

It is a copy of the student whose encoder also sees the frozen features of DINOv2-small (Oquab et al., 2023).
"""

import copy
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import ConvNorm, upsample
from perception_nodes.models.losses import binary_loss, weighted_mean
from perception_nodes.models.mobilenet import Backbone

DINO_WEIGHTS = "facebook/dinov2-small"
WIDTH, HEADS, PATCH, TAPS = 384, 6, 14, (2, 5, 8, 11)


class Dino:
    """Frozen, so it is no module: checkpoints and the optimiser do not see it."""

    def __init__(self, weights: dict[str, Tensor], device: torch.device) -> None:
        kind = torch.bfloat16 if device.type == "cuda" else torch.float32
        self.weights = {name: value.to(device, kind) for name, value in weights.items()}
        self.places = cache(self._places)

    def _places(self, rows: int, columns: int) -> Tensor:
        places = self.weights["embeddings.position_embeddings"]
        grid = places[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2).float()
        grid = functional.interpolate(grid, (rows, columns), mode="bicubic").to(places.dtype)
        return torch.cat([places[:, :1], grid.flatten(2).transpose(1, 2)], 1)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _block(self, x: Tensor, name: str) -> Tensor:
        y = functional.layer_norm(x, [WIDTH], *self._pair(f"{name}.norm1"), 1e-6)
        query, key, value = (
            functional.linear(y, *self._pair(f"{name}.attention.attention.{part}"))
            .unflatten(2, (HEADS, -1))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        y = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        y = functional.linear(y, *self._pair(f"{name}.attention.output.dense"))
        x = torch.addcmul(x, y, self.weights[f"{name}.layer_scale1.lambda1"])
        y = functional.layer_norm(x, [WIDTH], *self._pair(f"{name}.norm2"), 1e-6)
        y = functional.gelu(functional.linear(y, *self._pair(f"{name}.mlp.fc1")))
        y = functional.linear(y, *self._pair(f"{name}.mlp.fc2"))
        return torch.addcmul(x, y, self.weights[f"{name}.layer_scale2.lambda1"])

    @torch.no_grad()
    def __call__(self, x: Tensor) -> Tensor:
        """Features at stride 16, for a normalised BGR batch."""
        rows, columns = x.shape[2] // 16, x.shape[3] // 16
        first = self.weights["embeddings.cls_token"]
        with torch.autocast(x.device.type, enabled=False):
            x = functional.interpolate(x.flip(1), (rows * PATCH, columns * PATCH), mode="bilinear").to(first.dtype)
            x = functional.conv2d(x, *self._pair("embeddings.patch_embeddings.projection"), stride=PATCH)
            x = torch.cat([first.expand(len(x), -1, -1), x.flatten(2).transpose(1, 2)], 1) + self.places(rows, columns)
            taps = []
            for layer in range(TAPS[-1] + 1):
                x = self._block(x, f"encoder.layer.{layer}")
                if layer in TAPS:
                    taps.append(functional.layer_norm(x[:, 1:], [WIDTH]))
        return torch.unflatten(torch.cat(taps, 2), 1, (rows, columns)).permute(0, 3, 1, 2)


class Informed(Backbone):
    """An encoder with DINOv2's features added to its maps at strides 4 to 32. At first they add nothing."""

    def __init__(self, encoder: Backbone, dino: Dino) -> None:
        super().__init__(list(encoder.stages), encoder.widths)
        self.dino = lambda x: dino(x)  # a copy of this module shares it
        self.gather = nn.Sequential(nn.Dropout2d(0.15), ConvNorm(WIDTH * len(TAPS), 128), ConvNorm(128, 64, 3))
        self.mix = nn.ModuleList(nn.Sequential(ConvNorm(64 + w, 64, 3), ConvNorm(64, 64, 3)) for w in self.widths[1:])
        self.add = nn.ModuleList(nn.Conv2d(64, width, 1, bias=False) for width in self.widths[1:])
        for value in self.add.parameters():
            nn.init.zeros_(value)

    def forward(self, x: Tensor) -> list[Tensor]:
        maps, known = super().forward(x), self.gather(self.dino(x))
        for level in (4, 3, 2, 1):
            guide = functional.avg_pool2d(known, 2) if level == 4 else known if level == 3 else upsample(known)
            mixed = self.mix[level - 1](torch.cat([guide, maps[level]], 1))
            maps[level] = maps[level] + self.add[level - 1](mixed)
            known = known if level == 4 else mixed
        return maps


class Lesson(BaseNetwork):
    def __init__(self, task: str, student: Any, dino: Dino) -> None:
        super().__init__()
        self.student, self.teacher = student, copy.deepcopy(student)
        self.teacher.encoder = Informed(self.teacher.encoder, dino)
        self.copying: Any = {"lanes": _copy_lanes, "edges": _copy_edges}[task]

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        found, taught = self.student.raw(images), self.teacher.raw(images)
        own = {f"teacher_{name}": loss for name, loss in self.teacher.costs(taught, targets).items()}
        return {**self.student.costs(found, targets), **own, "copying": self.copying(found, taught, targets)}


def _copy_lanes(found: Tensor, taught: Tensor, targets: Batch) -> Tensor:
    line, ego, blocked = taught.detach()[:, :3].sigmoid().unbind(1)
    on_road = functional.max_pool2d(ego, 9, 1, 4) + functional.max_pool2d(line, 9, 1, 4)
    steps = (found[:, 3:] - taught.detach()[:, 3:]).abs().sum(1) / (1 + taught.detach()[:, 4].abs())
    return (
        8 * binary_loss(found[:, 0], line, 1.3 - targets["line_weight"])
        + 0.5 * binary_loss(found[:, 1], ego, 1.3 - targets["ego_weight"])
        + binary_loss(found[:, 2], blocked, on_road)
        + 0.5 * weighted_mean(steps, line * (line > 0.2))
    )


def _copy_edges(found: tuple[Tensor, Tensor], taught: tuple[Tensor, Tensor], targets: Batch) -> Tensor:
    edges, space = taught[0].detach()[:, 0].sigmoid(), taught[1].detach().softmax(1)
    surprise = -(space * found[1].log_softmax(1)).sum(1)
    return 24 * binary_loss(found[0][:, 0], edges, torch.ones_like(edges)) + 0.7 * weighted_mean(
        surprise, 1.0 * (targets["space_weight"] == 0)
    )
