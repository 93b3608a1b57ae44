"""What runs a model file. A back end that is absent is an error, never a reason to use another."""

import sys
from base64 import b64decode
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import onnxruntime

from perception_nodes.core.arrays import Array, Image
from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.core.model_file import CARD_KEY, INTEGER_KEY, Card, default_model, read_model
from perception_nodes.core.settings import ModelSettings

if TYPE_CHECKING:
    from perception_nodes.models.base import BaseNetwork

NetworkType: TypeAlias = "type[BaseNetwork]"
Outputs: TypeAlias = dict[str, Array]
PROVIDERS = {
    "": "CPUExecutionProvider",
    "float": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "openvino": "OpenVINOExecutionProvider",
}


class Backend(Protocol):
    card: Card

    def __call__(self, image: Image) -> Outputs:
        """The network's outputs by name, for one picture of the input size, each channel x row x column."""


def _metadata(model: bytes) -> dict[str, str]:
    """Only a session can read it without the `onnx` package, and one that optimises nothing starts quickly."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=[PROVIDERS[""]])
    return dict(session.get_modelmeta().custom_metadata_map)


class OnnxBackend:
    def __init__(self, path: Path, task: str, device: str, threads: int) -> None:
        """`device` is a key of PROVIDERS. The default one runs the file's integer graph, where it has one."""
        if (provider := PROVIDERS[device]) not in onnxruntime.get_available_providers():
            raise PerceptionError(f"this build of ONNX Runtime has no {provider}")
        model = read_model(path)
        entries = _metadata(model)
        self.card = Card.from_json(entries[CARD_KEY], path, task)
        if not device and INTEGER_KEY in entries:
            model = b64decode(entries[INTEGER_KEY])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Other work shares the cores.
        self._session = onnxruntime.InferenceSession(model, options, providers=[provider])
        self._session.disable_fallback()
        if provider not in self._session.get_providers():
            raise PerceptionError(f"ONNX Runtime could not start its {provider}")
        self._names = [output.name for output in self._session.get_outputs()]

    def __call__(self, image: Image) -> Outputs:
        batches = self._session.run(self._names, {"image": image[None]})
        return {name: batch[0] for name, batch in zip(self._names, batches, strict=True)}


class OpenVinoBackend:
    """Faster than ONNX Runtime only on a processor with bfloat16 instructions, which it then uses."""

    def __init__(self, path: Path, task: str, threads: int) -> None:
        # Importing OpenVINO reports its use over the network, unless this module is missing.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
        try:
            self._core = import_module("openvino").Core()
        except ImportError:
            raise PerceptionError(f"the openvino back end needs `{sys.executable} -m pip install openvino`") from None
        self._model = self._core.read_model(read_model(path))
        self.card = Card.from_json(self._model.get_rt_info(["framework", CARD_KEY]).astype(str), path, task)
        # Left to itself it would choose float16 on ARM, whose effect on the results is not known.
        precision = "bf16" if "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"
        self._options = {
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # Otherwise every node would take the same core.
        }
        self._request = lru_cache(maxsize=4)(self._compile)
        self._request((*self.card.preprocessing.size[::-1], 3))

    def _compile(self, shape: tuple[int, ...]) -> Any:
        model = self._model.clone()
        model.reshape([1, *shape])
        return self._core.compile_model(model, "CPU", self._options).create_infer_request()

    def __call__(self, image: Image) -> Outputs:
        batches = self._request(image.shape).infer([image[None]])
        return {name: batch[0] for port, batch in batches.items() for name in port.get_names()}


def open_backend(task: str, settings: ModelSettings, network_type: Callable[[], NetworkType]) -> Backend:
    path = Path(settings.model).expanduser() if settings.model else default_model(task)
    engine, _, device = settings.backend.partition("-")
    if engine == "onnxruntime":
        return OnnxBackend(path, task, device, settings.threads)
    if engine == "openvino":
        return OpenVinoBackend(path, task, settings.threads)
    try:
        from perception_nodes.models.torch_backend import TorchBackend
    except ImportError as error:
        raise PerceptionError(f"the torch back end needs the `train` extra: {first_line(error)}") from None
    return TorchBackend(path, task, network_type(), device or "cpu", settings.threads)
