"""A recording's marks on disk, so that a re-run need not play it again."""

import base64
import hashlib
import json
import pickle
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from perception_nodes.core.files import replacing
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.data.labels import Label
from perception_nodes.evaluation.marking import Mark, Marks, Picture
from perception_nodes.evaluation.playback import Moment, Played

Frames = list[LabelledFrame[Label]]
Moments = list[Moment | None]


@dataclass(frozen=True)
class FinishedJob:
    """The file knows a labelled frame by its place among those of this recording, so others may come and go."""

    path: Path
    fingerprint: str  # This covers the recording, the detector and our code.

    def _key(self, frames: Frames, moments: Moments, pictured: frozenset[int] | None, numbers: list[int]) -> str:
        digest = hashlib.sha256(self.fingerprint.encode())
        for number in numbers:
            facts = frames[number].name, moments[number], pictured and number in pictured, frames[number].load()
            digest.update(pickle.dumps(facts))  # This only turns a label into bytes, which are never read back.
        return digest.hexdigest()

    def save(
        self, frames: Frames, moments: Moments, pictured: frozenset[int] | None, played: Played, marks: Marks
    ) -> None:
        numbers = _held(moments, played)
        places = {number: place for place, number in enumerate(numbers)}
        content = {
            "key": self._key(frames, moments, pictured, numbers),
            "played": asdict(played),
            "frames": [
                (places[number], status, milliseconds, {name: tally.tolist() for name, tally in tallies.items()})
                for number, status, milliseconds, tallies in marks.frames
            ],
            "worst": [
                picture._asdict() | {"number": places[picture.number], "jpeg": base64.b64encode(picture.jpeg).decode()}
                for picture in marks.worst
            ],
        }
        with replacing(self.path) as draft:
            draft.write_text(json.dumps(content), encoding="utf-8")

    def load(self, frames: Frames, moments: Moments, pictured: frozenset[int] | None) -> tuple[Played, Marks] | None:
        """None unless the file holds this very job's outcome."""
        try:
            content = json.loads(self.path.read_text(encoding="utf-8"))
            played = Played(**content["played"] | {"earlier": True})
        except (OSError, ValueError, KeyError, TypeError):
            return None
        numbers = _held(moments, played)
        if content["key"] != self._key(frames, moments, pictured, numbers):
            return None
        marks = [
            Mark(numbers[place], status, milliseconds, {name: np.array(tally) for name, tally in tallies.items()})
            for place, status, milliseconds, tallies in content["frames"]
        ]
        worst = [
            Picture(**picture | {"number": numbers[picture["number"]], "jpeg": base64.b64decode(picture["jpeg"])})
            for picture in content["worst"]
        ]
        return played, Marks(marks, worst)


def _held(moments: Moments, played: Played) -> list[int]:
    """The numbers of the labelled frames whose moments the recording has."""
    counts = Counter(played.stamps)
    return [number for number, moment in enumerate(moments) if moment and moment[1] < counts[moment[0]]]
