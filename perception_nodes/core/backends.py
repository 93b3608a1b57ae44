"""What runs a model file. A back end that is absent is an error, never a reason to use another."""

from importlib import import_module
from pathlib import Path
from typing import Protocol

import onnxruntime

from perception_nodes.core.arrays import Array, Image
from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.core.model_file import CARD_KEY, Card, default_model, read_model
from perception_nodes.core.settings import ModelSettings

PROVIDERS = {
    "": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
}


class Backend(Protocol):
    card: Card

    def __call__(self, image: Image) -> list[Array]:
        """The network's maps for one picture of the input size, each channel x row x column."""


class OnnxBackend:
    def __init__(self, path: Path, task: str, provider: str, threads: int) -> None:
        if provider not in onnxruntime.get_available_providers():
            raise PerceptionError(f"this build of ONNX Runtime has no {provider}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other work shares the cores
        self._session = onnxruntime.InferenceSession(read_model(path), options, providers=[provider])
        self._session.disable_fallback()
        if provider not in self._session.get_providers():
            raise PerceptionError(f"ONNX Runtime could not start its {provider}")
        self.card = Card.from_json(self._session.get_modelmeta().custom_metadata_map[CARD_KEY], path, task)

    def __call__(self, image: Image) -> list[Array]:
        return [maps[0] for maps in self._session.run(None, {"image": image[None]})]


def open_backend(task: str, package: str, settings: ModelSettings) -> Backend:
    """`package` is the task's own, where the torch back end finds the network's class."""
    path = Path(settings.model).expanduser() if settings.model else default_model(task)
    engine, _, device = settings.backend.partition("-")
    if engine == "onnxruntime":
        return OnnxBackend(path, task, PROVIDERS[device], settings.threads)
    try:
        from perception_nodes.core.network.backend import TorchBackend
    except ImportError as error:
        raise PerceptionError(f"the torch back end needs the `train` extra: {first_line(error)}") from None
    return TorchBackend(path, task, import_module(".network", package).Network, device or "cpu", settings.threads)
