"""The list of tasks. Each is a folder with the same module names."""

from importlib import import_module
from typing import Any

TASKS = ("lanes", "edges", "rail")


def part(task: str, module: str) -> Any:
    """A task's module, imported on demand so that detecting needs neither torch nor scipy."""
    return import_module(f"perception_nodes.{task}.{module}")
