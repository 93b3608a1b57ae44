"""Settings. One definition gives the default, the range, the ROS parameter and the CLI option."""

import math
from dataclasses import Field, dataclass, field, fields
from typing import Any

from perception_nodes.core.errors import PerceptionError


def setting(default: Any, text: str, limits: tuple[float, float] | None = None, choices: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"help": text, "limits": limits, "choices": choices})


def is_unset(value: Any) -> bool:
    """A number with no sensible default, such as the camera's height, is NaN until it is given."""
    return isinstance(value, float) and math.isnan(value)


def _check(definition: Field[Any], value: Any) -> None:
    kind, limits, choices = type(definition.default), definition.metadata["limits"], definition.metadata["choices"]
    if type(value) is not kind and not (
        kind is float and isinstance(value, int | float) and not isinstance(value, bool)
    ):
        raise PerceptionError(f"{definition.name} must be of type {kind.__name__}, not {value!r}")
    unset = is_unset(definition.default) and is_unset(value)
    if limits and not unset and not limits[0] <= value <= limits[1]:
        raise PerceptionError(f"{definition.name} must be from {limits[0]} to {limits[1]}, not {value}")
    if choices and value not in choices:
        raise PerceptionError(f"{definition.name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True)
class Checked:
    def __post_init__(self) -> None:
        for definition in fields(self):
            _check(definition, getattr(self, definition.name))


BACKENDS = (
    "onnxruntime",
    "onnxruntime-float",
    "onnxruntime-cuda",
    "onnxruntime-tensorrt",
    "onnxruntime-openvino",
    "openvino",
    "torch",
    "torch-cuda",
)


@dataclass(frozen=True)
class ModelSettings(Checked):
    model: str = setting("", "Model file; empty for the shipped weights.")
    backend: str = setting("onnxruntime", "What runs the network.", choices=BACKENDS)
    threads: int = setting(1, "CPU threads for the network.", (1, 64))
