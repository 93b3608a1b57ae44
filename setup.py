"""For pip. colcon builds with CMakeLists.txt; the metadata is in pyproject.toml."""

from setuptools import find_namespace_packages, setup

setup(
    packages=find_namespace_packages(include=["perception_nodes", "perception_nodes.*"], exclude=["*.__pycache__"]),
    package_data={"perception_nodes": ["py.typed", "ros/harness/*.xml", "weights/*"]},
)
