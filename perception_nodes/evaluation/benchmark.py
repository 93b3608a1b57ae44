"""Timing each stage on one thread, beside a yardstick that makes machines comparable."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from perception_nodes.core.arrays import Image, Size
from perception_nodes.core.images import resize
from perception_nodes.core.scenery.photos import Scenery
from perception_nodes.tasks import part

SCENES = 10
Timings = dict[str, list[float]]  # milliseconds for each frame, by stage


def milliseconds(action: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    value = action(*arguments)
    return 1000 * (time.perf_counter() - start), value


def _resnet18() -> bytes:
    """ResNet18's convolutional part at 512 x 256, with random weights and batch norm folded away."""
    rng, nodes, weights = np.random.default_rng(0), list[Any](), list[Any]()

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"map{len(nodes)}"], **attributes))
        return f"map{len(nodes) - 1}"

    def convolve(x: str, inputs: int, outputs: int, side: int, stride: int) -> str:
        values = rng.normal(0, (inputs * side**2) ** -0.5, (outputs, inputs, side, side)).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"weight{len(weights)}"))
        return node("Conv", x, weights[-1].name, strides=[stride] * 2, pads=[side // 2] * 4)

    stem = node("Relu", convolve("image", 3, 64, 7, 2))
    x, width = node("MaxPool", stem, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for outputs in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = outputs // width
        body = convolve(node("Relu", convolve(x, width, outputs, 3, stride)), outputs, outputs, 3, 1)
        x, width = node("Relu", node("Add", body, x if stride == 1 else convolve(x, width, outputs, 1, 2))), outputs
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 256, 512])
    graph = helper.make_graph(nodes, "resnet18", [image], [helper.make_empty_tensor_value_info(x)], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    return bytes(model.SerializeToString())


def yardstick() -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(_resnet18(), options, providers=["CPUExecutionProvider"])
    feed = {"image": np.ones((1, 3, 256, 512), np.float32)}
    return float(np.median([milliseconds(session.run, None, feed)[0] for _ in range(15)]))


def pictures(task: str, size: Size) -> list[Image]:
    """Rendered scenes, and one frame of noise, which is the geometry's worst case."""
    drawn = 640, 640 * size[1] // size[0]
    scenes = [part(task, "scenes").render(1000 + seed, drawn, Scenery())[0] for seed in range(SCENES)]
    noise = np.random.default_rng(0).integers(0, 256, (drawn[1] // 2, drawn[0] // 2, 3), np.uint8)
    return [resize(image, size) for image in (*scenes, noise)]


class _TimedBackend:
    def __init__(self, backend: Any) -> None:
        self._backend, self.card, self.took = backend, backend.card, 0.0

    def __call__(self, image: Image) -> Any:
        self.took, maps = milliseconds(self._backend, image)
        return maps


def time_library(task: str, images: Sequence[Image]) -> Timings:
    detector = part(task, "detector").Detector()
    detector.backend = backend = _TimedBackend(detector.backend)
    detector(images[0])
    timings: Timings = {"network": [], "result": [], "with mask": []}
    for image in images:
        backend.took = 0.0  # a blind frame never reaches it
        took, result = milliseconds(detector, image)
        took += milliseconds(result.to_json)[0]
        timings["network"].append(backend.took)
        timings["result"].append(took)
        timings["with mask"].append(took + milliseconds(result.mask)[0])
    return timings
