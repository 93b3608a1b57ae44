"""The edge node: directions, and with a depth camera distances."""

import math
from array import array
from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3, Vector3Stamped
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Header

from perception_nodes import msg
from perception_nodes.core.arrays import Array, Image, size_of
from perception_nodes.core.camera import Lens
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.ground import length_text
from perception_nodes.core.result import WARNING_COLOUR
from perception_nodes.edges.detector import EdgeDetector, Settings
from perception_nodes.edges.heading import STRAIGHT_AHEAD
from perception_nodes.edges.result import HEADING_COLOUR, MAX_CAPTIONS, EdgeResult
from perception_nodes.edges.scan import MIN_RANGE_METRES, ScanSettings, scan
from perception_nodes.ros.depth_input import DepthInput
from perception_nodes.ros.goal_input import GoalInput
from perception_nodes.ros.markers import Drawing
from perception_nodes.ros.messages import image_message, pixel_messages
from perception_nodes.ros.node import PerceptionNode
from perception_nodes.ros.outputs import Outputs, Summary
from perception_nodes.ros.settings import DepthSettings, RollSettings

STROKE_METRES = 0.004  # Directions are drawn one metre ahead of the camera.


class EdgeNode(PerceptionNode[Settings, EdgeResult]):
    default_name, detector_type, result_type = "edge_node", EdgeDetector, msg.Obstacles
    own_settings = RollSettings, DepthSettings, ScanSettings
    own_topics = (
        ("metres", msg.ObstacleMetres),
        ("scan", LaserScan),
        ("avoidance", msg.Avoidance),
        ("heading", Vector3Stamped),
    )
    _detector: EdgeDetector | None
    _depth: DepthInput | None = None
    _scan: LaserScan | None = None  # The last scan is kept until it is withdrawn.
    _image_frame = ""

    def __init__(self) -> None:
        super().__init__()
        self._goal = GoalInput(self)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._depth = DepthInput(self, expected=bool(self._depth and self._depth.expected))
        self._inputs.append(self._depth.camera)
        return super().on_activate(state)

    def _on_frame(self, message: Any) -> None:
        self._image_frame = message.header.frame_id
        super()._on_frame(message)

    def _detect(self, image: Image, stamp: float | None) -> EdgeResult:
        assert self._detector and self._depth and stamp is not None
        tolerance = self._settings[DepthSettings].depth_tolerance
        turn = self._view.turn  # The picture is already turned upright, and its depth must follow.
        depth = self._depth.at(stamp, turn.back.size(size_of(image)), tolerance, self.settings)
        depth = None if depth is None else turn.picture(depth)
        try:
            goal, goal_fault = self._goal.direction(self._image_frame), ""
        except PerceptionError as error:
            goal, goal_fault = STRAIGHT_AHEAD, f"no heading: {error}"
        result = self._detector(image, stamp, depth, lens=self._view.lens, goal=turn.vectors(goal))
        if goal_fault:
            result.heading = None
        result.reason = result.reason or self._depth.fault
        self._health.concern = self._depth.fault or result.depth_fault or goal_fault
        return result

    def _fill(self, message: msg.Obstacles, result: EdgeResult) -> None:
        message.obstacles = [msg.Obstacle(outline=pixel_messages(each.outline)) for each in result.obstacles]

    def _publish_metric(
        self, outputs: Outputs, header: Header, result: EdgeResult, lens: Lens | None
    ) -> Summary | None:
        if outputs.wanted("heading"):
            x, y, z = self._view.turn.back.vectors(_direction(result, lens)).tolist()
            outputs.publish("heading", Vector3Stamped(header=header, vector=Vector3(x=x, y=y, z=z)))
        if outputs.wanted("avoidance"):
            outputs.publish("avoidance", _avoidance(header, result))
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
        if not result.has_nearness and outputs.wanted("nearness"):
            outputs.publish("nearness", image_message(header, np.zeros((0, 0), np.uint8)))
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


def _direction(result: EdgeResult, lens: Lens | None) -> Array:
    """The heading as a unit vector in the optical frame, or the zero vector."""
    rays = lens.rays(np.array([result.heading])) if lens and result.heading else np.zeros((0, 3))
    return np.asarray(rays[0] / np.linalg.norm(rays[0])) if len(rays) else np.zeros(3)


def _avoidance(header: Header, result: EdgeResult) -> msg.Avoidance:
    message = msg.Avoidance(header=header, valid=result.has_nearness)
    message.time_to_contact = result.time_to_contact or math.nan
    if message.valid:
        message.ids = [each.id for each in result.obstacles]
        message.times_to_contact = [each.time_to_contact or math.nan for each in result.obstacles]
    if result.heading:
        message.has_heading, (message.heading,) = True, pixel_messages(np.array([result.heading]))
    return message


def _draw(result: EdgeResult, lens: Lens) -> Drawing:
    signs = [(each.outline.mean(axis=0), each.colour, each.caption) for each in result.obstacles[:MAX_CAPTIONS]]
    if result.heading:
        signs.append((np.array(result.heading), HEADING_COLOUR, "heading"))
    signs.append((lens.matrix[:2, 2], WARNING_COLOUR, result.caption))
    return Drawing(
        STROKE_METRES,
        [(lens.rays(line), colour) for line, colour in result.outlines()],
        [(point, colour, text) for pixel, colour, text in signs if text for point in lens.rays(pixel[None])],
    )
