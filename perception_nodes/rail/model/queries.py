"""Mask classification, after MaskFormer: each query gives a class, or none, and a mask."""

from itertools import permutations

import torch
from torch import Tensor, nn
from torch.nn import functional

CLASSES = 3
NO_OBJECT_WEIGHT = 0.1


def dice_loss(found: Tensor, truth: Tensor) -> Tensor:
    """Over the last axis. The constant forgives a few stray pixels where the truth is empty."""
    return 1 - (2 * (found * truth).sum(-1) + 20) / (found.sum(-1) + truth.sum(-1) + 20)


class MaskQueries(nn.Module):
    assignments: Tensor

    def __init__(self, width: int, pixel_width: int, queries: int, layers: int, detail: int = 1) -> None:
        """A query has an embedding for each of the `detail` x `detail` parts of a cell: rails are thinner than one."""
        super().__init__()
        self.queries = nn.Parameter(torch.randn(1, queries, width))
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, 4, 2 * width, dropout=0.0, batch_first=True) for _ in range(layers)
        )
        self.classify = nn.Linear(width, CLASSES + 1)
        self.embed = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, detail**2 * (pixel_width + 1)))
        # With three classes, trying every assignment is exact and needs no trip to the CPU.
        every = torch.tensor(list(permutations(range(queries), CLASSES)))
        self.register_buffer("assignments", every, persistent=False)

    def forward(self, context: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Class logits for each query, and its mask logits by part of the cell, row and column."""
        queries, memory = self.queries.expand(len(context), -1, -1), context.flatten(2).transpose(1, 2)
        for layer in self.layers:
            queries = layer(queries, memory)
        embedding = self.embed(queries).reshape(len(context), -1, pixels.shape[1] + 1)
        masks = embedding[..., :-1] @ pixels.flatten(2) + embedding[..., -1:]
        return self.classify(queries), masks.reshape(len(context), queries.shape[1], -1, *pixels.shape[2:])

    @staticmethod
    def classes(class_logits: Tensor, masks: Tensor) -> Tensor:
        """A score map for each class: class probabilities times masks."""
        scores = class_logits.softmax(2)[..., :CLASSES].transpose(1, 2) @ masks.sigmoid().flatten(2)
        return scores.reshape(-1, CLASSES, *masks.shape[2:])

    def losses(self, class_logits: Tensor, masks: Tensor, truth: Tensor, weight: Tensor) -> dict[str, Tensor]:
        """Focal and Dice losses and the class loss, under the cheapest match of queries to classes."""
        masks, weight = masks.flatten(2), weight.flatten(1)[:, None]
        truth = truth.flatten(2)
        found = masks.sigmoid()
        # Each cost is batch x query x class. Sums over many pixels need full precision.
        with torch.autocast(masks.device.type, enabled=False):
            inside, outside = (truth * weight).transpose(1, 2), ((1 - truth) * weight).transpose(1, 2)
            alarms = functional.softplus(masks)
            misses = ((1 - found) ** 2 * (alarms - masks)) @ inside
            focal = (misses + (found**2 * alarms) @ outside) / masks.shape[2]
            sizes = (found * weight).sum(2, keepdim=True) + inside.sum(1, keepdim=True)
            dice = 1 - (2 * found @ inside + 20) / (sizes + 20)
        nll = -class_logits.log_softmax(2)
        unmatched = NO_OBJECT_WEIGHT * nll[..., CLASSES:]
        cost = 20 * focal + dice + nll[..., :CLASSES] - unmatched
        totals = cost[:, self.assignments, torch.arange(CLASSES, device=cost.device)].sum(2)
        return {"classes": (totals.amin(1) + unmatched.sum((1, 2))).mean() / CLASSES}
