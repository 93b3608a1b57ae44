"""The edge node: directions, and with a depth camera distances."""

import math
from array import array

import numpy as np
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from perception_nodes import msg
from perception_nodes.core.arrays import Image, size_of
from perception_nodes.core.camera import Lens
from perception_nodes.core.ground import length_text
from perception_nodes.edges.detector import EdgeDetector, Settings
from perception_nodes.edges.result import EdgeResult
from perception_nodes.edges.scan import MIN_RANGE_METRES, ScanSettings, scan
from perception_nodes.ros.depth_input import DepthInput
from perception_nodes.ros.markers import Drawing
from perception_nodes.ros.messages import pixel_messages
from perception_nodes.ros.node import PerceptionNode
from perception_nodes.ros.outputs import Outputs, Summary
from perception_nodes.ros.settings import DepthSettings, RollSettings

STROKE_METRES = 0.004  # Directions are drawn one metre ahead of the camera.
SIGN_COLOUR, MAX_SIGNS = (255, 255, 255), 8


class EdgeNode(PerceptionNode[Settings, EdgeResult]):
    default_name, detector_type, result_type = "edge_node", EdgeDetector, msg.Obstacles
    own_settings = RollSettings, DepthSettings, ScanSettings
    own_topics = (("metres", msg.ObstacleMetres), ("scan", LaserScan))
    _detector: EdgeDetector | None
    _depth: DepthInput | None = None
    _scan: LaserScan | None = None  # The last scan is kept until it is withdrawn.

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._depth = DepthInput(self)
        self._inputs.append(self._depth.camera)
        return super().on_activate(state)

    def _detect(self, image: Image, stamp: float | None) -> EdgeResult:
        assert self._detector and self._depth and stamp is not None
        tolerance = self._settings[DepthSettings].depth_tolerance
        turn = self._view.turn  # The picture is already turned upright, and its depth must follow.
        depth = self._depth.at(stamp, turn.back.size(size_of(image)), tolerance, self.settings.stale_after)
        depth = None if depth is None else turn.picture(depth)
        self._health.concern = self._depth.fault
        return self._detector(image, stamp, depth)

    def _fill(self, message: msg.Obstacles, result: EdgeResult) -> None:
        message.obstacles = [msg.Obstacle(outline=pixel_messages(each.outline)) for each in result.obstacles]

    def _publish_metric(
        self, outputs: Outputs, header: Header, result: EdgeResult, lens: Lens | None
    ) -> Summary | None:
        if outputs.wanted("scan"):
            self._publish_scan(outputs, header, result, lens)
        if outputs.wanted("metres"):
            message = msg.ObstacleMetres(header=header, valid=not math.isnan(result.free_range))
            message.free_range, message.distances = result.free_range, [each.distance for each in result.obstacles]
            outputs.publish("metres", message)
        if outputs.wanted("safe_area", "markers"):
            safe_area = lens.rays(result.safe_area) if lens else np.zeros((0, 3))
            drawing = _draw(result, lens) if lens and outputs.wanted("markers") else Drawing(STROKE_METRES, [])
            back = self._view.turn.back
            outputs.publish_shapes(header, back.vectors(safe_area), drawing.turned(back), self.settings.stale_after)
        if math.isnan(result.free_range):
            return None
        clear = result.free_range if len(result.safe_area) else 0.0
        return Summary(clear, f"clear {length_text(clear)}")

    def _publish_scan(self, outputs: Outputs, header: Header, result: EdgeResult, lens: Lens | None) -> None:
        """Without depth, one scan of NaN and then silence: to Nav2, a stream of scans without points is a clear way."""
        settings = self._settings[ScanSettings]
        last, self._scan = self._scan, None
        if lens and (found := scan(result, lens, settings)):
            last = self._scan = LaserScan(angle_min=found.angle_min, angle_increment=found.angle_increment)
            last.angle_max = found.angle_min + found.angle_increment * (len(found.ranges) - 1)
            last.range_min, last.range_max = MIN_RANGE_METRES, found.range_max
            last.ranges.extend(found.ranges.tolist())
        elif last:
            last.ranges[:] = array("f", [math.nan] * len(last.ranges))
        if last:
            last.header = Header(stamp=header.stamp, frame_id=settings.scan_frame)
            outputs.publish("scan", last)


def _draw(result: EdgeResult, lens: Lens) -> Drawing:
    near = [obstacle for obstacle in result.obstacles if obstacle.distance < result.free_range]
    signs = [
        (point, SIGN_COLOUR, f"{obstacle.distance:.1f} m")
        for obstacle in near[:MAX_SIGNS]
        for point in lens.rays(obstacle.outline.mean(axis=0, keepdims=True))
    ]
    return Drawing(STROKE_METRES, [(lens.rays(line), colour) for line, colour in result.outlines()], signs)
