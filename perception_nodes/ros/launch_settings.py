"""What the launch files compute from their arguments. It needs no `launch`, so it is tested without one."""

import os
import shutil
from collections.abc import Iterable, Mapping, MutableMapping
from pathlib import Path

PROFILE = "fastdds_large_images.xml"
# Fast DDS 3 renames the variable and the default file.
PROFILE_VARIABLES = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
DEFAULT_PROFILES = "DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"
FAST_DDS_2 = "humble", "iron", "jazzy"  # These distributions know only the old names.
SHARED_MEMORY = Path("/dev/shm")
MIN_SHARED_MEMORY_BYTES = 256 << 20  # Each process with the profile takes a little over 64 MiB.
MOUNTING_NUMBERS = "camera_height", "camera_pitch", "camera_roll", "camera_yaw", "camera_x", "camera_y"


class _Used(str):
    """The value of an argument that one of our launch files has already taken. Setting it again gives a plain `str`."""


def take_arguments(
    configurations: MutableMapping[str, str], defaults: Mapping[str, str], command_line: Iterable[str]
) -> dict[str, str]:
    """The arguments that are meant for this launch file, and the defaults of the others.

    In `launch`, what one include is given stays set for the next. One camera must not get another's mounting.
    """
    shared = {"use_sim_time", *(word.partition(":=")[0] for word in command_line)}
    arguments = dict(defaults)
    for name in defaults.keys() & configurations.keys():
        if name in shared or not isinstance(configurations[name], _Used):
            arguments[name] = str(configurations[name])
        configurations[name] = _Used(configurations[name])
    return arguments


def is_true(arguments: Mapping[str, str], name: str) -> bool:
    if (text := arguments[name].lower()) not in ("true", "1", "false", "0"):
        raise ValueError(f"{name} must be true or false, not {arguments[name]!r}")
    return text in ("true", "1")


def parameters(arguments: Mapping[str, str]) -> dict[str, bool | float | str]:
    """The parameters that were given as arguments. They win over a file's, so one that was not given is left out."""
    given: dict[str, bool | float | str] = {}
    for name in filter(arguments.get, MOUNTING_NUMBERS):
        try:
            given[name] = float(arguments[name])
        except ValueError:
            raise ValueError(f"{name} must be a number, not {arguments[name]!r}") from None
    if arguments.get("ground_frame"):
        given["ground_frame"] = arguments["ground_frame"]
    if arguments["use_sim_time"]:
        given["use_sim_time"] = is_true(arguments, "use_sim_time")
    return given


def remappings(arguments: Mapping[str, str]) -> list[tuple[str, str]]:
    """Unless it is named, `camera_info` lies beside the image topic, as image_transport puts it."""
    topics = {name: arguments.get(name, "") for name in ("image", "camera_info", "depth", "goal")}
    beside = "".join(topics["image"].removesuffix("/compressed").rpartition("/")[:2]) + "camera_info"
    topics["camera_info"] = topics["camera_info"] or beside
    return [(old, new) for old, new in topics.items() if new]


def parameter_files(defaults: str, own: str) -> list[str]:
    if own and not Path(own).is_file():
        raise FileNotFoundError(f"params_file {own} does not exist")  # launch_ros would go on without it.
    return [defaults, own] if own else [defaults]


def dds_environment(profile: str, environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Gives a process our Fast DDS profile for large frames, unless the user has a set-up of their own."""
    # The profile's own transports would undo the built-in ones that the user chose, and Humble's ROS_LOCALHOST_ONLY.
    own = {*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"} & environment.keys()
    if own or environment.get("ROS_LOCALHOST_ONLY") == "1" or any(Path(name).exists() for name in DEFAULT_PROFILES):
        return {}
    # A segment that does not fit, as in Docker by default, would leave the process without any shared memory.
    if not SHARED_MEMORY.is_dir() or shutil.disk_usage(SHARED_MEMORY).free < MIN_SHARED_MEMORY_BYTES:
        return {}
    return {PROFILE_VARIABLES[environment.get("ROS_DISTRO", "jazzy") not in FAST_DDS_2]: profile}


def player_arguments(arguments: Mapping[str, str]) -> list[str]:
    options = {"speed": "--speed", "topic": "--topic", "camera_info_file": "--camera-info", "fov": "--fov"}
    words = [f"{option}={arguments[name]}" for name, option in options.items() if arguments[name]]
    return ["play", arguments["input"], *words, *["--loop"] * is_true(arguments, "loop")]
