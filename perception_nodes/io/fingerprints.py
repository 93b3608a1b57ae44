"""Telling whether a job was done before: the same code and settings on the same files."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from perception_nodes.core.files import list_files

PACKAGE = Path(__file__).parents[1]


def _states(path: Path) -> list[tuple[str, int, int]]:
    """The size and time of a file, or of a folder's files. Reading a fleet's recordings to compare would take hours."""
    with suppress(OSError):
        files = [each for each in list_files(path, [""]) if each.is_file()] if path.is_dir() else [path]
        return [(file.name, (state := file.stat()).st_size, state.st_mtime_ns) for file in files]
    return []


@cache
def _release() -> str:
    """Changes with our code and the shipped weights."""
    digest = hashlib.sha256()
    for path in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.glob("weights/*.onnx")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def fingerprint(job: object, files: Iterable[Path]) -> str:
    """Of a job whose `repr` says all about it, and of the files that it reads."""
    return hashlib.sha256(repr((_release(), job, [_states(path) for path in files])).encode()).hexdigest()


def short_name(thing: object) -> str:
    """A file name that stands for anything with a `repr`."""
    return hashlib.sha256(repr(thing).encode()).hexdigest()[:16]
