"""Lane, UAV obstacle-edge and railway-track detectors: `LaneDetector()(image)`."""

import os
from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perception_nodes.core.errors import PerceptionError
    from perception_nodes.edges.detector import EdgeDetector
    from perception_nodes.lanes.detector import LaneDetector
    from perception_nodes.rail.detector import RailDetector

# Unless this is set before its import, ONNX Runtime stores a device id and uploads usage data. Every module of ours is
# imported after this one, and child processes inherit it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The generated `perception_nodes.msg` may live in another folder than this source.
__path__ = extend_path(__path__, __name__)

__all__ = ["EdgeDetector", "LaneDetector", "PerceptionError", "RailDetector"]
_HOMES = {"EdgeDetector": "edges", "LaneDetector": "lanes", "PerceptionError": "core.errors", "RailDetector": "rail"}


def __getattr__(name: str) -> Any:
    # On demand, so that a node has its signal handlers in place before anything slow is imported.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
