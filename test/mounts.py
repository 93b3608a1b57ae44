"""Mountings as a URDF would state them, built with scipy's rotations and not with ours."""

from types import SimpleNamespace

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from perception_nodes.core.turn import Turn


def link(parent, child, xyz=(0, 0, 0), rpy=(0, 0, 0)):
    turn = dict(zip("xyzw", Rotation.from_euler("xyz", rpy).as_quat().tolist(), strict=True))
    shift = dict(zip("xyz", map(float, xyz), strict=True))
    transform = Transform(translation=Vector3(**shift), rotation=Quaternion(**turn))
    return TransformStamped(header=Header(frame_id=parent), child_frame_id=child, transform=transform)


def chain(mounting, frame="camera"):
    """From the ground frame through base_link and camera_link to the optical frame."""
    xyz = mounting.camera_x, mounting.camera_y, mounting.camera_height - 0.1
    return [
        link(mounting.ground_frame, "base_link", (0, 0, 0.1)),
        link("base_link", "camera_link", xyz, (mounting.camera_roll, mounting.camera_pitch, mounting.camera_yaw)),
        link("camera_link", frame, rpy=(-np.pi / 2, 0, -np.pi / 2)),
    ]


def rolled(view, quarters):
    """The picture and the CameraInfo's fields of a shot's camera, rolled right side down by right angles."""
    image = np.ascontiguousarray(np.rot90(view.image, quarters))
    (height, width), focal = image.shape[:2], float(view.ground.viewpoint.focal)
    k = [focal, 0.0, (width - 1) / 2, 0.0, focal, (height - 1) / 2, 0.0, 0.0, 1.0]
    return SimpleNamespace(image=image, info={"width": width, "height": height, "k": k}, back=Turn(quarters).back)
