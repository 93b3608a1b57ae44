"""LabelMe's files: one JSON file beside each image, with the shapes that were drawn on it.

A file that we wrote holds a prediction. It becomes a label when somebody changes a shape or ticks `checked`.
"""

import json
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np

from perception_nodes.core.arrays import Mask, Points, Size
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import locate, read_json, read_text, replacing
from perception_nodes.core.polylines import from_json, polygon_mask
from perception_nodes.data.entries import Entry, Record, blaming

OURS = "perception_nodes"  # LabelMe keeps a field that it does not know
CHECKED = "checked"
LINES, AREAS = ("linestrip", "line"), ("polygon", "rectangle", "circle")
Flags = dict[str, bool]


@dataclass(frozen=True)
class Shape:
    label: str
    points: Points
    closed: bool = False
    group: int | None = None
    place: str = ""  # This is its file and line.


@dataclass(frozen=True)
class Vocabulary:
    """A task's side of the format."""

    lines: tuple[str, ...]  # These are the labels that a line may have.
    areas: tuple[str, ...]
    record: Callable[[list[Shape], Flags, Size], Record]  # It gives the fields of a label file.
    flags: tuple[str, ...] = ()


def covered(shapes: list[Shape], label: str, size: Size) -> Mask:
    mask = np.zeros(size[::-1], bool)
    for shape in shapes:
        if shape.label == label:
            mask |= polygon_mask(shape.points, size)
    return mask


def write(image: Path, size: Size, shapes: list[Shape], vocabulary: Vocabulary, facts: Record) -> None:
    """Save a prediction beside its image. `facts` come back as fields of the label."""
    drawn = [
        {
            "label": shape.label,
            "points": _few_points(shape, size).round(1).tolist(),
            "group_id": shape.group,
            "shape_type": "polygon" if shape.closed else "linestrip",
            "flags": {},
        }
        for shape in shapes
    ]
    content = {
        "version": "5.0.1",
        "flags": dict.fromkeys((CHECKED, *vocabulary.flags), False),
        "shapes": drawn,
        "imagePath": image.name,
        "imageData": None,
        "imageHeight": size[1],
        "imageWidth": size[0],
        OURS: {**facts, "prediction": _checksum(drawn)},
    }
    with replacing(image.with_suffix(".json")) as draft:
        draft.write_text(json.dumps(content, indent=2), encoding="utf-8")


def _few_points(shape: Shape, size: Size) -> Points:
    """Each point is a handle to drag, so keep only those that matter."""
    tolerance = max(size) / (300 if shape.closed else 700)
    fewer = cv2.approxPolyDP(shape.points.astype(np.float32), tolerance, shape.closed)[:, 0]
    return np.asarray(fewer if len(fewer) >= 2 + shape.closed else shape.points, np.float64)


def _checksum(drawn: list[Record]) -> int:
    """Survives being opened and saved, which may reorder shapes and respell numbers."""
    outlines = (f"{shape['label']}{np.rint(from_json(shape['points']) * 10).astype(int).tolist()}" for shape in drawn)
    return zlib.crc32("".join(sorted(outlines)).lower().encode())


def is_labelme(path: Path) -> bool:
    return path.suffix.lower() == ".json" and '"shapes"' in read_text(path)


def read(path: Path, vocabulary: Vocabulary) -> Entry | None:
    """Its record says whether the shapes are still our `prediction`, and `checked`. None for other JSON files."""
    content = read_json(path)
    if not isinstance(content, dict) or not content.keys() & {"shapes", "imagePath"}:
        return None
    with blaming(str(path)):
        flags = {name.strip().lower(): bool(ticked) for name, ticked in (content.get("flags") or {}).items()}
        text = read_text(path)
        lines = (f":{text.count(chr(10), 0, found.start()) + 1}" for found in re.finditer(r'"label"\s*:', text))
        places = (f"{path}{line}" for line in chain(lines, repeat("")))
        shapes = [_shape(drawn, next(places), vocabulary) for drawn in content["shapes"]]
        record = dict(content.get(OURS, {}))
        predicted = record.pop("prediction", None)
        edited = predicted is not None and predicted != _checksum(content["shapes"])
        record["prediction"] = predicted is not None and not edited
        record[CHECKED] = edited or flags.get(CHECKED, predicted is None)
        name, drawn_on = content["imagePath"], (content.get("imageWidth", 0), content.get("imageHeight", 0))
        if not locate(path.parent, name).exists():  # The folder was moved, or came from another machine.
            name = PureWindowsPath(name).name
    return Entry(path.parent, name, str(path), record, partial(_fields, vocabulary, shapes, flags, drawn_on))


def _shape(drawn: Record, place: str, vocabulary: Vocabulary) -> Shape:
    with blaming(place):
        # People number their shapes: "Lane_2" is a lane.
        words = re.sub(r"[\s_-]+", " ", str(drawn["label"]).lower()).strip()
        label, kind = words.rstrip("0123456789 "), drawn.get("shape_type") or "polygon"
        if label not in vocabulary.lines + vocabulary.areas:
            known = ", ".join(vocabulary.lines + vocabulary.areas)
            raise PerceptionError(f"unknown label {drawn['label']!r}; this task has {known}")
        closed, points = label in vocabulary.areas, from_json(drawn["points"])
        if kind not in (AREAS if closed else LINES):
            raise PerceptionError(f"draw {label!r} as a {'polygon' if closed else 'linestrip'}, not as a {kind}")
        if len(points) < (least := 3 if kind == "polygon" else 2):
            raise PerceptionError(f"a {kind} needs at least {least} points")
        if kind == "rectangle":
            (x0, y0), (x1, y1) = points.min(axis=0), points.max(axis=0)
            points = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
        elif kind == "circle":  # A circle is saved as its centre and a point on it.
            angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
            points = points[0] + np.hypot(*(points[1] - points[0])) * np.column_stack([np.cos(angles), np.sin(angles)])
        number, group = words[len(label) :].replace(" ", ""), drawn.get("group_id")
        return Shape(label, points, closed, int(number) if group is None and number else group, place)


def _fields(vocabulary: Vocabulary, shapes: list[Shape], flags: Flags, drawn_on: Size, size: Size) -> Record:
    if all(drawn_on) and drawn_on != size:
        raise ValueError("the shapes were drawn on {}x{} pixels, but the image is {}x{}".format(*drawn_on, *size))
    return vocabulary.record(shapes, flags, size)
