"""The list of tasks. Each is a folder with the same module names."""

from importlib import import_module
from typing import Any

TASKS = ("lanes", "edges", "rail")
SWITCHES = "switches"  # rail's second network, which is trained like a task of its own


def part(task: str, module: str) -> Any:
    """A task's module, imported on demand so that detecting needs neither torch nor scipy."""
    folder = "rail.switches" if task == SWITCHES else task
    return import_module(f"perception_nodes.{folder}.{module}")
