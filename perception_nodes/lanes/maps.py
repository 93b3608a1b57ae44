"""The lane network's outputs, by name.

No output stands for "the second line from the left", so a lane change is nothing special.
"""

from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.backends import Outputs

Values = TypeVar("Values", bound="Arithmetic")


class Arithmetic(Protocol):
    """An array or a tensor."""

    def __add__(self: Values, other: float, /) -> Values: ...
    def __mul__(self: Values, other: "Values | float", /) -> Values: ...
    def __pow__(self: Values, other: int, /) -> Values: ...


@dataclass(frozen=True)
class LaneMaps:
    """Each has a value for each cell of the network's grid."""

    line: Mask  # It is high on a line.
    ego: Mask  # It is high in the vehicle's own lane, and low on a bonnet.
    blocked: Mask  # It is high on whatever stands on the ground.
    # Near a line, four maps: x and y of the way to its nearest point, in cells, and the cosine and sine of twice its
    # angle. Twice, because a line looks the same in both directions.
    vectors: Array
    edge: Mask | None = None  # It is high on a line that is not paint. Model files of 0.1.0 do not have it.

    @classmethod
    def of(cls, outputs: Outputs) -> "LaneMaps":
        line, ego, blocked, *edge = outputs["scores"]
        vectors = outputs["vectors"] if "vectors" in outputs else np.stack(from_row_steps(*outputs["steps"]))
        return cls(line, ego, blocked, vectors, *edge)


def from_row_steps(offset: Values, slope: Values) -> list[Values]:
    """`LaneMaps.vectors` from the maps of 0.1.0: the way to the line along the row, and from there to the row above."""
    scale = (slope * slope + 1) ** -1
    return [offset * scale, offset * slope * scale, scale * -2 + 1, slope * scale * -2]
