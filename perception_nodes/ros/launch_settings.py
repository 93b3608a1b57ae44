"""What the launch files compute from their arguments. It needs no `launch`, so it is tested without one."""

import os
from collections.abc import Mapping
from pathlib import Path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"


def remappings(image: str, camera_info: str, depth: str) -> list[tuple[str, str]]:
    """Unless it is named, `camera_info` lies beside the image topic, as image_transport puts it."""
    beside = "".join(image.removesuffix("/compressed").rpartition("/")[:2]) + "camera_info"
    topics = {"image": image, "camera_info": camera_info or beside, "depth": depth}
    return [(old, new) for old, new in topics.items() if new]


def parameter_files(defaults: str, own: str) -> list[str]:
    if own and not Path(own).is_file():
        raise FileNotFoundError(f"params_file {own} does not exist")  # launch_ros would go on without it.
    return [defaults, own] if own else [defaults]


def dds_environment(profile: str, environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Gives a process our Fast DDS profile for large frames, unless the user has a set-up of their own."""
    own = {PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE"} & environment.keys()
    # On Humble the profile's own UDP transport would undo ROS_LOCALHOST_ONLY.
    keep = own or environment.get("ROS_LOCALHOST_ONLY") == "1" or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists()
    return {} if keep else {PROFILE_VARIABLE: profile}


def player_arguments(recording: str, topic: str, speed: str, loop: bool) -> list[str]:
    return ["play", recording, "--speed", speed, *(["--topic", topic] if topic else []), *(["--loop"] if loop else [])]
