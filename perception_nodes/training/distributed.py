"""Several training processes under torchrun. Without it, there is this one process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed


def rank() -> int:
    return int(os.environ.get("RANK", 0))


@contextmanager
def joined(device: str) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def agree(gradients: list[Tensor], seconds: float) -> float:
    """Average the gradients in place. Returns the mean of `seconds`, so that all keep one schedule."""
    if not distributed.is_initialized():
        return seconds
    flat = torch.cat([*(gradient.flatten() for gradient in gradients), gradients[0].new_full([1], seconds)])
    distributed.all_reduce(flat)
    *means, clock = (flat / distributed.get_world_size()).split([*(gradient.numel() for gradient in gradients), 1])
    for gradient, mean in zip(gradients, means, strict=True):
        gradient.copy_(mean.view(gradient.shape))
    return float(clock)
