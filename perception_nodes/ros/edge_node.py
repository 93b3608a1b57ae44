"""The edge node: directions, and with a depth camera distances."""

import math
from array import array
from typing import Any, ClassVar

import numpy as np
from rclpy.lifecycle import TransitionCallbackReturn
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from perception_nodes import msg
from perception_nodes.core.arrays import Array, Image, Points, size_of
from perception_nodes.core.camera import Lens
from perception_nodes.core.result import Result
from perception_nodes.ros.depth_input import DepthInput
from perception_nodes.ros.markers import Drawing
from perception_nodes.ros.node import PerceptionNode
from perception_nodes.ros.outputs import Outputs
from perception_nodes.ros.settings import DepthSettings
from perception_nodes.tasks import part

scans = part("edges", "scan")
STROKE = 0.004  # at z = 1
SIGN_COLOUR, MAX_SIGNS = (255, 255, 255), 8


class EdgeNode(PerceptionNode):
    task, default_name = "edges", "edge_node"
    own_settings = DepthSettings, scans.ScanSettings
    own_topics: ClassVar[dict[str, Any]] = {"metres": msg.ObstacleMetres, "scan": LaserScan}
    _depth: DepthInput | None = None
    _scan: LaserScan | None = None  # the last one, until it is withdrawn

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self._depth = DepthInput(self)
        self._inputs.append(self._depth.camera)
        return super().on_activate(state)

    def _detect(self, image: Image, stamp: float) -> Result:
        assert self._detector and self._depth
        tolerance = self._settings.groups[DepthSettings].depth_tolerance
        depth = self._depth.at(stamp, size_of(image), tolerance, self.settings.stale_after)
        self._health.concern = self._depth.fault
        result: Result = self._detector(image, stamp, depth=depth)  # type: ignore[call-arg]
        return result

    def _publish_metric(self, outputs: Outputs, header: Header, result: Any, lens: Lens | None) -> None:
        def place(line: Points) -> Array:
            return lens.rays(line) if lens else np.zeros((0, 3))

        def metres() -> Any:
            distances = [obstacle.distance for obstacle in result.obstacles]
            valid = not math.isnan(result.free_range)
            return msg.ObstacleMetres(header=header, valid=valid, free_range=result.free_range, distances=distances)

        def draw() -> Drawing:
            near = [obstacle for obstacle in result.obstacles if obstacle.distance < result.free_range]
            signs = [
                (point, SIGN_COLOUR, f"{obstacle.distance:.1f} m")
                for obstacle in near[:MAX_SIGNS]
                for point in place(obstacle.outline.mean(axis=0, keepdims=True))
            ]
            return Drawing(STROKE, [(place(line), colour) for line, colour in result.outlines()], signs)

        self._publish_scan(outputs, header, result, lens)
        outputs.offer("metres", metres)
        outputs.publish_shapes(header, lambda: place(result.safe_area), draw, self.settings.stale_after)

    def _publish_scan(self, outputs: Outputs, header: Header, result: Any, lens: Lens | None) -> None:
        """Without depth, one scan of NaN and then silence: to Nav2, a stream of scans without points is a clear way."""
        if not outputs.wanted("scan"):
            return
        settings = self._settings.groups[scans.ScanSettings]
        header = Header(stamp=header.stamp, frame_id=settings.scan_frame)
        last, self._scan = self._scan, None
        if lens and (found := scans.scan(result, lens, settings)):
            last = self._scan = LaserScan(
                angle_min=found.angle_min,
                angle_max=found.angle_min + found.angle_increment * (len(found.ranges) - 1),
                angle_increment=found.angle_increment,
                range_min=scans.MIN_RANGE,
                range_max=found.range_max,
            )
            last.ranges.extend(found.ranges.tolist())
        elif last:
            last.ranges[:] = array("f", [math.nan] * len(last.ranges))
        if last:
            last.header = header
            outputs.offer("scan", lambda: last)
