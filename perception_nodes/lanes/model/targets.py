"""What the lane network learns, for each cell of a grid.

`line` is high on a line. Near one, `offset` leads along the row to the line, and `slope` from there
to the line one row up. `ego` marks the camera's own lane, and `blocked` whatever stands on the road.
No output stands for "the second line from the left", so a lane change is nothing special.
"""

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.core.polylines import rescale, x_at
from perception_nodes.data.warp import WarpRange
from perception_nodes.lanes.geometry import ego_lane, positions
from perception_nodes.lanes.labels import Label
from perception_nodes.models.targets import blocked_targets, pooled

STRIDE = 4
WARPS = WarpRange(size=(384, 256), crop=(0.55, 1.15), roll=7)
FAR = 1e3  # cells; stands for "no line on this row"


def targets(label: Label, valid: Mask) -> dict[str, Array]:
    """`valid` is false where augmentation left the source picture."""
    weight = pooled(valid, STRIDE)
    height, width = weight.shape
    rows, columns = np.arange(height, dtype=float), np.arange(width, dtype=np.float32)
    distance = np.full((height, width), FAR, np.float32)
    offset, slope, presence, doubt = np.zeros((4, height, width), np.float32)
    lines = [rescale(line, label.size, (width, height)) for line in label.lines]
    # Far lines lie close together, so their ridges are narrower.
    spread = np.interp(rows, [0.35 * height, height], [0.7, 1.1]).astype(np.float32)[:, None]
    for index, (line, position) in enumerate(zip(lines, positions(label.lines), strict=True)):
        far, near = line[:, 1].min(), line[0, 1]
        if near - far < 1:
            continue
        share = np.clip(np.minimum(rows - far, near - rows) + 0.75, 0, 1)[:, None]
        inner = np.clip(rows, far + 1, near)
        step = (x_at(line, np.maximum(inner - 1, far)) - x_at(line, inner))[:, None]
        along_row = x_at(line, inner)[:, None] + step * (inner - rows)[:, None] - columns
        across = np.where(share > 0, np.abs(along_row) / np.hypot(1, step) / spread, FAR)
        if index in label.kerbs and abs(position) > 1:
            doubt[across < 3] = 1  # some data sets count a far kerb as a line, and some do not
            continue
        nearer = across < distance
        for into, value in ((distance, across), (offset, along_row), (slope, step), (presence, share)):
            np.copyto(into, value, where=nearer, casting="unsafe")

    close = distance < 2.5
    line_weight = weight * (1 - doubt * ~close)
    if not label.complete:
        line_weight *= distance < 3.5
    if lines and not label.exact_ends:
        top = int(max(0, np.median([line[:, 1].min() for line in lines])))
        line_weight[max(0, top - height // 8) : top + 1] *= close[max(0, top - height // 8) : top + 1]

    lane = ego_lane(label.lines, label.size[1])
    ego = pooled(lane.coverage(label.size), STRIDE) if lane else np.zeros_like(weight)
    if label.complete and (lane or not lines):
        ego_weight = weight if label.exact_ends else np.maximum(line_weight, weight * ego)
    else:
        ego_weight = np.zeros_like(weight)
    return {
        "line": presence * np.exp(-0.5 * np.minimum(distance, 9) ** 2),
        "line_weight": line_weight,
        "offset": offset * close,
        "slope": slope * close,
        "step_weight": weight * close * np.exp(-0.2 * np.minimum(distance, 9) ** 2) / np.hypot(1, slope),
        "ego": ego,
        "ego_weight": ego_weight,
        **blocked_targets(label.space, cv2.dilate(ego, np.ones((5, 5), np.uint8)), STRIDE),
    }
