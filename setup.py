"""For pip. colcon builds with CMakeLists.txt; the metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=find_packages(include=["perception_nodes", "perception_nodes.*"]),
    package_data={"perception_nodes": ["py.typed", "ros/*.xml", "weights/*"]},
)
