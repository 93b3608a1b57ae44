"""The torch back end."""

from pathlib import Path

import torch

from perception_nodes.core.arrays import Image
from perception_nodes.core.backends import Outputs
from perception_nodes.core.errors import PerceptionError
from perception_nodes.models.base import BaseNetwork
from perception_nodes.models.weights import load_network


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
    def __call__(self, image: Image) -> Outputs:
        batch = torch.tensor(image[None].copy(), device=self._device)
        outputs = zip(self._network.outputs, self._network(batch), strict=True)
        return {name: maps[0].cpu().contiguous().numpy() for name, maps in outputs}
