"""The torch back end."""

from pathlib import Path

import torch

from perception_nodes.core.arrays import Array, Image
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.network.base import BaseNetwork
from perception_nodes.core.network.weights import load_network


def open_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise PerceptionError("torch sees no CUDA device")
    return torch.device(name)


class TorchBackend:
    def __init__(self, path: Path, task: str, kind: type[BaseNetwork], device: str, threads: int) -> None:
        self._device = open_device(device)
        torch.set_num_threads(threads)
        network, self.card = load_network(path, task, kind)
        self._network = network.to(self._device)

    @torch.inference_mode()
    def __call__(self, image: Image) -> list[Array]:
        batch = torch.tensor(image[None].copy(), device=self._device)
        return [maps[0].cpu().contiguous().numpy() for maps in self._network(batch)]
