"""Losses that more than one network has."""

from torch import Tensor
from torch.nn import functional


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def binary_loss(logits: Tensor, target: Tensor, weights: Tensor, positive: float = 1.0) -> Tensor:
    """Cross-entropy with soft targets, in which a miss costs `positive` times a false alarm."""
    losses = positive * target * functional.softplus(-logits) + (1 - target) * functional.softplus(logits)
    return weighted_mean(losses, weights)
