"""What the launch files share. Only `ros2 launch` imports this."""

from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from perception_nodes.ros.launch_settings import dds_environment, parameter_files, player_arguments, remappings

PACKAGE = "perception_nodes"
EXECUTABLES = {"lanes": "lane_node", "edges": "edge_node", "rail": "rail_node"}
ARGUMENTS = {
    "image": ("image", "The camera's Image or CompressedImage topic."),
    "camera_info": ("", "Its CameraInfo topic; by default `camera_info` beside the image topic."),
    "depth": ("", "For edges: a depth image that is aligned with the camera's."),
    "namespace": ("", "The node's namespace."),
    "params_file": ("", "A parameter file, read after the package's own."),
    "rviz": ("false", "Open RViz."),
    "rviz_frame": ("base_footprint", "RViz's fixed frame: `ground_frame`, or for edges the image's frame."),
    "use_sim_time": ("false", "Take the time from /clock."),
}


def _config(name: str) -> str:
    return str(Path(get_package_share_directory(PACKAGE), "config", name))


def _argument(context: LaunchContext, name: str) -> str:
    return str(LaunchConfiguration(name).perform(context))


def _is_true(context: LaunchContext, name: str) -> bool:
    return bool(IfCondition(LaunchConfiguration(name)).evaluate(context))


def _process(context: LaunchContext, **more: Any) -> Node:
    """One of our executables, in the namespace and with the Fast DDS profile for large frames."""
    environment = dds_environment(_config("fastdds_large_images.xml"))
    return Node(package=PACKAGE, namespace=_argument(context, "namespace"), additional_env=environment, **more)


def _node_and_view(context: LaunchContext, task: str, **more: Any) -> list[Node]:
    name = EXECUTABLES[task]
    clock = {"use_sim_time": _is_true(context, "use_sim_time")}
    node = _process(
        context,
        executable=name,
        name=name,
        parameters=[*parameter_files(_config(f"{task}.yaml"), _argument(context, "params_file")), clock],
        remappings=remappings(*(_argument(context, topic) for topic in ("image", "camera_info", "depth"))),
        output="screen",
        **more,
    )
    view = Node(
        package="rviz2",
        executable="rviz2",
        namespace=_argument(context, "namespace"),
        arguments=["-d", _config(f"{task}.rviz"), "-f", _argument(context, "rviz_frame")],
        parameters=[clock],
    )
    # RViz goes first: if it is missing, launch gives up without stopping what it has started.
    return [view, node] if _is_true(context, "rviz") else [node]


def _replay(context: LaunchContext) -> list[Node]:
    recording, topic, speed = (_argument(context, name) for name in ("input", "topic", "speed"))
    # Either is pointless without the other.
    player = _process(
        context,
        executable="perception",
        arguments=player_arguments(recording, topic, speed, _is_true(context, "loop")),
        remappings=[("image", _argument(context, "image"))],
        output="screen",
        on_exit=Shutdown(),
    )
    return [*_node_and_view(context, _argument(context, "task"), on_exit=Shutdown()), player]


def _declared() -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument(name, default_value=value, description=text) for name, (value, text) in ARGUMENTS.items()
    ]


def task_launch(task: str) -> LaunchDescription:
    return LaunchDescription([*_declared(), OpaqueFunction(function=_node_and_view, args=[task])])


def replay_launch() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("task", choices=list(EXECUTABLES), description="Which node to start."),
            DeclareLaunchArgument("input", description="A bag, a video, an image or a folder of images."),
            DeclareLaunchArgument("topic", default_value="", description="The camera, where a bag has several."),
            DeclareLaunchArgument("speed", default_value="1.0", description="2.0 plays twice as fast."),
            DeclareLaunchArgument("loop", default_value="false", description="Start again at the end."),
            *_declared(),
            OpaqueFunction(function=_replay),
        ]
    )
