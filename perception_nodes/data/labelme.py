"""LabelMe's files: one JSON file beside each image, with the shapes that were drawn on it.

A file that we wrote holds a prediction. It becomes a label when somebody changes a shape or ticks `checked`.
"""

import base64
import json
import re
import shlex
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain, repeat
from pathlib import Path, PureWindowsPath

import cv2
import numpy as np

from perception_nodes.core.arrays import Mask, Points, Size
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import locate, read_json, read_text, replacing
from perception_nodes.core.images import decode_image
from perception_nodes.core.polylines import from_json, polygon_mask
from perception_nodes.data.entries import Entry, Record, blaming

OURS = "perception_nodes"  # LabelMe keeps a field that it does not know
CHECKED = "checked"
LINES, AREAS = ("linestrip", "line"), ("polygon", "rectangle", "oriented_rectangle", "circle", "mask")
FEWEST_POINTS = {"polygon": 3, "oriented_rectangle": 4}  # Other shapes need two.
UNUSED = "none"  # A label that is given this name is passed over.
Names = tuple[tuple[str, str], ...]  # Each pair is a user's own label, or a pattern of such, and ours for it.
Flags = dict[str, bool]


@dataclass(frozen=True)
class Shape:
    label: str
    points: Points
    closed: bool = False
    group: int | None = None
    place: str = ""  # This is its file and line.
    mask_png: str = ""  # A `mask` shape has its pixels here, in base64. Its first point is their top left corner.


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
            mask |= _painted(shape, size) if shape.mask_png else polygon_mask(shape.points, size)
    return mask


def _painted(shape: Shape, size: Size) -> Mask:
    with blaming(shape.place):
        patch = decode_image(base64.b64decode(shape.mask_png), cv2.IMREAD_GRAYSCALE)
    shift = np.column_stack([np.eye(2), shape.points[0].round()])
    return cv2.warpAffine(patch, shift, size, flags=cv2.INTER_NEAREST) > 0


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


def read(path: Path, vocabulary: Vocabulary, names: Names = ()) -> Entry | None:
    """Its record says whether the shapes are still our `prediction`, and `checked`. None for other JSON files."""
    content = read_json(path)
    if not isinstance(content, dict) or not content.keys() & {"shapes", "imagePath"}:
        return None
    with blaming(str(path)):
        flags = {name.strip().lower(): bool(ticked) for name, ticked in (content.get("flags") or {}).items()}
        text = read_text(path)
        lines = (f":{text.count(chr(10), 0, found.start()) + 1}" for found in re.finditer(r'"label"\s*:', text))
        places = (f"{path}{line}" for line in chain(lines, repeat("")))
        shapes = [s for drawn in content["shapes"] if (s := _shape(drawn, next(places), vocabulary, names))]
        record = dict(content.get(OURS, {}))
        predicted = record.pop("prediction", None)
        edited = predicted is not None and predicted != _checksum(content["shapes"])
        record["prediction"] = predicted is not None and not edited
        record[CHECKED] = edited or flags.get(CHECKED, predicted is None)
        # Converters from other tools save the sizes as text.
        width, height = (round(float(content.get(side) or 0)) for side in ("imageWidth", "imageHeight"))
        name, drawn_on = content["imagePath"], (width, height)
        if not locate(path.parent, name).exists():  # The folder was moved, or came from another machine.
            name = PureWindowsPath(name).name
    return Entry(path.parent, name, str(path), record, partial(_fields, vocabulary, shapes, flags, drawn_on))


def _words(label: str) -> str:
    return re.sub(r"[\s_-]+", " ", label.lower()).strip()


def _shape(drawn: Record, place: str, vocabulary: Vocabulary, names: Names) -> Shape | None:
    with blaming(place):
        words = _words(str(drawn["label"]))
        renamed = next((_words(ours) for theirs, ours in names if fnmatchcase(words, _words(theirs))), "")
        if renamed == UNUSED:
            return None
        words = renamed or words
        # People number their shapes: "Lane_2" is a lane.
        label, kind = words.rstrip("0123456789 "), drawn.get("shape_type") or "polygon"
        if label not in (known := vocabulary.lines + vocabulary.areas):
            cure = f"say which it is, as in --rename {shlex.quote(str(drawn['label']) + '=' + known[0])}"
            raise PerceptionError(f"unknown label {drawn['label']!r}; this task has {', '.join(known)}; {cure}")
        closed, points = label in vocabulary.areas, from_json(drawn["points"])
        if kind not in (AREAS if closed else LINES):
            raise PerceptionError(f"draw {label!r} as a {'polygon' if closed else 'linestrip'}, not as a {kind}")
        if len(points) < (least := FEWEST_POINTS.get(kind, 2)):
            raise PerceptionError(f"a {kind} needs at least {least} points")
        if kind in ("rectangle", "mask"):
            (x0, y0), (x1, y1) = points.min(axis=0), points.max(axis=0)
            points = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
        elif kind == "circle":  # A circle is saved as its centre and a point on it.
            angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
            points = points[0] + np.hypot(*(points[1] - points[0])) * np.column_stack([np.cos(angles), np.sin(angles)])
        number, group = words[len(label) :].replace(" ", ""), drawn.get("group_id")
        group = int(number) if group is None and number else group
        return Shape(label, points, closed, group, place, drawn["mask"].strip() if kind == "mask" else "")


def _fields(vocabulary: Vocabulary, shapes: list[Shape], flags: Flags, drawn_on: Size, size: Size) -> Record:
    if all(drawn_on) and drawn_on != size:
        raise ValueError("the shapes were drawn on {}x{} pixels, but the image is {}x{}".format(*drawn_on, *size))
    return vocabulary.record(shapes, flags, size)
