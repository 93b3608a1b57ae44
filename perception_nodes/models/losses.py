"""Losses that more than one network has."""

from torch import Tensor
from torch.nn import functional

OUT_OF_PLAY = 50.0  # This much is taken off a logit that must not win.
WORST_ROWS = 4
MISS_COST = 1.5  # false alarms


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def binary_loss(logits: Tensor, target: Tensor, weights: Tensor, positive: float = 1.0) -> Tensor:
    """Cross-entropy with soft targets, in which a miss costs `positive` times a false alarm."""
    false_alarm = functional.softplus(logits)  # The cost of a miss is this less the logit, which saves a slow call.
    losses = positive * target * (false_alarm - logits) + (1 - target) * false_alarm
    return weighted_mean(losses, weights)


def stopping_loss(logits: Tensor, obstacle: Tensor, clear: Tensor) -> Tensor:
    """The cost of what a safe area makes of a `blocked` map: it ends at the first row with any high score.

    So one cell of an obstacle is enough in each of its rows, and one cell of clear ground is enough to stop for
    nothing. `obstacle` and `clear` mark such cells in the way. Each picture counts alike, however small its obstacle.
    """
    rows = obstacle.amax(2)
    missed = functional.softplus(-(logits - OUT_OF_PLAY * (1 - obstacle)).amax(2)) * rows
    alarms = functional.softplus((logits - OUT_OF_PLAY * (1 - clear)).amax(2).topk(WORST_ROWS).values)
    return MISS_COST * (missed.sum(1) / rows.sum(1).clamp(min=3)).mean() + alarms.mean()
