"""ros2 launch perception_nodes edges.launch.py image:=/camera/image_raw"""

from launch import LaunchDescription

from perception_nodes.ros.launching import task_launch


def generate_launch_description() -> LaunchDescription:
    return task_launch("edges")
