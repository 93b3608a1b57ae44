"""Sky, ground, obstacles and edges as LabelMe shapes."""

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, IGNORE, NOT_SKY, OBSTACLE, SKY, Mask, Size
from perception_nodes.core.polylines import draw_line
from perception_nodes.data.entries import Record
from perception_nodes.data.labelme import Flags, Shape, Vocabulary, covered
from perception_nodes.edges.result import EdgeResult

MIN_PATCH_SHARE = 0.001  # A smaller share of the picture is not worth a polygon of sky or ground.
MIN_HOLE_SHARE = 0.0001  # A hole in the sky may be an aircraft.
WIRE_WIDTH_SHARE = 1 / 400  # This is a share of the picture's width.


def shapes_of(result: EdgeResult) -> list[Shape]:
    """Sky and ground, and an obstacle for each hole in them. A frame has too many edges to correct by hand."""
    shapes = []
    space = result.space()
    for label, value in (("sky", SKY), ("ground", GROUND)):
        contours, tree = cv2.findContours((space == value).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for index, contour in enumerate(contours):
            around = tree[0, index, 3]
            patch, own = (cv2.contourArea(contours[i]) / space.size for i in (index if around < 0 else around, index))
            if patch > MIN_PATCH_SHARE and own > (MIN_HOLE_SHARE if value == SKY else MIN_PATCH_SHARE):
                shapes.append(Shape(label if around < 0 else "obstacle", contour[:, 0].astype(np.float64), True))
    return shapes


def _record(shapes: list[Shape], flags: Flags, size: Size) -> Record:
    labels, edges = {shape.label for shape in shapes}, np.zeros(size[::-1], np.uint8)
    # What is left over is an obstacle only if the ground was drawn too. Edges alone say nothing of it.
    rest = IGNORE if labels == {"edge"} else OBSTACLE if "ground" in labels else NOT_SKY
    space = np.full(size[::-1], rest, np.uint8)
    for label, value in (("ground", GROUND), ("sky", SKY), ("obstacle", OBSTACLE)):
        space[covered(shapes, label, size)] = value
    edges[_border(space == SKY) | _border(covered(shapes, "obstacle", size))] = 255
    for shape in shapes:
        if not shape.closed:
            draw_line(edges, shape.points, 255, 1)
        if shape.label == "wire":
            draw_line(space, shape.points, OBSTACLE, max(2, WIRE_WIDTH_SHARE * size[0]))
    ignored = covered(shapes, "ignore", size)
    space[ignored], edges[ignored] = IGNORE, 0
    return {"space": space, "edges": edges, "partial": not flags.get("all edges")} if edges.any() else {"space": space}


def _border(area: Mask) -> Mask:
    """One pixel wide. The picture's own border is none, even where a polygon was drawn a little short of it."""
    border = area & (cv2.erode(area.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)
    rim = 2 + max(area.shape) // 300
    border[:rim] = border[-rim:] = border[:, :rim] = border[:, -rim:] = False
    return np.asarray(border)


VOCABULARY = Vocabulary(("wire", "edge"), ("sky", "ground", "obstacle", "ignore"), _record, ("all edges",))
