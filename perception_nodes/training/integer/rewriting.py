"""Which layers of a float graph run on bytes, and how their maps are coded. All others stay as they are."""

import copy
from collections import Counter
from collections.abc import Iterable

import numpy as np
import onnx
from onnxscript.optimizer import optimize, remove_unused_nodes
from scipy.cluster.hierarchy import DisjointSet

from perception_nodes.core.arrays import Array, Image
from perception_nodes.models.layers import INPUT_MEAN, INPUT_SPREAD
from perception_nodes.training.integer.centring import centre
from perception_nodes.training.integer.operators import FAST_CHANNELS, RUNTIME_DOMAIN, Bytes, Coding, Writer
from perception_nodes.training.integer.survey import attributes, logits_name, survey

MIN_CELLS = 64  # On a smaller map, converting to bytes and back costs more than it saves.
LAYOUT = "strides", "pads", "dilations", "group"


def in_integers(model: onnx.ModelProto, pictures: Iterable[Image]) -> onnx.ModelProto:
    """A graph with the same input and nearly the same outputs, for pictures that are like these."""
    # This folds each batch norm into its convolution.
    exact, pictures = optimize(copy.deepcopy(model)), list(pictures)
    model, rewriter = copy.deepcopy(exact), _Rewriter(exact, pictures)
    writer = rewriter.rewritten()
    model.graph.ClearField("node")
    model.graph.ClearField("value_info")
    model.graph.node.extend(writer.nodes)
    model.graph.initializer.extend(writer.constants)
    model.opset_import.append(onnx.helper.make_opsetid(RUNTIME_DOMAIN, 1))
    remove_unused_nodes(model)
    centre(model, logits_name(exact), rewriter.seen.logits, pictures)
    return model


class _Rewriter:
    def __init__(self, model: onnx.ModelProto, pictures: Iterable[Image]) -> None:
        self.nodes, self.writer = list(model.graph.node), Writer()
        self.constants = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
        self.seen = survey(model, self.constants, pictures)
        readers = Counter(
            [*(name for node in self.nodes for name in node.input), *(o.name for o in model.graph.output)]
        )
        relus = [node for node in self.nodes if node.op_type == "Relu"]
        self.unsigned = {node.output[0] for node in relus}
        # A layer that only a ReLU reads writes that ReLU's output itself.
        self.rectified = {node.input[0]: node.output[0] for node in relus if readers[node.input[0]] == 1}
        self.stem = next(node for node in self.nodes if node.op_type == "Conv")
        self.chosen, self.alike = self._choose()
        self.bytes: dict[str, Bytes] = {}

    def _choose(self) -> tuple[set[str], DisjointSet]:
        """The outputs of the layers that run on bytes, and the groups of maps that are added to each other."""
        chosen, coded, alike = set[str](), set[str](), DisjointSet(self.seen.ranges)
        for node in self.nodes:
            if self._suits_bytes(node, coded):
                out = self.rectified.get(node.output[0], node.output[0])
                chosen |= {node.output[0], out}
                if self.seen.shapes[out][1] >= FAST_CHANNELS:
                    coded.add(out)
                for name in {"Add": node.input, "Resize": node.input[:1]}.get(node.op_type, ()):
                    alike.merge(out, name)
        return chosen, alike

    def _suits_bytes(self, node: onnx.NodeProto, coded: set[str]) -> bool:
        shapes, given = [self.seen.shapes.get(name, ()) for name in (node.output[0], *node.input)], attributes(node)
        out, first = shapes[0], shapes[min(1, len(node.input))]
        if len(out) != 4 or len(first) != 4 or first[2] * first[3] < MIN_CELLS:
            return False
        if node.output[0] in self.seen.patches:
            kernel = self.constants[node.input[1]].shape
            if node is self.stem or node.op_type == "ConvTranspose":
                return kernel[2:] == (3, 3) and given["strides"] == [2, 2] and out[1] >= FAST_CHANNELS
            return first[1] >= FAST_CHANNELS and (given.get("group", 1) == 1 or kernel[:2] == (first[1], 1))
        if node.op_type == "Add":
            return shapes[2] == first and not coded.isdisjoint(node.input)
        if node.output[0] in self.rectified:
            return False
        if node.op_type == "Resize":
            return node.input[0] in coded and given["mode"] == b"linear" and out[2:] == (2 * first[2], 2 * first[3])
        return node.op_type == "Concat" and given["axis"] == 1 and coded.issuperset(node.input)

    def rewritten(self) -> Writer:
        """Each map is offered both as floats and as bytes. What nothing reads is removed afterwards."""
        for node in self.nodes:
            if node.output[0] not in self.chosen:
                self.writer.nodes.append(node)
            elif node.op_type != "Relu":
                out = self.rectified.get(node.output[0], node.output[0])
                maps, channels = self._on_bytes(node, self._coding(out)), self.seen.shapes[out][1]
                self.writer.decode(maps, channels, out)
                if channels >= FAST_CHANNELS:
                    self.bytes[out] = maps
        return self.writer

    def _on_bytes(self, node: onnx.NodeProto, into: Coding) -> Bytes:
        writer = self.writer
        if node.op_type == "Add":
            return writer.add(self._read(node.input[0]), self._read(node.input[1]), into)
        if node.op_type == "Concat":
            return writer.join([self._read(name) for name in node.input])
        if node.op_type == "Resize":
            return writer.doubled(self._read(node.input[0]))
        weight, *bias = (self.constants[name] for name in node.input[1:] if name)
        layer = weight, bias[0] if bias else np.zeros(len(into.steps)), self.seen.patches[node.output[0]], into
        if node is self.stem:  # The picture is bytes already.
            picture = Bytes("image", Coding(np.full(3, 1 / INPUT_SPREAD, np.float32), INPUT_MEAN))
            return writer.convolve_picture(picture, *layer)
        if node.op_type == "ConvTranspose":
            return writer.convolve_transposed(self._read(node.input[0]), *layer)
        layout = {name: value for name, value in attributes(node).items() if name in LAYOUT}
        return writer.convolve(self._read(node.input[0]), *layer, **layout)

    def _read(self, name: str) -> Bytes:
        if name not in self.bytes:
            self.bytes[name] = self.writer.encode(name, self._coding(name))
        return self.bytes[name]

    def _coding(self, name: str) -> Coding:
        """An addition has one scale for all channels, so the maps that it joins need their steps in proportion."""
        ranges = self.seen.ranges
        shared: Array = np.max([ranges[each] / ranges[each].mean() for each in self.alike.subset(name)], axis=0)
        return Coding.covering(shared * (ranges[name] / shared).max(), name not in self.unsigned)
