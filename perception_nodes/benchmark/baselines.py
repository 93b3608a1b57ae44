"""What the detectors are timed beside: a yardstick that makes machines comparable, and the papers' networks."""

from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from perception_nodes.benchmark.library import milliseconds
from perception_nodes.tasks import NETWORKS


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


def time_paper(task: str, runs: int) -> tuple[tuple[int, int], list[float]]:
    """The input size of a task's `paper` preset, and its network's times in eager torch on one thread."""
    import torch

    kind = NETWORKS[task]()
    torch.set_num_threads(1)
    network = kind(**kind.presets["paper"]).eval()
    width, height = network.preprocessing.size
    batch = torch.randint(256, (1, height, width, 3), dtype=torch.uint8)
    with torch.inference_mode():
        return (width, height), [milliseconds(network, batch)[0] for _ in range(1 + runs)][1:]
