"""The settings of a node, beside its detector's."""

from dataclasses import dataclass

from perception_nodes.core.settings import Checked, setting


@dataclass(frozen=True)
class NodeSettings(Checked):
    autostart: bool = setting(True, "Configure and activate at start, without a lifecycle manager.")
    stale_after: float = setting(
        0.5, "Seconds without a new frame until the safe area is withdrawn, and a frame's greatest age.", (0.05, 1e6)
    )
    noiseless_camera: bool = setting(
        False, "A picture that repeats exactly is a still scene, and no frozen camera. Simulated time implies it."
    )
    image_geometry: str = setting(
        "auto",
        "Whether lens distortion is still in the image; auto takes a topic with `rect` in its name as rectified.",
        choices=("auto", "raw", "rectified"),
    )


@dataclass(frozen=True)
class RollSettings(Checked):
    camera_roll: float = setting(
        0.0, "Radians, positive with the right side down. Pictures are turned upright by right angles.", (-6.284, 6.284)
    )


@dataclass(frozen=True)
class DepthSettings(Checked):
    depth_tolerance: float = setting(
        0.1, "Seconds by which a depth image's stamp may differ from its frame's.", (0.0, 10.0)
    )
