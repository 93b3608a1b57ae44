"""A camera's mounting, from what the user has set and what TF says."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.camera import Mounting
from perception_nodes.core.errors import CalibrationError, PerceptionError
from perception_nodes.core.settings import is_unset, setting

# The columns are a body frame's axes (ahead, left and up) in an optical frame (right, down and ahead).
BODY_IN_OPTICAL = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
MAX_UPWARD_SINE = 0.5  # No camera for the ground looks up by more than this, which is 30 degrees.


def _from_tf(name: str) -> Any:
    """One of `Mounting`'s settings, unset by default."""
    definition = next(each for each in fields(Mounting) if each.name == name)
    otherwise = "" if is_unset(definition.default) else ", or is 0"
    text = f"{definition.metadata['help']} Unless it is set, it comes from TF{otherwise}."
    return setting(math.nan, text, definition.metadata["limits"])


@dataclass(frozen=True)
class MountingSettings(Mounting):
    camera_height: float = _from_tf("camera_height")
    camera_pitch: float = _from_tf("camera_pitch")
    camera_roll: float = _from_tf("camera_roll")
    camera_yaw: float = _from_tf("camera_yaw")
    camera_x: float = _from_tf("camera_x")
    camera_y: float = _from_tf("camera_y")

    @classmethod
    def airborne(cls, roll: float) -> "MountingSettings":
        """Results that do not lie on the ground need only the roll, so any height and pitch will do."""
        return cls(camera_height=1.0, camera_pitch=0.0, camera_roll=roll)

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if not is_unset(value)}

    def resolve(self, pose: Array | None, frame: str) -> Mounting:
        """What is set, and for the rest the `pose` of the image's `frame` in the ground frame."""
        try:
            mounting = Mounting(**({} if pose is None else _placement(pose)) | self.given)
        except PerceptionError as error:
            raise CalibrationError(
                f"by TF from {self.ground_frame!r} to {frame!r}, {error}; does ground_frame lie on the ground?"
            ) from None
        if missing := [name for name in ("camera_height", "camera_pitch") if is_unset(getattr(mounting, name))]:
            cause = f"no TF from {self.ground_frame!r} to the image's frame {frame!r}"
            raise PerceptionError(f"{cause}, and no setting for {' and '.join(missing)}")
        return mounting


def _placement(pose: Array) -> dict[str, Any]:
    """The numbers of a `Mounting`, from the pose of a camera's optical frame."""
    # Many drivers name the camera's body frame, in which z points up. Taken for optical, it would look at the sky.
    body = pose[:3, :3] if pose[2, 2] > MAX_UPWARD_SINE else pose[:3, :3] @ BODY_IN_OPTICAL
    level = math.hypot(body[0, 0], body[1, 0])
    if level > 1e-6:
        yaw, roll = math.atan2(body[1, 0], body[0, 0]), math.atan2(body[2, 1], body[2, 2])
    else:  # For a camera that looks straight down, roll and yaw are the same motion.
        yaw, roll = math.atan2(-body[0, 1], body[1, 1]), 0.0
    x, y, height = pose[:3, 3].tolist()
    angles = {"camera_pitch": math.atan2(-body[2, 0], level), "camera_roll": roll, "camera_yaw": yaw}
    return {"camera_x": x, "camera_y": y, "camera_height": height, **angles}
