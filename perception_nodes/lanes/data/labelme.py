"""Lanes as LabelMe shapes."""

from perception_nodes.core.arrays import Size
from perception_nodes.data.entries import Record
from perception_nodes.data.labelme import Flags, Shape, Vocabulary
from perception_nodes.data.labels import obstacle_space
from perception_nodes.lanes.result import LaneResult


def shapes_of(result: LaneResult) -> list[Shape]:
    return [Shape("lane", lane.points) for lane in result.lanes]


def _record(shapes: list[Shape], flags: Flags, size: Size) -> Record:
    return {"polylines": [s.points for s in shapes if s.label == "lane"], "space": obstacle_space(shapes, size)}


VOCABULARY = Vocabulary(("lane",), ("obstacle",), _record)
