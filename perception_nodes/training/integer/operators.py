"""Writing ONNX operators on maps of bytes, laid out as 1 x row x column x channel, which the fast kernels want."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import onnx

from perception_nodes.core.arrays import Array
from perception_nodes.training.integer.rounding import rounded

RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime keeps its own operators here.
ROWS, COLUMNS, CHANNELS = 1, 2, 3
SIGNED_ZERO = 128
FAST_CHANNELS = 16  # A convolution with fewer outputs has no fast kernel, so it is given idle ones.
STEM_PIXELS = 4  # The first layer reads this many pixels as one cell, since three channels have no fast kernel.
ONE = np.float32(1)


@dataclass(frozen=True)
class Coding:
    """A byte stands for `steps * (byte - zero)`, with a step for each channel."""

    steps: Array
    zero: int

    @classmethod
    def covering(cls, ranges: Array, signed: bool) -> "Coding":
        zero = SIGNED_ZERO * signed
        return cls((ranges / (255 - zero)).astype(np.float32), zero)

    def scalars(self) -> tuple[Any, Any]:
        """The scale and zero of an operator between maps whose steps are in proportion."""
        return self.steps[0], np.uint8(self.zero)


@dataclass(frozen=True)
class Bytes:
    name: str
    coding: Coding


class Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._numbers = count()

    def node(self, kind: str, *inputs: Any, out: str = "", **attributes: Any) -> str:
        """Add an operator, and name its output. An input that is no name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        out, domain = out or f"bytes_{next(self._numbers)}", RUNTIME_DOMAIN if kind.startswith("QLinear") else None
        self.nodes.append(onnx.helper.make_node(kind, names, [out], domain=domain, **attributes))
        return out

    def _constant(self, value: Any) -> str:
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), f"fixed_{next(self._numbers)}"))
        return self.constants[-1].name

    def encode(self, name: str, coding: Coding) -> Bytes:
        """From float maps in torch's layout."""
        # Given a step for each channel, QuantizeLinear is many times slower.
        in_steps = self.node("Mul", name, 1 / coding.steps[:, None, None])
        coded = self.node("QuantizeLinear", in_steps, ONE, np.uint8(coding.zero))
        return Bytes(self.node("Transpose", coded, perm=[0, 2, 3, 1]), coding)

    def decode(self, maps: Bytes, channels: int, out: str) -> None:
        """The first channels, as float maps in torch's layout."""
        coded, steps = self.node("Transpose", maps.name, perm=[0, 3, 1, 2]), maps.coding.steps
        if channels < len(steps):
            coded = self._part(coded, 1, 0, channels)
        in_steps = self.node("DequantizeLinear", coded, ONE, np.uint8(maps.coding.zero))
        self.node("Mul", in_steps, steps[:channels, None, None], out=out)

    def convolve(self, maps: Bytes, weight: Array, bias: Array, patches: Array, into: Coding, **layout: Any) -> Bytes:
        """A coding without a sign cuts off what is negative, so it also does the work of a ReLU."""
        steps = maps.coding.steps[:, None, None]
        per_byte = weight * (steps[:, None] if layout.get("group", 1) > 1 else steps)
        idle = max(0, FAST_CHANNELS - len(weight)) * (layout.get("group", 1) == 1)
        per_byte, bias = np.pad(per_byte, [(0, idle), (0, 0), (0, 0), (0, 0)]), np.pad(bias, (0, idle))
        into = replace(into, steps=np.pad(into.steps, (0, idle), constant_values=1))
        whole = rounded(per_byte, bias, patches / steps)
        kernel = whole.weight, (whole.steps / into.steps).astype(np.float32), np.zeros(len(bias), np.int8)
        inputs = maps.name, ONE, np.uint8(maps.coding.zero), *kernel, ONE, np.uint8(into.zero), whole.bias
        return Bytes(self.node("QLinearConv", *inputs, channels_last=1, **layout), into)

    def convolve_picture(self, picture: Bytes, weight: Array, bias: Array, patches: Array, into: Coding) -> Bytes:
        """A 3 x 3 convolution with a stride of 2. Each cell of pixels gives two outputs, side by side."""
        steps, outputs = picture.coding.steps[:, None, None], len(weight)
        whole = rounded(weight * steps, bias, patches / steps)
        spread = np.zeros((2, outputs, 3, 3, 2 * STEM_PIXELS), np.int8)
        for place in range(2):
            spread[place, ..., STEM_PIXELS - 1 + 2 * place :][..., :3] = whole.weight
        weights = (
            spread.reshape(2 * outputs, 3, 3, 2, STEM_PIXELS).transpose(0, 4, 1, 2, 3).reshape(2 * outputs, -1, 3, 2)
        )
        kernel = weights, np.tile(whole.steps / into.steps, 2).astype(np.float32), np.zeros(2 * outputs, np.int8)
        cells, zero = self._with_channels(picture.name, 3 * STEM_PIXELS), np.uint8(picture.coding.zero)
        inputs = cells, ONE, zero, *kernel, ONE, np.uint8(into.zero), np.tile(whole.bias, 2)
        pairs = self.node("QLinearConv", *inputs, channels_last=1, strides=[2, 1], pads=[1, 1, 0, 0])
        return Bytes(self._with_channels(pairs, outputs), into)

    def convolve_transposed(self, maps: Bytes, weight: Array, bias: Array, patches: Array, into: Coding) -> Bytes:
        """A 3 x 3 kernel with a stride of 2, as one plain convolution for the even rows and one for the odd."""
        taps = np.pad(weight.swapaxes(0, 1), [(0, 0), (0, 0), (0, 1), (0, 1)])
        # An even output reads its own cell through the middle tap, and an odd one two cells through the outer taps.
        pairs = np.concatenate([taps[..., [1, 3]], taps[..., [2, 0]]])
        both, rows = replace(into, steps=np.tile(into.steps, 2)), []
        for chosen in [1], [2, 0]:
            layer = pairs[:, :, chosen], np.tile(bias, 2), patches[:, :, : len(chosen)]
            paired = self.convolve(maps, *layer, both, pads=[0, 0, len(chosen) - 1, 1])
            rows.append(self._with_channels(paired.name, len(bias)))
        return Bytes(self._interleaved(rows, ROWS, len(bias)), into)

    def add(self, first: Bytes, second: Bytes, into: Coding) -> Bytes:
        inputs = first.name, *first.coding.scalars(), second.name, *second.coding.scalars(), *into.scalars()
        return Bytes(self.node("QLinearAdd", *inputs), into)

    def join(self, parts: Sequence[Bytes]) -> Bytes:
        """Along the channels. Beside a signed part, the others give up a bit to get a sign too."""
        zero = max(part.coding.zero for part in parts)
        gains = [np.float32(1 if part.coding.zero == zero else 2) for part in parts]
        inputs = [(part.name, 1 / gain, np.uint8(part.coding.zero)) for part, gain in zip(parts, gains, strict=True)]
        flat = [np.float32(each) if isinstance(each, float) else each for triple in inputs for each in triple]
        steps = np.concatenate([part.coding.steps * gain for part, gain in zip(parts, gains, strict=True)])
        return Bytes(self.node("QLinearConcat", ONE, np.uint8(zero), *flat, axis=CHANNELS), Coding(steps, zero))

    def doubled(self, maps: Bytes) -> Bytes:
        """Bilinear upsampling by two. ONNX Runtime's own takes five times as long on bytes."""
        name, zero = maps.name, np.uint8(maps.coding.zero)
        for axis in COLUMNS, ROWS:
            padded = self.node("Pad", name, [int(index % 4 == axis) for index in range(8)], mode="edge")
            neighbours = self._part(padded, axis, 0, -2), self._part(padded, axis, 2, 2**31)
            halves = [
                self.node("QLinearAdd", name, np.float32(0.75), zero, each, np.float32(0.25), zero, ONE, zero)
                for each in neighbours
            ]
            name = self._interleaved(halves, axis, len(maps.coding.steps))
        return replace(maps, name=name)

    def _interleaved(self, halves: list[str], axis: int, channels: int) -> str:
        """It never asks for a map's size, so the graph still takes pictures of any."""
        if axis == COLUMNS:
            return self._with_channels(self.node("Concat", *halves, axis=CHANNELS), channels)
        pairs = self.node("Reshape", self.node("Concat", *halves, axis=COLUMNS), [0, 0, 2, -1])
        rows = self.node("Reshape", self.node("Flatten", pairs, axis=3), [0, -1, channels])
        return self.node("Unsqueeze", rows, [0])

    def _with_channels(self, name: str, channels: int) -> str:
        return self.node("Reshape", name, [0, 0, -1, channels])

    def _part(self, name: str, axis: int, start: int, end: int) -> str:
        return self.node("Slice", name, [start], [end], [axis])
