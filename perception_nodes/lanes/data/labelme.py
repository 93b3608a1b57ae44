"""Lanes as LabelMe shapes."""

from perception_nodes.core.arrays import Size
from perception_nodes.data.entries import Record
from perception_nodes.data.labelme import Flags, Shape, Vocabulary
from perception_nodes.data.labels import obstacle_space
from perception_nodes.lanes.result import LaneResult


def shapes_of(result: LaneResult) -> list[Shape]:
    return [Shape("edge" if lane.kind == "edge" else "lane", lane.points) for lane in result.lanes]


def _record(shapes: list[Shape], flags: Flags, size: Size) -> Record:
    lines = [shape for shape in shapes if shape.label in VOCABULARY.lines]
    painted = [shape.label == "lane" for shape in lines]
    return {"polylines": [shape.points for shape in lines], "painted": painted, "space": obstacle_space(shapes, size)}


VOCABULARY = Vocabulary(("lane", "edge"), ("obstacle",), _record)
