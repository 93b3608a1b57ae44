"""What the lane and rail nodes share: their results lie on the ground."""

import time
from abc import abstractmethod
from typing import Any, Generic, TypeVar

from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from perception_nodes.core.camera import Lens
from perception_nodes.core.detector import R, S
from perception_nodes.core.ground import Ground
from perception_nodes.core.mounting import MountingSettings
from perception_nodes.ros.fence import FenceSettings, clearing_rays, fence, with_height
from perception_nodes.ros.health import DIAGNOSTICS_PERIOD_SECONDS
from perception_nodes.ros.markers import Drawing
from perception_nodes.ros.messages import cloud_message
from perception_nodes.ros.node import PerceptionNode
from perception_nodes.ros.outputs import Outputs, Summary

STROKE_METRES = 0.08
GROUND_SETTINGS = MountingSettings, FenceSettings
GROUND_TOPICS = ("boundary", PointCloud2), ("clearing", PointCloud2)

G = TypeVar("G", bound=Ground[Any, Any])


class GroundNode(PerceptionNode[S, R], Generic[S, R, G]):
    _checked = 0.0  # At this time the mounting was last held against a picture.

    @abstractmethod
    def _ground(self, result: R, lens: Lens | None) -> G: ...

    @abstractmethod
    def _publish_metres(self, outputs: Outputs, header: Header, ground: G) -> None: ...

    @abstractmethod
    def _draw(self, ground: G) -> Drawing: ...

    def _mounting_settings(self) -> MountingSettings:
        return self._settings[MountingSettings]

    def _publish_metric(self, outputs: Outputs, header: Header, result: R, lens: Lens | None) -> Summary | None:
        header = Header(stamp=header.stamp, frame_id=self._mounting_settings().ground_frame)
        ground = self._ground(result, lens)
        if outputs.wanted("boundary"):
            points = fence(ground.safe_area, ground.mounting, self._settings[FenceSettings])
            outputs.publish("boundary", cloud_message(header, points))
        if outputs.wanted("clearing"):
            outputs.publish("clearing", cloud_message(header, clearing_rays()))
        if outputs.wanted("safe_area", "markers"):
            drawing = self._draw(ground) if outputs.wanted("markers") else Drawing(STROKE_METRES, [])
            outputs.publish_shapes(header, with_height(ground.safe_area, 0), drawing, self.settings.stale_after)
        self._publish_metres(outputs, header, ground)
        # The diagnostics name a wrong mounting even while nobody listens to the metres.
        due = time.monotonic() - self._checked > DIAGNOSTICS_PERIOD_SECONDS
        if not (due or outputs.wants_summary):
            return None
        self._checked = time.monotonic()
        if not ground.calibrated:
            return None
        return Summary(ground.clear_distance, ground.caption, header.frame_id, ground.limit)
