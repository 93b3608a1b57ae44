"""Model files: an ONNX graph that carries its own card and checksum. Nothing in one is executed."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from perception_nodes.core.arrays import Size
from perception_nodes.core.errors import PerceptionError

FORMAT_VERSION = 1
CARD_KEY = "perception_nodes"
INTEGER_KEY = "integer_graph"  # This optional entry holds the network once more, in 8 bits, as ONNX in base 64.
SEAL_KEY = "sha256"
WEIGHTS = Path(__file__).parents[1] / "weights"
_DIGEST_LENGTH = 64
_GRID = 32  # Every encoder halves its input five times.


@dataclass(frozen=True)
class Preprocessing:
    """A picture is resized and goes in as uint8 BGR; the graph does the rest."""

    size: Size
    keep_aspect: bool = False  # If so, `size` only sets the number of pixels.
    part_size: Size | None = None  # The network also takes an input this small: a part of a picture, at the same scale.

    def input_size(self, source: Size) -> Size:
        if not self.keep_aspect:
            return self.size
        aspect = min(max(source[0] / source[1], 1 / 8), 8)
        area = self.size[0] * self.size[1] / _GRID**2
        rows = round((area / aspect) ** 0.5)
        return int(area / rows) * _GRID, rows * _GRID


@dataclass(frozen=True)
class Card:
    task: str
    preset: str
    network: dict[str, Any]  # These are the arguments of the task's `Network`.
    preprocessing: Preprocessing
    training_data: list[str]
    format_version: int = FORMAT_VERSION

    def crediting(self, names: Iterable[str]) -> Card:
        """This card with more training data, each named once."""
        return replace(self, training_data=list(dict.fromkeys([*self.training_data, *names])))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str, path: Path, task: str) -> Card:
        fields = json.loads(text)
        if fields["format_version"] > FORMAT_VERSION:
            raise PerceptionError(f"{path}: format version {fields['format_version']} needs a newer perception_nodes")
        if fields["task"] != task:
            raise PerceptionError(f"{path}: this is a model for {fields['task']}, not for {task}")
        given = fields["preprocessing"]
        part_size = tuple(given.get("part_size") or ()) or None
        return cls(**fields | {"preprocessing": Preprocessing(tuple(given["size"]), given["keep_aspect"], part_size)})


def default_model(task: str) -> Path:
    return WEIGHTS / f"{task}.onnx"


def seal(model: bytes) -> bytes:
    """Replace a serialised model's last 64 bytes with the SHA-256 of all that comes before them."""
    body = model[:-_DIGEST_LENGTH]
    return body + hashlib.sha256(body).hexdigest().encode()


def read_model(path: Path) -> bytes:
    """The file's bytes, checked: ONNX itself would run a model with damaged weights."""
    try:
        model = path.read_bytes()
    except OSError as error:
        raise PerceptionError(f"{path}: cannot read the model file: {error.strerror}") from None
    if seal(model) != model:
        raise PerceptionError(f"{path}: the model file is damaged, or was not made by `perception train`")
    return model
