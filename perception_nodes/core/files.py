"""Finding and reading files as people save them, and writing files without ever leaving half of one."""

import json
import re
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from perception_nodes.core.errors import PerceptionError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if all went well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".part.{path.name}")  # Some writers choose their format by the suffix.
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)) and error.strerror:  # A full disk names no file.
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """A hidden, empty folder beside `path`, to put it together in. The drafts of runs that were killed go first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".part.{path.name}."
    for old in path.parent.iterdir():
        if re.fullmatch(re.escape(prefix) + "[0-9a-f]{8}", old.name):
            shutil.rmtree(old, ignore_errors=True)
    # Each run has a name of its own, so that of two at once, the first fails and does not mix its files in.
    draft = path.with_name(prefix + secrets.token_hex(4))
    draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def list_files(folder: Path, endings: Collection[str]) -> list[Path]:
    """In any letter case, 9 before 10. Hidden files are skipped: macOS leaves a `._` twin beside each file."""
    paths = [p for p in folder.iterdir() if p.name.lower().endswith(tuple(endings)) and not p.name.startswith(".")]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(24), path.name))


def locate(folder: Path, name: str) -> Path:
    """The file that `name` means on Windows, which has other slashes and ignores letter case."""
    return _in_any_case(folder / str(name).replace("\\", "/"))


def _in_any_case(path: Path) -> Path:
    if path.exists() or path == path.parent:
        return path
    parent = _in_any_case(path.parent)
    if (parent / path.name).exists() or not parent.is_dir():
        return parent / path.name
    return parent / _spellings(parent.absolute(), parent.stat().st_mtime_ns).get(path.name.casefold(), path.name)


@lru_cache(maxsize=16)
def _spellings(folder: Path, changed: int) -> dict[str, str]:
    """Listing a folder again for each of its files would take quadratic time."""
    return {path.name.casefold(): path.name for path in folder.iterdir()}


def read_text(path: Path) -> str:
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PerceptionError(f"{path}:{line}: not UTF-8 text") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise PerceptionError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
