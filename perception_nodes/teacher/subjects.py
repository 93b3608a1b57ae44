"""What the teacher does for each task: it corrects the small network's outputs, and turns a result into a label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from perception_nodes.core import arrays
from perception_nodes.core.arrays import IGNORE, NOT_SKY
from perception_nodes.core.detector import R
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.labels import Label
from perception_nodes.edges import labels as edge_labels
from perception_nodes.edges.result import EdgeResult
from perception_nodes.lanes import labels as lane_labels
from perception_nodes.lanes.result import LaneResult
from perception_nodes.rail import labels as rail_labels
from perception_nodes.rail.data.layout import GAUGE
from perception_nodes.rail.result import RailResult
from perception_nodes.teacher.heads import GROUND, SKY, VEHICLE
from perception_nodes.teacher.labelling import Lesson

Maps = dict[str, Tensor]  # These are outputs by name, each (batch, map, row, column).
BLOCKED = 2  # This is the place of `blocked` among the lane network's `scores` and the rail network's `route`.
EGO = 1  # This is the place of the ego lane among the lane network's `scores`.
# The small networks need a low threshold, at which the teacher would stop for a doubt. So its odds are cut.
BLOCKED_ODDS = 0.37
SKY_LOG_NEARNESS = -3.5  # Sky counts as 33 times as far as the nearest thing.


@dataclass(frozen=True)
class Subject(Generic[R]):
    correct: Callable[[Maps, Tensor, Tensor], Maps]  # It takes the outputs, and the teacher's classes and nearness.
    label: Callable[[R, Lesson], Label]  # It takes a result from corrected outputs.
    way_metres: float  # A safe area is taken to be this wide, which gives pasted obstacles their size.
    obstacle_bias: tuple[str, int]  # This is the name and index of the bias behind the small network's obstacle score.
    on_ground: bool = True  # The way lies between lines on the ground.

    def raise_obstacle_score(self, network: torch.nn.Module, logit: float) -> None:
        name, index = self.obstacle_bias
        network.state_dict()[name][index] += logit


def _like(maps: Tensor, other: Tensor) -> Tensor:
    return functional.interpolate(maps, other.shape[2:], mode="bilinear")


def _with_blocked(scores: Tensor, classes: Tensor) -> Tensor:
    """Whatever is not ground blocks the way. A barrier can pass for a bonnet, so there the small network decides."""
    classes, small = _like(classes, scores), scores[:, BLOCKED]
    taught = 1 - classes[:, GROUND] - classes[:, VEHICLE] * (1 - small)
    blocked = BLOCKED_ODDS * taught / (BLOCKED_ODDS * taught + 1 - taught)
    return torch.cat([scores[:, :BLOCKED], blocked[:, None], scores[:, BLOCKED + 1 :]], 1)


def _correct_lanes(outputs: Maps, classes: Tensor, nearness: Tensor) -> Maps:
    scores = _with_blocked(outputs["scores"], classes)
    ego = scores[:, EGO] * (1 - _like(classes, scores)[:, VEHICLE])
    return outputs | {"scores": torch.cat([scores[:, :EGO], ego[:, None], scores[:, EGO + 1 :]], 1)}


def _correct_rail(outputs: Maps, classes: Tensor, nearness: Tensor) -> Maps:
    return outputs | {"route": _with_blocked(outputs["route"], classes)}


def _correct_edges(outputs: Maps, classes: Tensor, nearness: Tensor) -> Maps:
    """The teacher is too coarse for a wire, so it may take free space away but never add any."""
    free = torch.minimum(outputs["space"][:, 1:], _like(classes, outputs["space"])[:, SKY : GROUND + 1])
    corrected = outputs | {"space": torch.cat([1 - free.sum(1, keepdim=True), free], 1)}
    if "nearness" in outputs:
        relative = (nearness - nearness.amax((2, 3), keepdim=True)).clamp(min=SKY_LOG_NEARNESS)
        with_sky = relative + classes[:, SKY, None] * (SKY_LOG_NEARNESS - relative)
        corrected["nearness"] = _like(with_sky, outputs["nearness"])
    return corrected


def _label_lanes(result: LaneResult, lesson: Lesson) -> Label:
    lanes = [lane for lane in result.lanes if lane.confidence]
    lines = [lane.points for lane in lanes]
    # The lane is known where it is safe, and known to be absent on the vehicle.
    way = np.where(polygon_mask(result.safe_area, result.size), np.uint8(lane_labels.EGO), np.uint8(IGNORE))
    way[lesson.space(result.size, vehicle=NOT_SKY) == NOT_SKY] = lane_labels.OTHER
    edges = [index for index, lane in enumerate(lanes) if lane.kind == "edge"]
    rows = lane_labels.rows_over(lines, result.height)
    space = lesson.space(result.size)
    return lane_labels.Label(space, lines, rows, complete=False, exact_ends=False, edges=edges, way=way)


def _label_rail(result: RailResult, lesson: Lesson) -> Label:
    # Both routes of a switch are reachable, and a result holds only one. So such a frame teaches no track.
    plain = len(result.left_rail) >= 2 and not result.switches
    tracks = [rail_labels.Track(True, result.left_rail, result.right_rail)] if plain else []
    # Training takes an unlabelled track bed for clear, which it must not do where the teacher is unsure.
    space = lesson.space(result.size, doubt=NOT_SKY, vehicle=NOT_SKY)
    return rail_labels.Label(space, tracks, all_tracks=False, ego_known=plain)


def _label_edges(result: EdgeResult, lesson: Lesson) -> Label:
    space = lesson.space(result.size)
    # Outside the safe area, what the teacher takes for sky may hold a wire.
    space[(space == arrays.SKY) & ~polygon_mask(result.safe_area, result.size)] = IGNORE
    depth = cv2.resize(np.where(lesson.classes.argmax(2) == SKY, np.nan, np.exp(-lesson.log_nearness)), result.size)
    return edge_labels.Label(space, np.zeros_like(space), [], partial=True, depth=depth)


SUBJECTS: dict[str, Subject[Any]] = {
    "lanes": Subject(_correct_lanes, _label_lanes, 3.5, ("head.2.bias", BLOCKED)),
    "edges": Subject(_correct_edges, _label_edges, 20.0, ("head.bias", 4), on_ground=False),
    "rail": Subject(_correct_rail, _label_rail, GAUGE, ("sharpen.bias", BLOCKED)),
}
