"""What a float graph's maps hold, over some pictures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime

from perception_nodes.core.arrays import Array, Image

PATCHES_A_PICTURE = 96
# A channel that these pictures hardly excite may be stronger in others, so it gets this share of the usual range.
MIN_RANGE_SHARE = 0.15


@dataclass(frozen=True)
class Survey:
    shapes: dict[str, tuple[int, ...]]  # Each float tensor has this shape for the last picture.
    ranges: dict[str, Array]  # Each channel of a map stays within this of zero.
    patches: dict[str, Array]  # By a convolution's output: samples of its input, as sample, channel, row and column.
    logits: Array  # These are the last convolution's maps, as picture, channel, row and column.


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def logits_name(model: onnx.ModelProto) -> str:
    return str([node for node in model.graph.node if node.op_type == "Conv"][-1].output[0])


def maps_of(model: onnx.ModelProto, names: list[str], pictures: Iterable[Image]) -> Iterator[dict[str, Array]]:
    """For each picture, the graph's float tensors among those of these names."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.ClearField("output")
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(probed.SerializeToString(), options, providers=["CPUExecutionProvider"])
    for picture in pictures:
        found = zip(names, session.run(names, {"image": picture[None]}), strict=True)
        yield {name: value for name, value in found if value.dtype == np.float32}


def survey(model: onnx.ModelProto, constants: dict[str, Array], pictures: Iterable[Image]) -> Survey:
    rng, peaks, patches = np.random.default_rng(0), defaultdict(list), defaultdict(list)
    last_layer, logits = logits_name(model), []
    for values in maps_of(model, [name for node in model.graph.node for name in node.output], pictures):
        logits.append(values[last_layer].copy())
        for name, value in values.items():
            if value.ndim == 4:
                peaks[name].append(np.maximum(value[0].max((1, 2)), -value[0].min((1, 2))))
        for node in model.graph.node:
            if node.op_type in ("Conv", "ConvTranspose") and node.input[0] in peaks and node.input[1] in constants:
                # A transposed convolution with a stride of 2 reads a square of two cells.
                kernel = constants[node.input[1]].shape[2:] if node.op_type == "Conv" else (2, 2)
                dilations = attributes(node).get("dilations", (1, 1))
                patches[node.output[0]].append(_patches(rng, values[node.input[0]][0], kernel, dilations))
    return Survey(
        {name: value.shape for name, value in values.items()},
        {name: _ranges(np.max(each, axis=0)) for name, each in peaks.items()},
        {name: np.concatenate(each) for name, each in patches.items()},
        np.concatenate(logits),
    )


def _ranges(peaks: Array) -> Array:
    return np.asarray(np.maximum(peaks, MIN_RANGE_SHARE * peaks.mean() + 1e-6))


def _patches(rng: np.random.Generator, maps: Array, kernel: Sequence[int], dilations: Sequence[int]) -> Array:
    rows, columns = (
        (rng.integers(side, size=(PATCHES_A_PICTURE, 1)) + step * (np.arange(taps) - taps // 2)).clip(0, side - 1)
        for side, taps, step in zip(maps.shape[1:], kernel, dilations, strict=True)
    )
    return np.asarray(maps[:, rows[:, :, None], columns[:, None]].swapaxes(0, 1))
