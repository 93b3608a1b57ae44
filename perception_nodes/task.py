"""What a task offers to the command line, evaluation and training."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from perception_nodes.core.arrays import Array, Image, Mask, Size
from perception_nodes.core.detector import Detector, R, S

if TYPE_CHECKING:
    from numpy.random import Generator

    from perception_nodes.data.labelme import Shape
    from perception_nodes.data.labels import Label
    from perception_nodes.data.synthetic.assets import Assets
    from perception_nodes.data.tallies import Metrics
    from perception_nodes.data.warp import WarpRange

L = TypeVar("L", bound="Label")


@dataclass(frozen=True)
class Offline(Generic[R, L]):
    """The parts of a task that never run on a robot."""

    label_type: type[L]
    metrics: Metrics[L]
    shapes_of: Callable[[R], list[Shape]]  # It gives a result as shapes to correct in LabelMe.
    render: Callable[[int, Size, Assets, float], tuple[Image, L]]  # It takes a seed, and the seconds into that scene.
    warps: WarpRange
    # It draws into a labelled picture. The flag allows decoys, which are things that only seem to be in the way.
    augment: Callable[[Generator, Assets, Image, L, bool], None]
    targets: Callable[[L, Mask], dict[str, Array]]


@dataclass(frozen=True)
class Task(Generic[S, R, L]):
    """A kind of perception, with settings `S`, results `R` and labels `L`."""

    detector: type[Detector[S, R]]
    offline: Callable[[], Offline[R, L]]  # It imports those parts when it is called, so that no node loads them.
