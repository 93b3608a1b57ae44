"""ros2 launch perception_nodes replay.launch.py task:=lanes input:=drive.mp4"""

from launch import LaunchDescription

from perception_nodes.ros.launching import replay_launch


def generate_launch_description() -> LaunchDescription:
    return replay_launch()
