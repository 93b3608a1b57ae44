"""A folder that holds the files of one run of `detect`: all of them or none, and never in place of somebody else's."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.files import draft_folder, replacing

RESULTS, VIDEO = "results.jsonl", "overlay.mp4"
MANIFEST = ".detect.json"  # It lists our files with their checksums, and notes which run wrote them.
SAME_RUN_SECONDS = 2.0  # File systems round the times of files by up to this much.
Checksums = dict[str, list[int]]  # While one run replaces another, a name may have the checksum of either.


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as stream:
        for block in iter(partial(stream.read, 2**20), b""):
            value = zlib.crc32(block, value)
    return value


def _manifest(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
    return {}


def finished_run(folder: Path) -> dict[str, Any]:
    """The note that the last run left in a folder. It is empty unless all of that run's files are there."""
    manifest = _manifest(folder)
    return manifest.get("run", {}) if all((folder / name).exists() for name in manifest.get("files", ())) else {}


def _unlisted_run(folder: Path, kinds: tuple[str, ...]) -> Checksums:
    """The files of a run without a manifest, such as one of 0.1.0. Its results name them, and were written last."""
    try:
        with (folder / RESULTS).open(encoding="utf-8") as lines:
            frames = [record["frame"] for record in map(json.loads, lines) if record["safe_area"] is not None]
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    written = (folder / RESULTS).stat().st_mtime

    def age(name: str) -> float:
        return written - (folder / name).stat().st_mtime if (folder / name).is_file() else -float("inf")

    names = [RESULTS] + [VIDEO] * (abs(age(VIDEO)) < SAME_RUN_SECONDS)
    for frame in frames:
        pictures = [f"overlay/{frame}.jpg", *(f"{kind}/{frame}.png" for kind in kinds)]
        if age(pictures[0]) > -SAME_RUN_SECONDS:
            names += [name for name in pictures if age(name) > -SAME_RUN_SECONDS]
    return {name: [_checksum(folder / name)] for name in names}


class OutputFolder:
    """Files are written to a hidden folder, and `commit` puts them in the place of the earlier run's."""

    def __init__(self, folder: Path, draft: Path, map_kinds: tuple[str, ...]) -> None:
        self.folder, self._draft = folder, draft
        listed: Checksums = _manifest(folder).get("files") or _unlisted_run(folder, map_kinds)
        self._earlier = {
            name: sums for name, sums in listed.items() if not Path(name).is_absolute() and ".." not in Path(name).parts
        }
        self._new: dict[str, int | None] = {}

    def draft(self, name: str) -> Path:
        """Where to write the file that will have this name."""
        path = self._draft / name
        path.parent.mkdir(exist_ok=True)
        self._new.setdefault(name, None)
        return path

    def write(self, name: str, data: bytes) -> None:
        self.check(name)
        self.draft(name).write_bytes(data)
        self._new[name] = zlib.crc32(data)

    def check(self, name: str) -> None:
        """Raises if somebody else's file has this name."""
        path = self.folder / name
        if path.exists() and not self._is_ours(name):
            cause = "is not as `perception detect` wrote it" if name in self._earlier else "is not one of our files"
            raise PerceptionError(f"{path}: {cause}, and would be replaced; move it, or choose another --out")
        if path.parent.is_file():
            raise PerceptionError(f"{path.parent}: is a file, where a folder is to be; choose another --out")

    def _is_ours(self, name: str) -> bool:
        path = self.folder / name
        return name in self._earlier and path.is_file() and _checksum(path) in self._earlier[name]

    def commit(self, run: dict[str, Any]) -> None:
        """The results go first and come last, so a folder that has them holds one whole run."""
        for name in self._new:
            self.check(name)
        new = {name: [_checksum(self._draft / name) if sum_ is None else sum_] for name, sum_ in self._new.items()}
        outdated = [name for name in self._earlier if name not in new and self._is_ours(name)]
        self._note({"files": self._earlier | {name: self._earlier.get(name, []) + new[name] for name in new}})
        try:
            self._swap(outdated, {"files": new, "run": run})
        except KeyboardInterrupt:  # It is too late to keep the earlier run.
            self._swap(outdated, {"files": new, "run": run})
            raise

    def _swap(self, outdated: list[str], manifest: dict[str, Any]) -> None:
        if (self._draft / RESULTS).exists():
            (self.folder / RESULTS).unlink(missing_ok=True)
        for name in outdated:
            (self.folder / name).unlink(missing_ok=True)
        for parent in {(self.folder / name).parent for name in outdated} - {self.folder}:
            with suppress(OSError):  # It stays unless it is empty.
                parent.rmdir()
        for name in sorted(self._new, key=lambda name: name == RESULTS):
            if (self._draft / name).exists():
                (self.folder / name).parent.mkdir(exist_ok=True)
                (self._draft / name).replace(self.folder / name)
        self._note(manifest)

    def _note(self, manifest: dict[str, Any]) -> None:
        with replacing(self.folder / MANIFEST) as draft:
            draft.write_text(json.dumps(manifest), encoding="utf-8")

    def holds(self, path: Path) -> bool:
        """Whether a commit would replace or remove this file, or files of this folder."""
        places = {(self.folder / part).resolve() for part in {Path(name).parts[0] for name in self._earlier}}
        return path.resolve() in places or path.resolve().parent in places


@contextmanager
def output_folder(folder: Path, map_kinds: tuple[str, ...]) -> Iterator[OutputFolder]:
    with draft_folder(folder / "detect") as draft:
        try:
            yield OutputFolder(folder, draft, map_kinds)
        except OSError as error:  # A full disk names no file, and the hidden ones mean nothing to the user.
            raise PerceptionError(f"{folder}: cannot write the results: {error.strerror or error}") from None
