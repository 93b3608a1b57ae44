"""The lane node: lines, and with a calibration the vehicle's place in its lane."""

import math

from nav_msgs.msg import Path
from sensor_msgs.msg import PointCloud2

from perception_nodes import msg
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.polylines import no_points
from perception_nodes.lanes.detector import LaneDetector, Settings
from perception_nodes.lanes.metres import LaneMetres, measure
from perception_nodes.lanes.result import LaneResult
from perception_nodes.ros.fence import with_height
from perception_nodes.ros.ground_node import STROKE_METRES, Ground, GroundNode
from perception_nodes.ros.markers import Drawing
from perception_nodes.ros.messages import path_message, pixel_messages
from perception_nodes.ros.outputs import Outputs

CENTRE_COLOUR = (255, 255, 255)


class LaneNode(GroundNode[Settings, LaneResult, LaneMetres]):
    default_name, detector_type, result_type, own_settings = "lane_node", LaneDetector, msg.Lanes, (Mounting,)
    own_topics = (("boundary", PointCloud2), ("metres", msg.LaneMetres), ("centre_line", Path))

    def _fill(self, message: msg.Lanes, result: LaneResult) -> None:
        message.lanes = [
            msg.Lane(points=pixel_messages(x.points), position=x.position, confidence=round(x.confidence, 3), id=x.id)
            for x in result.lanes
        ]

    def _measure(self, result: LaneResult, lens: Lens, mounting: Mounting) -> LaneMetres | None:
        return measure(result, lens, mounting)

    def _publish_metres(self, outputs: Outputs, ground: Ground[LaneResult, LaneMetres]) -> None:
        if outputs.wanted("metres"):
            lane = ground.metres
            message = msg.LaneMetres(header=ground.header, valid=lane is not None)
            message.lateral_offset = lane.lateral_offset if lane else math.nan
            message.heading = lane.heading if lane else math.nan
            message.curvature = lane.curvature if lane else math.nan
            message.lane_width = lane.lane_width if lane else math.nan
            message.camera_pitch = float(lane.mounting.camera_pitch) if lane else math.nan
            outputs.publish("metres", message)
        if outputs.wanted("centre_line"):
            centre = ground.metres.centre_line if ground.metres else no_points()
            outputs.publish("centre_line", path_message(ground.header, with_height(centre, 0)))

    def _draw(self, ground: Ground[LaneResult, LaneMetres]) -> Drawing:
        strokes = [(ground.place(line), colour) for line, colour in ground.result.outlines()]
        if ground.metres:
            strokes.append((with_height(ground.metres.centre_line, 0), CENTRE_COLOUR))
        return Drawing(STROKE_METRES, strokes)
