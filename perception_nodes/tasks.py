"""The list of tasks."""

from typing import TYPE_CHECKING, Any, TypeAlias

from perception_nodes import edges, lanes, rail
from perception_nodes.core.detector import Detector
from perception_nodes.core.result import Result
from perception_nodes.core.settings import ModelSettings
from perception_nodes.rail.switch_reader import SWITCHES, SwitchReader
from perception_nodes.task import Task

if TYPE_CHECKING:
    from perception_nodes.data.labels import Label

# Code that serves every task sees only what their settings, results and labels have in common.
AnyTask: TypeAlias = "Task[ModelSettings, Result, Label]"
AnyDetector = Detector[ModelSettings, Result]

_ALL: list[Task[Any, Any, Any]] = [lanes.TASK, edges.TASK, rail.TASK]
TASKS: dict[str, AnyTask] = {task.detector.task: task for task in _ALL}
# Rail has a second network, which is trained like a task's own.
NETWORKS = {name: task.detector.network_type for name, task in TASKS.items()} | {SWITCHES: SwitchReader.network_type}
