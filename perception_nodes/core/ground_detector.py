"""What the lane and rail detectors share: their safe area lies on the ground, and starts at the vehicle."""

from dataclasses import dataclass
from typing import Any, TypeVar

from perception_nodes.core.arrays import Array
from perception_nodes.core.bonnet import Bonnet
from perception_nodes.core.detector import Detector, Frame, R
from perception_nodes.core.images import as_bgr
from perception_nodes.core.polylines import no_points
from perception_nodes.core.settings import ModelSettings, is_unset, setting
from perception_nodes.core.unseen import MAX_BONNET_SHARE


@dataclass(frozen=True)
class GroundSettings(ModelSettings):
    bonnet_share: float = setting(
        float("nan"),
        "The share of the picture's height, at its foot, that shows the vehicle itself. Found if not set.",
        (0.0, 0.8),
    )


G = TypeVar("G", bound=GroundSettings)


class GroundDetector(Detector[G, R]):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        found = is_unset(self.settings.bonnet_share)
        # A stated bonnet is cropped away, and what is left of the picture has none.
        self._cropped_share = 0.0 if found else self.settings.bonnet_share
        self._bonnet = Bonnet(MAX_BONNET_SHARE if found else 0.0)

    def __call__(self, image: Array, stamp: float | None = None) -> R:
        image = as_bgr(image)
        result = self._detect(image[: len(image) - int(self._cropped_share * len(image))], stamp, self._from_vehicle)
        result.height = len(image)
        return result

    def _from_vehicle(self, frame: Frame) -> R:
        result = self._interpret(frame)
        if limit := self._bonnet.objection(frame, result.safe_area, result.limit):
            result.safe_area, result.limit = no_points(), limit
        return result
