"""TuSimple and CULane, as they are distributed."""

from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from perception_nodes.core.arrays import Size
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import list_files, locate
from perception_nodes.data.entries import Entry, Record, json_lines, numbered_lines

LINES = ".lines.txt"


def read(path: Path) -> list[Entry] | None:
    if not path.is_dir():
        if path.name.lower().endswith(LINES):
            return [_culane_frame(path.parent, path.name[: -len(LINES)] + ".jpg")]
        return _culane_list(path) if path.suffix.lower() == ".txt" and not _is_json(path) else _tusimple(path)
    if files := [f for f in list_files(path, [".json"]) if f.name.lower().startswith(("label_data", "test_label"))]:
        return [entry for file in files for entry in _tusimple(file)]
    if (lists := locate(path, "list")).is_dir():  # all of it would mix the test frames with the others
        raise PerceptionError(f"{path}: name one of CULane's lists, such as {lists / 'test.txt'}")
    # A clip, a driver's clips, or several drivers.
    clips = (folder for depth in ("*", "*/*") for folder in sorted(path.glob(depth)) if folder.is_dir())
    names = (file.relative_to(path).as_posix() for clip in (path, *clips) for file in list_files(clip, [LINES]))
    return [_culane_frame(path, name[: -len(LINES)] + ".jpg") for name in names] or None


def _is_json(path: Path) -> bool:
    return any(line.lstrip().startswith("{") for _, line in numbered_lines(path)[:1])


def _tusimple(path: Path) -> list[Entry]:
    """Our own lane files have this format too."""
    entries, folder = json_lines(path, "raw_file"), path.parent
    if entries and all("run_time" in entry.record and not entry.record.get("lanes") for entry in entries):
        raise PerceptionError(f"{path}: TuSimple's list of tasks holds no labels; they are in test_label.json")
    # The test labels are a download of their own, and often lie beside the folder of their images.
    if entries and not locate(folder, entries[0].name).exists() and locate(folder, "test_set/clips").is_dir():
        folder = locate(folder, "test_set")
    for entry in entries:
        if (parts := PureWindowsPath(entry.name).parts)[:1] == ("clips",) and len(parts) == 4:
            entry.record.setdefault("group", "/".join(parts[:3]))
    return [replace(entry, folder=folder) for entry in entries]


def _culane_list(path: Path) -> list[Entry]:
    """Each line begins with an image's path from the set's root, which lies up to two folders above the list."""
    lines = [(place, line.split()[0].replace("\\", "/").lstrip("/")) for place, line in numbered_lines(path)]
    if not lines:
        return []
    for root in (path.parent, *path.absolute().parents[1:3]):
        if locate(root, lines[0][1]).is_file():
            return [_culane_frame(root, name) for _, name in lines]
    raise PerceptionError("{}: no image {} in this folder or the two above it".format(*lines[0]))


def _culane_frame(root: Path, name: str) -> Entry:
    lines = name.rpartition(".")[0] + LINES
    clip = (root / name).absolute().parent.name
    return Entry(root, name, str(root / lines), {"group": clip}, partial(_culane_lines, root, lines))


def _culane_lines(root: Path, name: str, size: Size) -> Record:
    lines = []
    for place, line in numbered_lines(locate(root, name)):
        try:
            lines.append(np.array(line.split(), np.float64).reshape(-1, 2))
        except ValueError:
            raise PerceptionError(f"{place}: expected pairs of numbers: x y x y ...") from None
    return {"polylines": lines}
