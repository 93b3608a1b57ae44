"""What the lane and rail nodes share: their results lie on the ground."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Protocol, TypeVar

import numpy as np
from std_msgs.msg import Header

from perception_nodes.core.arrays import Array, Points
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.detector import R, S
from perception_nodes.ros.fence import fence, with_height
from perception_nodes.ros.markers import Drawing
from perception_nodes.ros.messages import cloud_message
from perception_nodes.ros.node import PerceptionNode
from perception_nodes.ros.outputs import Outputs

STROKE_METRES = 0.08


class Metres(Protocol):
    @property
    def mounting(self) -> Mounting: ...


M = TypeVar("M", bound=Metres)


@dataclass
class Ground(Generic[R, M]):
    """One frame on the ground. It is only measured if somebody asks."""

    header: Header
    result: R
    lens: Lens | None
    mounting: Mounting
    measure: Callable[[R, Lens, Mounting], M | None]

    @cached_property
    def metres(self) -> M | None:
        return self.measure(self.result, self.lens, self.mounting) if self.lens else None

    @cached_property
    def safe_area(self) -> Array:
        return self.place(self.result.safe_area)

    def place(self, line: Points) -> Array:
        """A line of pixels as points in the ground frame."""
        if self.lens is None:
            return np.zeros((0, 3))
        mounting = self.metres.mounting if self.metres else self.mounting
        return with_height(mounting.on_ground(self.lens.rays(line)), 0)


class GroundNode(PerceptionNode[S, R], Generic[S, R, M]):
    @abstractmethod
    def _measure(self, result: R, lens: Lens, mounting: Mounting) -> M | None: ...

    @abstractmethod
    def _publish_metres(self, outputs: Outputs, ground: Ground[R, M]) -> None: ...

    @abstractmethod
    def _draw(self, ground: Ground[R, M]) -> Drawing: ...

    def _publish_metric(self, outputs: Outputs, header: Header, result: R, lens: Lens | None) -> None:
        mounting = self._settings[Mounting]
        header = Header(stamp=header.stamp, frame_id=mounting.ground_frame)
        ground = Ground(header, result, lens, mounting, self._measure)
        if outputs.wanted("boundary"):
            outputs.publish("boundary", cloud_message(header, fence(ground.safe_area, mounting)))
        if outputs.wanted("safe_area", "markers"):
            outputs.publish_shapes(header, ground.safe_area, self._draw(ground), self.settings.stale_after)
        self._publish_metres(outputs, ground)
