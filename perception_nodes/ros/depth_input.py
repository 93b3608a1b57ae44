"""The edge node's depth images, and which of them belongs to a frame."""

import time
from collections import deque
from typing import Any

from rclpy.node import Node

from perception_nodes.core.arrays import Array, Size
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.liveness import Liveness
from perception_nodes.edges.depth import NO_READINGS, check_depth, decode_depth, staleness
from perception_nodes.ros.camera_input import DEPTH, CameraInput
from perception_nodes.ros.messages import seconds
from perception_nodes.ros.settings import NodeSettings

TWIN_WAIT_SECONDS = 0.05  # A driver aligns its depth image after it has sent the picture.
SAME_STAMP = 1e-3


class DepthInput:
    def __init__(self, node: Node, expected: bool) -> None:
        """`expected` says that the node had depth before it was last deactivated."""
        # Each comes with its time of arrival, the newest first.
        self._recent: deque[tuple[float, Any]] = deque(maxlen=DEPTH)
        self.camera = CameraInput(
            node, "depth", lambda m: self._recent.appendleft((time.monotonic(), m)), "compressedDepth"
        )
        self._liveness = Liveness()
        self._expected = expected or self.camera.topic != node.resolve_topic_name("depth", only_expand=True)
        self._previous = float("nan")
        self.fault = ""  # This says why the last frame had no depth.

    @property
    def expected(self) -> bool:
        """Once depth is expected, its absence must not bring back the safe area of a node without depth."""
        return self._expected or self.camera.ever_offered

    def at(self, stamp: float, size: Size, tolerance: float, settings: NodeSettings) -> Array | None:
        """The depth image for a frame: one without readings where it is missing, None where none is expected."""
        self.camera.take()
        if not self.expected:
            return None
        previous, self._previous = self._previous, stamp
        deadline = time.monotonic() + TWIN_WAIT_SECONDS * self._has(previous)
        while not self._has(stamp) and time.monotonic() < deadline:
            time.sleep(0.001)
            self.camera.take()
        # Stamps alone would let a dead camera's last image pass, where all stamps are zero.
        fresh = [message for arrived, message in self._recent if time.monotonic() - arrived <= settings.stale_after]
        best = min(fresh, key=lambda message: abs(seconds(message) - stamp), default=None)
        try:
            if best is None or abs(seconds(best) - stamp) > tolerance:
                raise BadFrameError(f"none within {tolerance} s of the frame's stamp")
            depth = decode_depth(best)
            check_depth(depth, size)
            if fault := staleness(self._liveness, depth, seconds(best), self.camera.arrival(settings)):
                raise BadFrameError(fault)
        except BadFrameError as error:
            self.fault, depth = f"no depth on {self.camera.topic}: {error}", NO_READINGS
        else:
            self.fault = ""
        return depth

    def _has(self, stamp: float) -> bool:
        return any(abs(seconds(message) - stamp) < SAME_STAMP for _, message in self._recent)
