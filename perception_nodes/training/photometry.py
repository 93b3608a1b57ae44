"""Photometric augmentation of a whole batch, on the training device."""

import torch
from torch import Tensor
from torch.nn import functional


def vary(images: Tensor) -> Tensor:
    """Another exposure, sensor and lens for each picture (batch, row, column, colour; 0 to 255)."""
    count, height, width, _ = images.shape

    def draw(low: float, high: float, chance: float = 1.0, neutral: float = 0.0, colours: int = 1) -> Tensor:
        value = low + (high - low) * torch.rand(count, colours, 1, 1, device=images.device)
        return torch.where(torch.rand(count, 1, 1, 1, device=images.device) < chance, value, neutral)

    x = images.permute(0, 3, 1, 2).float() / 255
    grey = x.mean(1, keepdim=True)
    colour = x - grey
    colour = colour + draw(-0.5, 0.5, 0.4) * (colour.roll(1, 1) - colour.roll(-1, 1))  # This turns the hue.
    x = grey + colour * draw(0.5, 1.5, 0.88)  # This changes the saturation, and turns some pictures grey.
    x = x.clamp(1e-4, 1) ** draw(-0.45, 0.45, 0.7).exp()
    light = functional.interpolate(torch.randn(count, 1, 3, 4, device=x.device), (height, width), mode="bilinear")
    x = x * (draw(-0.6, 0.35, 0.7) + draw(-0.1, 0.1, 0.6, colours=3) + light * draw(0, 0.25, 0.4)).exp()
    x = torch.lerp(x, draw(0.3, 0.9), draw(0, 0.45, 0.2))  # This adds haze and flare.
    soft = (x + x.roll(1, 2) + x.roll(-1, 2) + x.roll(1, 3) + x.roll(-1, 3)) / 5
    x = torch.lerp(x, soft, draw(-0.8, 1, 0.4))  # This sharpens or blurs.
    # One field of noise serves the whole batch: on a CPU, drawing it is the slowest step here.
    x = torch.addcmul(x, torch.randn_like(x[:1]), draw(0, 0.18, 0.5) ** 2)
    return (x.clamp(0, 1) * 255).permute(0, 2, 3, 1)
