"""The lane and rail nodes, whose results lie on the ground."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from geometry_msgs.msg import PolygonStamped
from nav_msgs.msg import Path  # type: ignore[import-untyped]
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from perception_nodes import msg
from perception_nodes.core.arrays import Array, Points
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.polylines import no_points
from perception_nodes.ros.fence import fence, with_height
from perception_nodes.ros.markers import Drawing, closed
from perception_nodes.ros.messages import cloud_message, path_message, point_messages, polygon_message
from perception_nodes.ros.node import PerceptionNode
from perception_nodes.ros.outputs import Outputs
from perception_nodes.tasks import part

lanes, rail = part("lanes", "metres"), part("rail", "metres")
STROKE = 0.08  # metres
RAIL_COLOUR, ENVELOPE_COLOUR, CENTRE_COLOUR = (0, 220, 255), (255, 160, 40), (255, 255, 255)
SWITCH_COLOURS = {"left": (255, 255, 255), "right": (255, 255, 255), "unknown": (60, 60, 255)}


@dataclass
class Ground:
    """One frame on the ground. It is only measured if somebody asks."""

    header: Header
    result: Any
    lens: Lens | None
    mounting: Mounting
    metres: Callable[[], Any]

    def place(self, line: Points) -> Array:
        if self.lens is None:
            return np.zeros((0, 3))
        mounting = self.metres().mounting if self.metres() else self.mounting
        return with_height(mounting.on_ground(self.lens.rays(line)), 0)

    def line(self, name: str) -> Array:
        return with_height(getattr(self.metres(), name, no_points()), 0)


class GroundNode(PerceptionNode):
    def _measure(self, result: Any, lens: Lens, mounting: Mounting) -> Any:
        raise NotImplementedError

    def _offer_metres(self, outputs: Outputs, ground: Ground) -> None:
        raise NotImplementedError

    def _draw(self, ground: Ground) -> Drawing:
        raise NotImplementedError

    def _publish_metric(self, outputs: Outputs, header: Header, result: Any, lens: Lens | None) -> None:
        mounting = self._settings.groups[Mounting]
        header = Header(stamp=header.stamp, frame_id=mounting.ground_frame)
        ground = Ground(header, result, lens, mounting, cache(lambda: lens and self._measure(result, lens, mounting)))
        safe_area = cache(lambda: ground.place(result.safe_area))
        outputs.offer("boundary", lambda: cloud_message(header, fence(safe_area(), mounting)))
        self._offer_metres(outputs, ground)
        outputs.publish_shapes(header, safe_area, lambda: self._draw(ground), self.settings.stale_after)


class LaneNode(GroundNode):
    task, default_name = "lanes", "lane_node"
    own_settings = (Mounting,)
    own_topics: ClassVar[dict[str, Any]] = {"boundary": PointCloud2, "metres": msg.LaneMetres, "centre_line": Path}

    def _measure(self, result: Any, lens: Lens, mounting: Mounting) -> Any:
        return lanes.measure(result, lens, mounting)

    def _offer_metres(self, outputs: Outputs, ground: Ground) -> None:
        def metres() -> Any:
            lane, names = ground.metres(), ("lateral_offset", "heading", "curvature", "lane_width")
            numbers = {name: getattr(lane, name, math.nan) for name in names}
            pitch = lane.mounting.camera_pitch if lane else math.nan
            return msg.LaneMetres(header=ground.header, valid=bool(lane), camera_pitch=float(pitch), **numbers)

        outputs.offer("metres", metres)
        outputs.offer("centre_line", lambda: path_message(ground.header, ground.line("centre_line")))

    def _draw(self, ground: Ground) -> Drawing:
        lines = [(ground.place(line), colour) for line, colour in ground.result.outlines()]
        return Drawing(STROKE, [*lines, (ground.line("centre_line"), CENTRE_COLOUR)])


class RailNode(GroundNode):
    task, default_name = "rail", "rail_node"
    own_settings = Mounting, rail.TrackSettings
    own_topics: ClassVar[dict[str, Any]] = {
        "boundary": PointCloud2,
        "metres": msg.TrackMetres,
        "envelope": PolygonStamped,
    }

    def _measure(self, result: Any, lens: Lens, mounting: Mounting) -> Any:
        return rail.measure(result, lens, mounting, self._settings.groups[rail.TrackSettings])

    def _offer_metres(self, outputs: Outputs, ground: Ground) -> None:
        def metres() -> Any:
            message = msg.TrackMetres(header=ground.header)
            if track := ground.metres():
                message.valid = True
                message.left_rail = point_messages(ground.line("left_rail"))
                message.right_rail = point_messages(ground.line("right_rail"))
                message.visible_distance, message.safe_distance = track.visible_distance, track.safe_distance
                message.switch_distances.extend(track.switch_distances)
            return message

        outputs.offer("metres", metres)
        outputs.offer("envelope", lambda: polygon_message(ground.header, ground.line("envelope")))

    def _draw(self, ground: Ground) -> Drawing:
        rails = [(ground.line(name), RAIL_COLOUR) for name in ("left_rail", "right_rail")]
        distances = getattr(ground.metres(), "switch_distances", [])
        signs = [
            (toe, SWITCH_COLOURS[switch.direction], f"{switch.direction}, {distance:.0f} m")
            for switch, distance in zip(ground.result.switches, distances, strict=False)
            for toe in ground.place(np.array([switch.toe], float))
        ]
        return Drawing(STROKE, [*rails, (closed(ground.line("envelope")), ENVELOPE_COLOUR)], signs)
