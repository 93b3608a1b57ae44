"""An optimiser: Muon (Jordan et al., 2024) for matrices, and AdamW for all other weights."""

import torch
from torch import Tensor, nn

from perception_nodes.training.loop import ENCODER_RATE

MOMENTUM = 0.95
MIN_SIDE = 8  # A thinner matrix has too few directions to even out.
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # Five rounds of this polynomial take every singular value to about 1.
ADAM_RATE = 0.6  # This is a share of the matrices' rate.


def _is_matrix(weight: Tensor) -> bool:
    return weight.ndim in (2, 4) and min(weight.shape[:2]) > 1 and min(len(weight), weight[0].numel()) >= MIN_SIDE


class Muon:
    """Torch's own takes no convolution kernels."""

    def __init__(self, network: nn.Module) -> None:
        learned = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self._matrices = {name: weight for name, weight in learned.items() if _is_matrix(weight)}
        others = [weight for name, weight in learned.items() if name not in self._matrices]
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.01, fused=True)
        filters = {name: weight.detach().flatten(1) for name, weight in self._matrices.items()}
        self._momenta = {name: torch.zeros_like(rows) for name, rows in filters.items()}
        self._strides = {name: rows.norm(dim=1, keepdim=True) * len(rows) ** 0.5 for name, rows in filters.items()}

    @torch.no_grad()
    def step(self, radians: float) -> None:
        """Turn each filter by about this angle, so that one rate suits layers of any scale."""
        self._adam.param_groups[0]["lr"] = ADAM_RATE * radians
        self._adam.step()
        for name, weight in self._matrices.items():
            if weight.grad is not None:
                gradient, angle = weight.grad.flatten(1), radians * (ENCODER_RATE if "encoder.stages." in name else 1)
                momentum = self._momenta[name].lerp_(gradient, 1 - MOMENTUM)
                turn = angle * self._strides[name] * _unit(_orthogonal(gradient.lerp(momentum, MOMENTUM)))
                # Steps to the side lengthen a filter. This decay takes just that much away.
                weight.mul_(1 - angle**2 / (1 - MOMENTUM)).sub_(turn.view_as(weight))


def _unit(matrix: Tensor) -> Tensor:
    return matrix / (matrix.square().sum().sqrt() + 1e-12)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:  # The products are smaller for a wide matrix.
        return _orthogonal(matrix.T).T
    x, (linear, cubic, quintic) = _unit(matrix), NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = linear * x + (cubic * gram + quintic * gram @ gram) @ x
    return x
