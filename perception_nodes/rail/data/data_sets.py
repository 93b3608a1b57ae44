"""Labels4Rails' annotations and RailSem19, as they are distributed."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, Points, Size
from perception_nodes.core.files import list_files, locate, read_json
from perception_nodes.core.images import IMAGE_SUFFIXES
from perception_nodes.core.polylines import from_json, x_at
from perception_nodes.data.entries import Entry, Record
from perception_nodes.data.labels import near_to_far, read_map
from perception_nodes.rail.result import BACKGROUND, RAIL, TRACK_AREA

# RailSem19's mask values: raised and embedded rail; rail and tram track; the track bed; people and vehicles.
RAILS, TRACK_AREAS, TRACK_BED, OBSTACLES = [17, 18], [12, 3], [15], [11, 13, 14, 16]
RAILSEM19_SWITCHES = {"switch-left": "left", "switch-right": "right", "switch-unknown": "unknown"}
MIN_PARTING_SHARE = 0.1  # Routes that part lie at least this share of their switch's box apart, soon beyond it.
SPLINE_STEPS = 8  # This many points lead from one mark to the next.


def read(path: Path) -> list[Entry] | None:
    if not path.is_dir():
        return None
    whole = path.absolute()
    for root in (whole, locate(whole, "rs19_val"), whole.parent, whole.parent.parent):
        inside = root in (whole, whole / "rs19_val") or {"jpgs", "jsons", "uint8"} & {whole.name, whole.parent.name}
        if inside and locate(root, "jpgs").is_dir() and locate(root, "uint8").is_dir():
            return _railsem19(root)
    chunks = [whole.parent] if whole.name.lower() == "annotations" else [whole, *sorted(whole.iterdir())]
    return [entry for chunk in chunks if locate(chunk, "annotations").is_dir() for entry in _chunk(chunk)] or None


def track(ego: bool, first: Points, second: Points) -> Record:
    """A track of our label files, from its rails in any order."""
    first, second = near_to_far(first), near_to_far(second)
    gaps = x_at(second, first[:, 1]) - first[:, 0], second[:, 0] - x_at(first, second[:, 1])
    left, right = (first, second) if np.nansum(np.concatenate(gaps)) >= 0 else (second, first)
    return {"ego": ego, "left": left, "right": right}


def _chunk(chunk: Path) -> list[Entry]:
    """Labels4Rails keeps a drive's `images` and `annotations` in one folder."""
    folder = locate(chunk, "images")
    images = {file.stem.lower(): file.name for file in list_files(folder, IMAGE_SUFFIXES)}
    return [
        Entry(
            chunk.parent,
            f"{chunk.name}/{folder.name}/{images.get(file.stem.lower(), file.stem + '.png')}",
            str(file),
            {"group": chunk.name},
            partial(_annotation, file),
        )
        for file in list_files(locate(chunk, "annotations"), [".json"])
    ]


def _annotation(path: Path, size: Size) -> Record:
    content, tracks = read_json(path), []
    for found in content["tracks"].values():
        rails = [_marks(found[side]["points"]) for side in ("left rail", "right rail")]
        left, right = map(_spline, rails)
        if min(len(left), len(right)) >= 2:  # The tool also saves tracks that were begun and left empty.
            tracks.append({"ego": found["relative position"] == "ego", "left": left, "right": right})
    # It saves a file for each frame that was merely looked at, so no track means no label.
    known = sum(each["ego"] for each in tracks) == 1
    tracks = [each | {"ego": known and each["ego"]} for each in tracks]
    facing = [
        each for each in content.get("switches", {}).values() if each["kind"] == "fork" and len(each["marks"]) > 1
    ]
    switches = [{"box": _marks(each["marks"]), "direction": each["direction"]} for each in facing]
    return {"tracks": tracks, "switches": switches, "ego_known": known, "all_tracks": bool(tracks)}


def _marks(marks: list[dict[str, float]]) -> Points:
    return from_json([[mark["x"], mark["y"]] for mark in marks])


def _spline(marks: Points) -> Points:
    """The tool shows a Catmull-Rom spline through the marks, and that is what its users fitted to the rail."""
    marks = marks[np.diff(marks, axis=0, prepend=np.inf).any(axis=1)]
    if len(marks) < 3:
        return marks
    knots = np.cumsum(np.sqrt(np.linalg.norm(np.diff(marks, axis=0, prepend=marks[:1]), axis=1)))
    steps = np.interp(np.arange((len(marks) - 1) * SPLINE_STEPS + 1) / SPLINE_STEPS, np.arange(len(marks)), knots)
    return np.asarray(CubicHermiteSpline(knots, marks, np.gradient(marks, knots, axis=0))(steps))


def _railsem19(root: Path) -> list[Entry]:
    split = "/rs19_val" if locate(root, "jpgs/rs19_val").is_dir() else ""
    return [
        Entry(root, f"jpgs{split}/{file.name}", str(file), {}, partial(_masked, root, f"{split}/{file.stem}"))
        for file in list_files(locate(root, f"jpgs{split}"), IMAGE_SUFFIXES)
    ]


def _masked(root: Path, stem: str, size: Size) -> Record:
    """The set does not say which track the camera is on, and the middle one is often the wrong guess."""
    classes, space = np.full(256, BACKGROUND, np.uint8), np.full(256, IGNORE, np.uint8)
    classes[RAILS], classes[TRACK_AREAS] = RAIL, TRACK_AREA
    space[RAILS + TRACK_AREAS + TRACK_BED], space[OBSTACLES] = GROUND, OBSTACLE
    values, tracks, switches = read_map(root, f"uint8{stem}.png", size), [], list[Record]()
    if (path := locate(root, f"jsons{stem}.json")).exists():
        for found in read_json(path)["objects"]:
            rails = [from_json(rail) for rail in found.get("polyline-pair", [])]
            if found["label"] == "rail" and len(rails) == 2 and min(map(len, rails)) >= 2:
                tracks.append(track(False, *rails))
            if found["label"] in RAILSEM19_SWITCHES:
                box = np.reshape(found["boundingbox"], (2, 2))
                switches.append({"box": box, "direction": RAILSEM19_SWITCHES[found["label"]]})
    facing = [switch for switch in switches if _faces(switch["box"], tracks)]
    maps = {"track_mask": classes[values], "space": space[values]}
    return {"tracks": tracks, "switches": facing, "ego_known": False, **maps}


def _faces(box: Points, tracks: list[Record]) -> bool:
    """RailSem19 boxes trailing switches alike. The tracks that pass through a facing one part beyond it."""
    (left, top), (right, bottom) = np.sort(box, axis=0)
    rows = np.array([(top + bottom) / 2, top - 2 * (bottom - top)])
    middles = [(x_at(each["left"], rows) + x_at(each["right"], rows)) / 2 for each in tracks]
    beyond = [far for near, far in middles if left < near < right and np.isfinite(far)]
    return len(beyond) > 1 and bool(np.ptp(beyond) > MIN_PARTING_SHARE * (right - left))
