"""Railway track, with mask classification."""

from typing import TYPE_CHECKING

from perception_nodes.rail.detector import RailDetector
from perception_nodes.rail.result import RailResult
from perception_nodes.task import Offline, Task

if TYPE_CHECKING:
    from perception_nodes.rail.labels import Label


def _offline() -> "Offline[RailResult, Label]":
    from perception_nodes.rail import labels, metrics
    from perception_nodes.rail.data import augmentation, labelme, synthetic
    from perception_nodes.rail.model.targets import WARPS, targets

    return Offline(labels.Label, metrics, labelme.shapes_of, synthetic.render, WARPS, augmentation.augment, targets)


TASK = Task(RailDetector, _offline)
