"""The rail node: the ego track and its switches, and with a calibration their distances."""

import numpy as np
from geometry_msgs.msg import PolygonStamped
from std_msgs.msg import Header

from perception_nodes import msg
from perception_nodes.core.camera import Lens
from perception_nodes.core.polylines import no_points
from perception_nodes.rail.detector import RailDetector
from perception_nodes.rail.ground import RailGround
from perception_nodes.rail.metres import TrackSettings
from perception_nodes.rail.result import RailResult
from perception_nodes.rail.settings import Settings
from perception_nodes.ros.fence import with_height
from perception_nodes.ros.ground_node import GROUND_SETTINGS, GROUND_TOPICS, STROKE_METRES, GroundNode
from perception_nodes.ros.markers import Drawing, closed
from perception_nodes.ros.messages import pixel_messages, point_messages, polygon_message
from perception_nodes.ros.outputs import Outputs

RAIL_COLOUR, ENVELOPE_COLOUR = (0, 220, 255), (255, 160, 40)
SWITCH_COLOURS = {"left": (255, 255, 255), "right": (255, 255, 255), "unknown": (60, 60, 255)}


class RailNode(GroundNode[Settings, RailResult, RailGround]):
    default_name, detector_type, result_type = "rail_node", RailDetector, msg.RailTrack
    own_settings = *GROUND_SETTINGS, TrackSettings
    own_topics = (*GROUND_TOPICS, ("metres", msg.TrackMetres), ("envelope", PolygonStamped))

    def _fill(self, message: msg.RailTrack, result: RailResult) -> None:
        message.left_rail, message.right_rail = pixel_messages(result.left_rail), pixel_messages(result.right_rail)
        message.switches = [
            msg.Switch(box=[round(x, 2) for x in s.box], direction=s.direction, confidence=round(s.confidence, 3))
            for s in result.switches
        ]

    def _ground(self, result: RailResult, lens: Lens | None) -> RailGround:
        return RailGround(result, lens, self._view.mounting, self._calibration.check, self._settings[TrackSettings])

    def _publish_metres(self, outputs: Outputs, header: Header, ground: RailGround) -> None:
        if outputs.wanted("metres"):
            message = msg.TrackMetres(header=header, valid=ground.metres is not None)
            if track := ground.metres:
                message.left_rail = point_messages(with_height(track.left_rail, 0))
                message.right_rail = point_messages(with_height(track.right_rail, 0))
                message.visible_distance, message.safe_distance = track.visible_distance, track.safe_distance
                message.switch_distances.extend(track.switch_distances)
            outputs.publish("metres", message)
        if outputs.wanted("envelope"):
            envelope = ground.metres.envelope if ground.metres else no_points()
            outputs.publish("envelope", polygon_message(header, with_height(envelope, 0)))

    def _draw(self, ground: RailGround) -> Drawing:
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
            for toe in with_height(ground.place(np.array([switch.toe], float)), 0)
        ]
        return Drawing(STROKE_METRES, [(with_height(line, 0), colour) for line, colour in lines], signs)
