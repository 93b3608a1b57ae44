"""Metres for the frames of a recording, and a camera that is not upright. A node does the same with what it hears."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from perception_nodes.core.arrays import Image, Mask, Size, size_of
from perception_nodes.core.calibration import Calibration, View
from perception_nodes.core.caption import captioned
from perception_nodes.core.ground import Ground
from perception_nodes.core.mounting import MountingSettings
from perception_nodes.core.plausibility import MountingCheck
from perception_nodes.core.result import Result
from perception_nodes.core.turn import Turn
from perception_nodes.edges.detector import EdgeDetector
from perception_nodes.io.calibration import LensOptions, RecordedCamera
from perception_nodes.lanes.ground import LaneGround
from perception_nodes.lanes.metres import LaneMeter
from perception_nodes.lanes.result import LaneResult
from perception_nodes.rail.ground import RailGround
from perception_nodes.rail.metres import TrackSettings
from perception_nodes.rail.result import RailResult
from perception_nodes.tasks import AnyDetector

# These fields of a result's JSON hold a pixel, or a list of them.
PIXEL_FIELDS = {"safe_area", "points", "point", "left_rail", "right_rail", "outline", "heading"}


@dataclass(frozen=True)
class CameraOptions:
    """What the user says of a recording's camera."""

    lens: LensOptions = field(default_factory=LensOptions)
    mounting: MountingSettings = field(default_factory=MountingSettings)
    track: TrackSettings = field(default_factory=TrackSettings)


@dataclass(frozen=True)
class Report:
    """A result in the camera's own pixels, with its metres."""

    result: Result  # It is that of the upright picture.
    back: Turn
    ground: Ground[Any, Any] | None
    with_metres: bool

    def to_json(self) -> dict[str, Any]:
        record = self.result.to_json()
        if self.back.quarters:
            record = _turned(record, self.back, self.result.size)
            record["width"], record["height"] = self.back.size(self.result.size)
        return record | {"metres": self.ground and self.ground.to_json()} if self.with_metres else record

    def map(self, name: str) -> Mask:
        return self.back.picture(self.result.map(name))

    def overlay(self, upright: Image) -> Image:
        return self.back.picture(captioned(self.result.overlay(upright), self.ground.caption if self.ground else ""))


class Survey:
    """Serves one recording."""

    def __init__(self, detector: AnyDetector, path: Path, topic: str | None, options: CameraOptions) -> None:
        self._detector = detector
        self._options, self._camera = options, RecordedCamera(path, topic, options.lens)
        self._calibration = Calibration(info_source="the recording, --camera-info or --fov")
        self._calibration.transforms.add(self._camera.transforms)
        self._check = MountingCheck()
        self._meter = LaneMeter(self._check)
        self._view, self._size = View(), (0, 0)
        # Somebody who gives no more than the roll only wants the picture upright.
        self._expected = self._camera.has_lens or bool(
            {"camera_height", "camera_pitch"} & options.mounting.given.keys()
        )
        self._refused, self._cause = 0, ""

    def __call__(self, decode: Callable[[], Image], stamp: float | None) -> tuple[Image | None, Report]:
        """A frame's upright picture, if it can be decoded, and its report."""
        image, result = self._detector.decode_and_detect(partial(self._upright, decode), stamp, self._detect)
        return image, self._report(result)

    def _upright(self, decode: Callable[[], Image]) -> Image:
        image = decode()
        if (size := size_of(image)) != self._size:
            self._size, self._calibration.info = size, self._camera.intrinsics(size)
            mounting = self._options.mounting
            if isinstance(self._detector, EdgeDetector):
                mounting = MountingSettings.airborne(mounting.given.get("camera_roll", 0.0))
            self._view = self._calibration.view(self._camera.frame_id, size, False, mounting)
        return self._view.turn.picture(image)

    def _detect(self, image: Image, stamp: float | None) -> Result:
        if isinstance(self._detector, EdgeDetector):
            return self._detector(image, stamp, lens=self._view.lens)
        result: Result = self._detector(image, stamp)
        return result

    def _report(self, result: Result) -> Report:
        view, ground = self._view, self._ground(result) if result.width else None
        if ground and self._expected and not ground.calibrated:
            self._refused, self._cause = self._refused + 1, view.missing or self._check.fault
        return Report(result, view.turn.back, ground, self._expected)

    @property
    def warning(self) -> str:
        """What the user should know of the metres so far."""
        if self._refused:
            return f"no metres in {self._refused} frame{'s' * (self._refused != 1)}: {self._cause}"
        return self._check.doubt

    def _ground(self, result: Result) -> Ground[Any, Any] | None:
        known = self._view.lens, self._view.mounting, self._check
        if isinstance(result, LaneResult):
            return LaneGround(result, *known, self._meter)
        return RailGround(result, *known, self._options.track) if isinstance(result, RailResult) else None


def _turned(value: Any, turn: Turn, size: Size, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _turned(item, turn, size, key) for key, item in value.items()}
    if not isinstance(value, list) or not value:
        return value
    if name == "box" or name in PIXEL_FIELDS:
        return (turn.box if name == "box" else turn.points)(np.array(value, float), size).round(2).tolist()
    return [_turned(item, turn, size) for item in value]
