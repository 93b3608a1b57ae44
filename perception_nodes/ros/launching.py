"""What the launch files share. Only `ros2 launch` imports this."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from perception_nodes.ros import launch_settings as settings

Arguments = dict[str, str]
Declarations = dict[str, tuple[str | None, str]]  # Each argument has its default, if any, and its description.

PACKAGE = "perception_nodes"
EXECUTABLES = {"lanes": "lane_node", "edges": "edge_node", "rail": "rail_node"}
COMMON: Declarations = {
    "image": ("image", "The camera's Image or CompressedImage topic."),
    "camera_info": ("", "Its CameraInfo topic; by default `camera_info` beside the image topic."),
    "camera_roll": ("", "Radians, positive with the right side down; 3.14 for a camera that hangs upside down."),
    "namespace": ("", "The node's namespace."),
    "params_file": ("", "A parameter file, read after the package's own."),
    "rviz": ("false", "Open RViz."),
    "rviz_frame": ("", "RViz's fixed frame: by default `ground_frame`; for edges, give the image's frame."),
    "use_sim_time": ("", "Take the time from /clock; by default as `params_file` says, or false."),
}
GROUND: Declarations = {
    "ground_frame": ("", "The frame on the ground in which metres are given; by default base_footprint."),
    "camera_height": ("", "Metres above the ground. Like the rest of the mounting, by default from TF."),
    "camera_pitch": ("", "Radians, positive looking down."),
    "camera_yaw": ("", "Radians, positive looking left."),
    "camera_x": ("", "Metres ahead of the ground frame's origin."),
    "camera_y": ("", "Metres left of the ground frame's origin."),
}
AIR: Declarations = {
    "depth": ("", "A depth image that is aligned with the camera's."),
    "goal": ("", "The topic of the direction in which the vehicle wants to go."),
}
REPLAY: Declarations = {
    "task": (None, "Which node to start: lanes, edges or rail."),
    "input": (None, "A bag, a video, an image or a folder of images."),
    "topic": ("", "The camera, where a bag has several."),
    "speed": ("1.0", "2.0 plays twice as fast."),
    "loop": ("false", "Start again at the end."),
    "camera_info_file": ("", "A calibration in YAML; by default the bag's own."),
    "fov": ("", "The horizontal field of view in degrees, in place of a calibration."),
}


def _config(name: str) -> str:
    return str(Path(get_package_share_directory(PACKAGE), "config", name))


def _process(arguments: Arguments, /, **more: Any) -> Node:
    """One of our executables, in the namespace and with the Fast DDS profile for large frames."""
    return Node(
        package=PACKAGE,
        namespace=arguments["namespace"],
        remappings=settings.remappings(arguments),
        additional_env=settings.dds_environment(_config(settings.PROFILE)),
        output="screen",
        **more,
    )


def _node_and_view(task: str, arguments: Arguments, **more: Any) -> list[Node]:
    name, given = EXECUTABLES[task], settings.parameters(arguments)
    files = settings.parameter_files(_config(f"{task}.yaml"), arguments["params_file"])
    node = _process(arguments, executable=name, name=name, parameters=[*files, *filter(None, [given])], **more)
    if not settings.is_true(arguments, "rviz"):
        return [node]
    frame = arguments["rviz_frame"] or arguments.get("ground_frame") or "base_footprint"
    view = Node(
        package="rviz2",
        executable="rviz2",
        namespace=arguments["namespace"],
        arguments=["-d", _config(f"{task}.rviz"), "-f", frame],
        parameters=[*files[1:], *filter(None, [given])],  # It takes `use_sim_time` from them, and ignores the rest.
    )
    # RViz goes first: if it is missing, launch gives up without stopping what it has started.
    return [view, node]


def _replay(arguments: Arguments) -> list[Node]:
    if arguments["task"] not in EXECUTABLES:
        raise ValueError(f"task must be one of {', '.join(EXECUTABLES)}, not {arguments['task']!r}")
    # Either is pointless without the other.
    words = settings.player_arguments(arguments)
    player = _process(arguments, executable="perception", arguments=words, on_exit=Shutdown())
    return [*_node_and_view(arguments["task"], arguments, on_exit=Shutdown()), player]


def _description(declarations: Declarations, start: Callable[[Arguments], list[Node]]) -> LaunchDescription:
    def begin(context: LaunchContext) -> list[Node]:
        defaults = {name: default or "" for name, (default, _) in declarations.items()}
        return start(settings.take_arguments(context.launch_configurations, defaults, context.argv))

    declared = [
        DeclareLaunchArgument(name, default_value=x, description=text) for name, (x, text) in declarations.items()
    ]
    # The group keeps our defaults to itself. Otherwise our empty `params_file` would replace that of Nav2's include.
    return LaunchDescription([GroupAction(declared, scoped=True), OpaqueFunction(function=begin)])


def task_launch(task: str) -> LaunchDescription:
    return _description(COMMON | (AIR if task == "edges" else GROUND), partial(_node_and_view, task))


def replay_launch() -> LaunchDescription:
    return _description(REPLAY | COMMON | GROUND | AIR, _replay)
