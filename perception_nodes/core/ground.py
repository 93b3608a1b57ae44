"""One frame's result on flat ground."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from perception_nodes.core.arrays import Points
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.detector import R
from perception_nodes.core.plausibility import MountingCheck
from perception_nodes.core.polylines import no_points


class Metres(Protocol):
    @property
    def mounting(self) -> Mounting: ...


M = TypeVar("M", bound=Metres)


def length_text(metres: float) -> str:
    """As many decimals as a train, a car and a toy each need."""
    return f"{metres:.{0 if metres >= 20 else 1 if metres >= 2 else 2}f} m"


@dataclass
class Ground(ABC, Generic[R, M]):
    """It is only measured if somebody asks. Points are [x, y] in the ground frame."""

    result: R
    lens: Lens | None
    mounting: Mounting
    check: MountingCheck

    @abstractmethod
    def _measure(self, lens: Lens) -> M | None: ...

    @abstractmethod
    def to_json(self) -> dict[str, Any] | None:
        """The fields of the task's metres message, or None where that is not valid."""

    @cached_property
    def metres(self) -> M | None:
        return self._measure(self.lens) if self.lens else None

    @cached_property
    def calibrated(self) -> bool:
        """There is a calibration, and the pictures do not contradict it."""
        return self.metres is not None or (self.lens is not None and not self.check.fault)

    def place(self, line: Points) -> Points:
        """A line of pixels on the ground, as far as it is within range."""
        if self.lens is None or not self.calibrated:
            return no_points()
        return (self.metres.mounting if self.metres else self.mounting).on_ground(self.lens.rays(line))

    @cached_property
    def safe_area(self) -> Points:
        corners = self.place(self.result.safe_area)
        return corners if len(corners) >= 3 else no_points()

    @cached_property
    def limit(self) -> Points:
        """The place of the result's limit: one point, or none."""
        point = self.result.limit.point
        return no_points() if point is None else self.place(np.array([point], float))

    @property
    def clear_distance(self) -> float:
        """Metres from the origin to the safe area's end. The straight line is never longer than the way there."""
        if not self.calibrated:
            return math.nan
        farthest = np.linalg.norm(self.safe_area, axis=1).max(initial=0)
        return float(np.linalg.norm(self.limit, axis=1).min(initial=farthest))

    @property
    def caption(self) -> str:
        """The numbers that a person wants to see on the overlay."""
        return f"clear {length_text(self.clear_distance)}" if self.calibrated else ""
