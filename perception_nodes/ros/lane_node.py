"""The lane node: lines, and with a calibration the vehicle's place in its lane."""

import math

from nav_msgs.msg import Path
from std_msgs.msg import Header

from perception_nodes import msg
from perception_nodes.core.camera import Lens
from perception_nodes.core.polylines import no_points
from perception_nodes.lanes.detector import LaneDetector, Settings
from perception_nodes.lanes.ground import LaneGround
from perception_nodes.lanes.metres import LaneMeter
from perception_nodes.lanes.result import LaneResult
from perception_nodes.ros.fence import with_height
from perception_nodes.ros.ground_node import GROUND_SETTINGS, GROUND_TOPICS, STROKE_METRES, GroundNode
from perception_nodes.ros.markers import Drawing
from perception_nodes.ros.messages import path_message, pixel_messages
from perception_nodes.ros.outputs import Outputs

CENTRE_COLOUR = (255, 255, 255)


class LaneNode(GroundNode[Settings, LaneResult, LaneGround]):
    default_name, detector_type, result_type, own_settings = "lane_node", LaneDetector, msg.Lanes, GROUND_SETTINGS
    own_topics = (*GROUND_TOPICS, ("metres", msg.LaneMetres), ("centre_line", Path), ("kinds", msg.LaneKinds))
    _meter: LaneMeter | None = None

    def _fill(self, message: msg.Lanes, result: LaneResult) -> None:
        message.lanes = [
            msg.Lane(points=pixel_messages(x.points), position=x.position, confidence=round(x.confidence, 3), id=x.id)
            for x in result.lanes
        ]

    def _publish_result(self, header: Header, result: LaneResult) -> None:
        super()._publish_result(header, result)
        if self._outputs and self._outputs.wanted("kinds"):
            kinds = [lane.kind or "" for lane in result.lanes]
            self._outputs.publish("kinds", msg.LaneKinds(header=header, kinds=kinds))

    def _ground(self, result: LaneResult, lens: Lens | None) -> LaneGround:
        if (
            self._meter is None or self._meter.check is not self._calibration.check
        ):  # A new mounting outdates what was learned.
            self._meter = LaneMeter(self._calibration.check)
        return LaneGround(result, lens, self._view.mounting, self._calibration.check, self._meter)

    def _publish_metres(self, outputs: Outputs, header: Header, ground: LaneGround) -> None:
        if outputs.wanted("metres"):
            lane = ground.metres
            message = msg.LaneMetres(header=header, valid=lane is not None)
            message.lateral_offset = lane.lateral_offset if lane else math.nan
            message.heading = lane.heading if lane else math.nan
            message.curvature = lane.curvature if lane else math.nan
            message.lane_width = lane.lane_width if lane else math.nan
            message.camera_pitch = float(lane.mounting.camera_pitch) if lane else math.nan
            outputs.publish("metres", message)
        if outputs.wanted("centre_line"):
            centre = ground.metres.centre_line if ground.metres else no_points()
            outputs.publish("centre_line", path_message(header, with_height(centre, 0)))

    def _draw(self, ground: LaneGround) -> Drawing:
        strokes = [(with_height(ground.place(line), 0), colour) for line, colour in ground.result.outlines()]
        if ground.metres:
            strokes.append((with_height(ground.metres.centre_line, 0), CENTRE_COLOUR))
        return Drawing(STROKE_METRES, strokes)
