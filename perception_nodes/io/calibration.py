"""A recording's calibration: its bag's own, that of a file, or one made from a field of view."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from perception_nodes.core.arrays import Size
from perception_nodes.core.calibration import is_rectified
from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.io.bags import Bag, is_bag

MAX_FILE_BYTES = 1 << 20
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
# The first name of each is the message's, and the others are those of calibration files and of ROS 1.
NAMES = {
    "width": ("width", "image_width"),
    "height": ("height", "image_height"),
    "k": ("k", "K", "camera_matrix"),
    "d": ("d", "D", "distortion_coefficients"),
    "p": ("p", "P", "projection_matrix"),
}


@dataclass(frozen=True)
class Region:
    x_offset: int = 0
    y_offset: int = 0
    width: int = 0
    height: int = 0


@dataclass(frozen=True)
class Intrinsics:
    """The fields of a `sensor_msgs/CameraInfo` that we read."""

    width: int
    height: int
    k: list[float]
    d: list[float]
    p: list[float]
    distortion_model: str = "plumb_bob"
    binning_x: int = 0
    binning_y: int = 0
    roi: Region = field(default_factory=Region)

    @classmethod
    def of(cls, given: dict[str, Any]) -> Intrinsics:
        """From the fields of a message or a file. Raises ValueError or TypeError where they describe no camera."""
        found = {name: given[other] for name, others in NAMES.items() for other in others if other in given}
        for name in sorted({"width", "height", "k"} - found.keys()):
            raise ValueError(f"it has no {' or '.join(NAMES[name])}")
        k, d, p = (_numbers(found.get(name, [])) for name in "kdp")
        if len(k) != 9 or len(p) not in (0, 12):
            raise ValueError("the camera matrix must have 9 numbers, and the projection matrix 12")
        roi = given.get("roi", {})
        roi = roi if isinstance(roi, dict) else vars(roi)
        return cls(
            int(found["width"]),
            int(found["height"]),
            k,
            d,
            p or np.pad(np.reshape(k, (3, 3)), ((0, 0), (0, 1))).ravel().tolist(),
            str(given.get("distortion_model", "plumb_bob")),
            int(given.get("binning_x", 0)),
            int(given.get("binning_y", 0)),
            Region(*(int(roi.get(name, 0)) for name in vars(Region()))),
        )

    @classmethod
    def of_view(cls, degrees: float, size: Size) -> Intrinsics:
        """A pinhole camera with this horizontal field of view."""
        focal, (x, y) = size[0] / 2 / math.tan(math.radians(degrees) / 2), np.subtract(size, 1) / 2
        return cls.of({"width": size[0], "height": size[1], "k": [focal, 0, x, 0, focal, y, 0, 0, 1]})

    def rectified(self) -> Intrinsics:
        """The same camera, for pictures whose distortion is already undone."""
        return replace(self, k=np.reshape(self.p, (3, 4))[:, :3].ravel().tolist(), d=[], distortion_model="plumb_bob")


def _numbers(matrix: Any) -> list[float]:
    values: list[float] = np.array(matrix.get("data") if isinstance(matrix, dict) else matrix, float).ravel().tolist()
    return values


def read_intrinsics(path: Path) -> Intrinsics:
    """A YAML file of `camera_calibration` or of OpenCV, or the output of `ros2 topic echo`."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise PerceptionError(f"{path}: not a camera calibration: it is larger than 1 MB")
    # OpenCV's first line is no valid YAML, and the base loader passes over its tags.
    text = re.sub(rb"%YAML:.*", b"", path.read_bytes())
    try:
        document = next(iter(YAML(typ="base").load_all(text)), None)
        if not isinstance(document, dict):
            raise ValueError("it is no YAML mapping")
        return Intrinsics.of(document)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise PerceptionError(f"{path}: not a camera calibration: {first_line(error)}") from None


@dataclass(frozen=True)
class LensOptions:
    """What the user says of a recording's lens. It wins over what a bag says."""

    intrinsics: Intrinsics | None = None
    fov: float | None = None  # It is horizontal, in degrees.
    image_geometry: str = "auto"


class RecordedCamera:
    """What is known of the camera that made a recording."""

    def __init__(self, path: Path, topic: str | None, options: LensOptions) -> None:
        self._fov, self._rectified = options.fov, options.image_geometry == "rectified"
        self._info = options.intrinsics
        self.frame_id = "camera"
        self.transforms: list[Any] = []  # These are the bag's static `TransformStamped` messages.
        if is_bag(path):
            bag = Bag(path, topic)
            self._rectified |= options.image_geometry == "auto" and is_rectified(bag.topic)
            self.frame_id = next((message.header.frame_id for _, message in bag.messages(bag.topic)), "")
            static = [name for name in sorted(bag.topics) if name.rpartition("/")[2] == "tf_static"]
            self.transforms = [each for name in static for _, tf in bag.messages(name) for each in tf.transforms]
            self._info = self._info or _own_intrinsics(bag, self.frame_id)

    @property
    def has_lens(self) -> bool:
        return bool(self._fov or self._info)

    def intrinsics(self, size: Size) -> Intrinsics | None:
        """They describe the pictures as they are, rectified or not."""
        if self._fov:
            return Intrinsics.of_view(self._fov, size)
        return self._info.rectified() if self._info and self._rectified else self._info


def _own_intrinsics(bag: Bag, frame_id: str) -> Intrinsics | None:
    """The first CameraInfo beside the camera's topic. Failing that, the only one that names the camera's frame."""
    topics = [topic for topic, kind in bag.kinds.items() if kind == CAMERA_INFO]
    parent = bag.topic.removesuffix("/compressed").rpartition("/")[0]
    beside = [topic for topic in topics if topic.rpartition("/")[::2] == (parent, "camera_info")]
    firsts = [first[1] for topic in beside or topics if (first := next(bag.messages(topic), None))]
    firsts = firsts if beside else [info for info in firsts if info.header.frame_id == frame_id]
    return Intrinsics.of(vars(firsts[0])) if len(firsts) == 1 else None
