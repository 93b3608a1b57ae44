"""Obstacle edges and open sky for UAVs, with a multiscale residual network."""

from typing import TYPE_CHECKING

from perception_nodes.edges.detector import EdgeDetector
from perception_nodes.edges.result import EdgeResult
from perception_nodes.task import Offline, Task

if TYPE_CHECKING:
    from perception_nodes.edges.labels import Label


def _offline() -> "Offline[EdgeResult, Label]":
    from perception_nodes.edges import labels, metrics
    from perception_nodes.edges.data import augmentation, labelme, synthetic
    from perception_nodes.edges.model.targets import WARPS, targets

    return Offline(labels.Label, metrics, labelme.shapes_of, synthetic.render, WARPS, augmentation.augment, targets)


TASK = Task(EdgeDetector, _offline)
