"""Road lanes, with C-Net."""

from typing import TYPE_CHECKING

from perception_nodes.lanes.detector import LaneDetector
from perception_nodes.lanes.result import LaneResult
from perception_nodes.task import Offline, Task

if TYPE_CHECKING:
    from perception_nodes.lanes.labels import Label


def _offline() -> "Offline[LaneResult, Label]":
    from perception_nodes.lanes import labels, metrics
    from perception_nodes.lanes.data import augmentation, labelme, synthetic
    from perception_nodes.lanes.model.targets import WARPS, targets

    return Offline(labels.Label, metrics, labelme.shapes_of, synthetic.render, WARPS, augmentation.augment, targets)


TASK = Task(LaneDetector, _offline)
