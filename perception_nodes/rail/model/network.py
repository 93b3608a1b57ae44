"""Track segmentation: Sep_ECA blocks, ASPP, a pixel decoder and mask classification."""

from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.core.arrays import Size
from perception_nodes.core.model_file import Preprocessing
from perception_nodes.models.backbones import BACKBONES
from perception_nodes.models.base import BaseNetwork, Batch
from perception_nodes.models.layers import ConvNorm, normalise, separable, upsample
from perception_nodes.models.losses import binary_loss, stopping_loss
from perception_nodes.rail.model.queries import MaskQueries, dice_loss
from perception_nodes.rail.model.targets import WARPS
from perception_nodes.rail.model.xception import SepECA, xception

# Neighbouring rows of a mask teach much the same, so the loss skips some. An odd step meets each upsampling phase.
MASK_ROW_STEP = 3
PART_SIZE = 256, 192  # The far track fits into this much of the input.
PART_COST = 0.5  # This weighs the losses on such a part against those on whole pictures.


class ASPP(nn.Module):
    """Dilated branches and global pooling, side by side."""

    def __init__(self, inputs: int, outputs: int, rates: list[int]) -> None:
        super().__init__()
        dilated = [separable(inputs, outputs, dilation=rate) for rate in rates]
        self.branches = nn.ModuleList([ConvNorm(inputs, outputs), *dilated])
        self.merge = ConvNorm(outputs * len(self.branches), outputs, relu=False)
        self.whole = nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.ReLU(), nn.Conv2d(outputs, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        merged = self.merge(torch.cat([branch(x) for branch in self.branches], 1))
        return functional.relu(merged + self.whole(x.mean((2, 3), keepdim=True)))


def _foot(maps: Tensor, rows: int, columns: int) -> Tensor:
    """The part of some maps that stands on the middle of their lower edge."""
    return maps.narrow(-2, maps.shape[-2] - rows, rows).narrow(-1, (maps.shape[-1] - columns) // 2, columns)


class Network(BaseNetwork):
    """Its maps have half the input's size. `classes` (rail, track area, background) has `detail`² for each class.

    `route` holds the maps that `targets` describes: reachable, forked and blocked.
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {"encoder": "mobile-slim", "decoder": [16, 24, 48, 64, 96], "rates": [2, 4, 6]}
        | {"queries": 4, "layers": 1, "detail": 2, "size": WARPS.size, "part_size": PART_SIZE},
        "paper": {"encoder": "xception", "decoder": [64, 128, 256, 256, 256], "rates": [6, 12, 18]}
        | {"queries": 16, "layers": 6, "detail": 2, "size": (512, 256)},
    }
    outputs = ("classes", "route")

    def __init__(
        self,
        decoder: list[int],
        rates: list[int],
        queries: int,
        layers: int,
        encoder: str = "mobile-slim",
        detail: int = 1,
        size: Size = WARPS.size,
        part_size: Size | None = None,
    ) -> None:
        """`decoder` gives the pixel decoder's widths at strides 2 to 32. `part_size` is the far look's input."""
        super().__init__()
        part = part_size and (min(part_size[0], size[0]), min(part_size[1], size[1]))
        self.preprocessing = Preprocessing((size[0], size[1]), part_size=part)
        self.detail = detail
        self.encoder = (BACKBONES | {"xception": xception})[encoder]()
        *skips, deepest = self.encoder.widths
        columns, rows = (side // 32 for side in self.preprocessing.size)
        # Which track is the camera's own depends on where it lies in the picture.
        self.place = nn.Parameter(torch.zeros(1, deepest, rows, columns))
        self.exit_flow = nn.Sequential(SepECA(deepest, deepest), SepECA(deepest, deepest))
        self.aspp = ASPP(deepest, decoder[-1], rates)
        self.laterals = nn.ModuleList(ConvNorm(*pair) for pair in zip(skips, decoder, strict=False))
        self.narrow = nn.ModuleList(ConvNorm(high, low, relu=False) for low, high in pairwise(decoder))
        self.fuse = nn.ModuleList(
            [
                ConvNorm(decoder[0], decoder[0], 3),
                nn.Sequential(separable(decoder[1], decoder[1]), separable(decoder[1], decoder[1])),
                *(nn.Sequential(SepECA(width, width), ConvNorm(width, width, 3)) for width in decoder[2:-1]),
            ]
        )
        self.queries = MaskQueries(decoder[-1], decoder[0], queries, layers, detail)
        self.route = nn.Conv2d(decoder[1], 3 * 4, 1)
        self.sharpen = nn.Conv2d(decoder[0], 3, 1)

    def raw(self, images: Tensor, row_step: int = 1) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the queries' classes, of their masks on every `row_step`th row, and of the route."""
        *skips, deepest = self.encoder(normalise(images))
        deepest = deepest + _foot(self.place, *deepest.shape[2:]).to(deepest.dtype)
        fused = [self.aspp(deepest + self.exit_flow(deepest))]
        for level in reversed(range(len(skips))):
            merged = self.laterals[level](skips[level]) + upsample(self.narrow[level](fused[0]))
            fused.insert(0, self.fuse[level](merged))
        route = functional.pixel_shuffle(self.route(fused[1]), 2) + self.sharpen(fused[0])
        class_logits, masks = self.queries(fused[-1], fused[0][:, :, ::row_step])
        return class_logits.float(), masks.float(), route.float()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        class_logits, masks, route = self.raw(images)
        return self.queries.classes(class_logits, masks), route.sigmoid()

    def losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        """Half of the pictures are also shown as the far look's part. Without that, training would spoil that look."""
        whole = self._losses(images, targets)
        if not (part_size := self.preprocessing.part_size):
            return whole

        def part(maps: Tensor) -> Tensor:
            stride = images.shape[1] // maps.shape[-2]
            return _foot(maps[: (len(maps) + 1) // 2], part_size[1] // stride, part_size[0] // stride)

        pictures = part(images.movedim(3, 1)).movedim(1, 3).contiguous()
        parts = self._losses(pictures, {name: part(maps) for name, maps in targets.items() if name != "image"})
        return whole | {"part": PART_COST * torch.stack(list(parts.values())).sum()}

    def _losses(self, images: Tensor, targets: Batch) -> dict[str, Tensor]:
        class_logits, masks, route = self.raw(images, MASK_ROW_STEP)
        reachable, forked, blocked = route.unbind(1)
        weight, truth = targets["route_weight"], targets["reachable"]
        # Each cell's pixels become its parts: (batch, class, row of parts, column of parts, row, column).
        cells = targets["classes"].unflatten(3, (-1, 2)).unflatten(2, (-1, 2))[:, :, ::MASK_ROW_STEP] / 255
        classes = cells.permute(0, 1, 3, 5, 2, 4) if self.detail == 2 else cells.mean((3, 5))
        known = targets["class_weight"][:, None, ::MASK_ROW_STEP].expand(-1, self.detail**2, -1, -1)
        return {
            "classes": 2 * self.queries.losses(class_logits, masks, classes, known)["classes"],
            "reachable": 10 * binary_loss(reachable, truth, weight)
            + dice_loss((reachable.sigmoid() * weight).flatten(1), (truth * weight).flatten(1)).mean(),
            "forked": 8 * binary_loss(forked, targets["forked"], targets["forked_weight"], 2.0),
            "blocked": 6 * binary_loss(blocked, targets["blocked"], targets["blocked_weight"], 1.5),
            "stopping": stopping_loss(blocked, targets["in_way"], targets["clear_way"]),
        }
