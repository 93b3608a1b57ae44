"""The rail node: the ego track and its switches, and with a calibration their distances."""

import numpy as np
from geometry_msgs.msg import PolygonStamped
from sensor_msgs.msg import PointCloud2

from perception_nodes import msg
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.polylines import no_points
from perception_nodes.rail.detector import RailDetector, Settings
from perception_nodes.rail.metres import TrackMetres, TrackSettings, measure
from perception_nodes.rail.result import RailResult
from perception_nodes.ros.fence import with_height
from perception_nodes.ros.ground_node import STROKE_METRES, Ground, GroundNode
from perception_nodes.ros.markers import Drawing, closed
from perception_nodes.ros.messages import pixel_messages, point_messages, polygon_message
from perception_nodes.ros.outputs import Outputs

RAIL_COLOUR, ENVELOPE_COLOUR = (0, 220, 255), (255, 160, 40)
SWITCH_COLOURS = {"left": (255, 255, 255), "right": (255, 255, 255), "unknown": (60, 60, 255)}


class RailNode(GroundNode[Settings, RailResult, TrackMetres]):
    default_name, detector_type, result_type = "rail_node", RailDetector, msg.RailTrack
    own_settings = Mounting, TrackSettings
    own_topics = (("boundary", PointCloud2), ("metres", msg.TrackMetres), ("envelope", PolygonStamped))

    def _fill(self, message: msg.RailTrack, result: RailResult) -> None:
        message.left_rail, message.right_rail = pixel_messages(result.left_rail), pixel_messages(result.right_rail)
        message.switches = [
            msg.Switch(box=[round(x, 2) for x in s.box], direction=s.direction, confidence=round(s.confidence, 3))
            for s in result.switches
        ]

    def _measure(self, result: RailResult, lens: Lens, mounting: Mounting) -> TrackMetres | None:
        return measure(result, lens, mounting, self._settings[TrackSettings])

    def _publish_metres(self, outputs: Outputs, ground: Ground[RailResult, TrackMetres]) -> None:
        if outputs.wanted("metres"):
            message = msg.TrackMetres(header=ground.header, valid=ground.metres is not None)
            if track := ground.metres:
                message.left_rail = point_messages(with_height(track.left_rail, 0))
                message.right_rail = point_messages(with_height(track.right_rail, 0))
                message.visible_distance, message.safe_distance = track.visible_distance, track.safe_distance
                message.switch_distances.extend(track.switch_distances)
            outputs.publish("metres", message)
        if outputs.wanted("envelope"):
            envelope = ground.metres.envelope if ground.metres else no_points()
            outputs.publish("envelope", polygon_message(ground.header, with_height(envelope, 0)))

    def _draw(self, ground: Ground[RailResult, TrackMetres]) -> Drawing:
        if not (track := ground.metres):
            return Drawing(STROKE_METRES, [])
        lines = (
            (track.left_rail, RAIL_COLOUR),
            (track.right_rail, RAIL_COLOUR),
            (closed(track.envelope), ENVELOPE_COLOUR),
        )
        signs = [
            (toe, SWITCH_COLOURS[switch.direction], f"{switch.direction}, {distance:.0f} m")
            for switch, distance in zip(ground.result.switches, track.switch_distances, strict=True)
            for toe in ground.place(np.array([switch.toe], float))
        ]
        return Drawing(STROKE_METRES, [(with_height(line, 0), colour) for line, colour in lines], signs)
