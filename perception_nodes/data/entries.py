"""What every reader of labels gives for a frame, and the reader of our own files: one JSON object a line."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perception_nodes.core.arrays import Size
from perception_nodes.core.errors import PerceptionError, first_line
from perception_nodes.core.files import read_text

Record = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """A frame in the terms of our label files, whatever format it came from."""

    folder: Path  # Its paths are relative to this.
    name: str  # This is the image's path.
    place: str  # Messages say that it is written down here.
    record: Record
    # This gives the fields that need the image's size, or are slow to read.
    rest: Callable[[Size], Record] | None = None


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Turn whatever a malformed label causes into one line that says where it is."""
    try:
        yield
    except KeyError as error:
        raise PerceptionError(f"{place}: the field {error} is missing") from None
    except (PerceptionError, ValueError, TypeError, AttributeError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else ""
        cause = cause or first_line(error)
        raise PerceptionError(cause if cause.lower().startswith(f"{place}:".lower()) else f"{place}: {cause}") from None


def numbered_lines(path: Path) -> list[tuple[str, str]]:
    """Each line that is not blank, after its place."""
    lines = enumerate(re.split(r"\r\n?|\n", read_text(path)), 1)
    return [(f"{path}:{number}", line) for number, line in lines if line.strip()]


def json_lines(path: Path, image_key: str) -> list[Entry]:
    entries = []
    for place, line in numbered_lines(path):
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise PerceptionError(f"{place}: not one JSON object a line: {error.msg}") from None
        if not isinstance(record, dict) or image_key not in record:
            raise PerceptionError(f"{place}: expected an object with the field '{image_key}'")
        entries.append(Entry(path.parent, str(record[image_key]), place, record))
    return entries
