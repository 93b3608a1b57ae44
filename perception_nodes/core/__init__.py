"""What every task builds on. Knows no task and no ROS."""
