"""Frozen features of DINOv2-small (Oquab et al., 2023), loaded through `transformers`."""

import sys

import torch
from torch import Tensor, nn
from torch.nn import functional

from perception_nodes.core.arrays import Size
from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.teacher import DINO

PATCH_PIXELS = 14  # A square with this side becomes one token.
WIDTH = 384  # A token has this many channels.
LAYERS = (6, 9, 12)  # Early layers keep the outlines, and late ones know what a thing is.
CHANNELS = WIDTH * len(LAYERS)
MAX_DEVIATIONS = 10.0  # Features are clipped here, so that a cache can hold them in 8 bits.
TOKENS = 510  # The heads learned from pictures of this many.
MEAN, SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # These are ImageNet's, for red, green and blue.


def token_grid(size: Size, tokens: int = TOKENS) -> Size:
    """Columns and rows of about `tokens` patches, in the picture's proportions."""
    rows = max(2, round((tokens * size[1] / size[0]) ** 0.5))
    return max(2, round(tokens / rows)), rows


class Features(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, source: str = DINO) -> None:
        """`source` is a name on the Hugging Face hub, or a folder that holds a copy."""
        super().__init__()
        self.dino = _load(source).eval().requires_grad_(False)
        self.register_buffer("mean", torch.tensor(MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("spread", torch.tensor(SPREAD).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """BGR pictures (batch, colour, row, column; 0 to 255; whole patches) to (batch, CHANNELS, row, column)."""
        states = self.dino((images.flip(1) - self.mean) / self.spread, output_hidden_states=True).hidden_states
        # The first token stands for the whole picture.
        tokens = torch.cat([functional.layer_norm(states[layer][:, 1:], [WIDTH]) for layer in LAYERS], 2)
        grid = tokens.reshape(-1, images.shape[2] // PATCH_PIXELS, images.shape[3] // PATCH_PIXELS, CHANNELS)
        return grid.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS).permute(0, 3, 1, 2)


def _load(source: str) -> nn.Module:
    try:
        import transformers
    except ImportError:
        raise PerceptionError(f"the teacher needs `{sys.executable} -m pip install transformers`") from None
    transformers.logging.disable_progress_bar()
    try:
        model: nn.Module = transformers.Dinov2Model.from_pretrained(source, use_safetensors=True)
    except (OSError, ValueError) as error:
        raise PerceptionError(
            f"cannot load {source}: {first_line(error)}. Where there is a network, run "
            f"`hf download {DINO} --local-dir FOLDER`, then bring that folder here and give `--dino FOLDER`"
        ) from None
    return model
