"""All that is known of a camera, and what follows from it for one frame. Nodes and recordings share this."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

from perception_nodes.core.arrays import Size
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.errors import CalibrationError, PerceptionError
from perception_nodes.core.mounting import MountingSettings
from perception_nodes.core.transforms import TransformTree
from perception_nodes.core.turn import Turn


@dataclass(frozen=True)
class View:
    """How a frame is turned upright, and the calibration of the upright picture."""

    turn: Turn = field(default_factory=Turn)
    lens: Lens | None = None  # It is None whenever there are no metres.
    mounting: Mounting = field(default_factory=Mounting)
    problems: tuple[PerceptionError, ...] = ()  # They say why there are no metres.

    @property
    def missing(self) -> str:
        return "; ".join(map(str, self.problems))

    @property
    def absurd(self) -> bool:
        """Something was given, and cannot be right."""
        return any(isinstance(problem, CalibrationError) for problem in self.problems)


def is_rectified(topic: str) -> bool:
    return "rect" in re.split("[/_]", topic)


@dataclass
class Calibration:
    info: Any = None  # This is anything with the fields of a `sensor_msgs/CameraInfo`.
    transforms: TransformTree = field(default_factory=TransformTree)
    info_source: str = "camera_info"  # This names the place at which `info` was looked for.

    def view(self, frame: str, size: Size, rectified: bool, settings: MountingSettings, now: float = 0.0) -> View:
        """The view of a picture of `size`, whose header names `frame`."""
        lens, problems = None, []
        try:
            if self.info is None:
                raise PerceptionError(f"no calibration from {self.info_source}")
            lens = Lens.from_camera_info(self.info, size, rectified)
        except PerceptionError as error:
            problems.append(error)
        try:
            mounting = settings.resolve(self.transforms.pose(frame, settings.ground_frame, now), frame)
        except PerceptionError as error:
            problems.append(error)
            mounting = Mounting(**settings.given)
        turn = Turn.upright(mounting.camera_roll)
        roll = math.remainder(mounting.camera_roll - turn.quarters * math.pi / 2, 2 * math.pi)
        upright = lens.turned(turn, size) if lens and not problems else None
        return View(turn, upright, replace(mounting, camera_roll=roll), tuple(problems))
