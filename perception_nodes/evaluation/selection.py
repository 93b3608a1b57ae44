"""Choosing the frames of a recording that are worth labelling."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np

from perception_nodes.core.arrays import Image
from perception_nodes.core.errors import BadFrameError, PerceptionError
from perception_nodes.core.images import resize, thumbnail
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.core.quality import blindness
from perception_nodes.core.result import Result
from perception_nodes.evaluation.inputs import Frame, open_input
from perception_nodes.io.bags import PartialError
from perception_nodes.io.progress import progress

MOST_CANDIDATES = 2000  # This keeps memory the same for a recording of any length.
NOISE_GREY_LEVELS = 4  # A thumbnail's pixel may change by this much while the camera stands still.


def varied(frames: Iterable[Frame], count: int) -> dict[int, int | None]:
    """The numbers and stamps of up to `count` usable frames, spread evenly over how much the picture changes.

    A long stop gives few frames, and a busy stretch many. Each frame is the one least like those before it,
    so a larger count adds to the frames of a smaller one.
    """
    candidates: dict[int, tuple[int | None, Image]] = {}
    stride = 1
    for number, frame in enumerate(frames):
        if number % stride:
            continue
        try:
            small = resize(frame.decode(), (384, 216))
        except BadFrameError:
            continue
        if not blindness(small):
            candidates[number] = frame.stamp, thumbnail(small)
        if len(candidates) > max(MOST_CANDIDATES, 2 * count):
            stride *= 2
            candidates = {kept: found for kept, found in candidates.items() if kept % stride == 0}
    if not candidates:
        return {}
    numbers, pictures = list(candidates), [picture for _, picture in candidates.values()]
    # Change is measured from the last picture that differed, so that slow drift adds up and noise does not.
    travelled, anchor = [0.0], pictures[0]
    for picture in pictures[1:]:
        change = float(np.maximum(cv2.absdiff(picture, anchor), NOISE_GREY_LEVELS).mean()) - NOISE_GREY_LEVELS
        anchor, change = (picture, change) if change > 0.02 else (anchor, 0.0)
        travelled.append(travelled[-1] + change)
    chosen: list[int] = []
    gaps = np.full(len(numbers), np.inf)
    while len(chosen) < count and gaps.max() > 0:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.abs(np.subtract(travelled, travelled[chosen[-1]])))
    return {numbers[index]: candidates[numbers[index]][0] for index in chosen}


def interest(result: Result, taught: Result | None = None) -> float:
    """How much a frame has to teach: a switch, a stop, or a safe area that the teacher would draw otherwise."""
    record = result.to_json()
    stopped = not len(result.safe_area) or result.limit.cause == "obstacle"
    score = bool(record.get("switches")) + 0.5 * stopped
    if taught:
        first, second = (polygon_mask(each.safe_area, each.size) for each in (result, taught))
        score += int((first ^ second).sum()) / max(1, int((first | second).sum()))
    return float(score)


def in_turn(interests: Mapping[int, float]) -> list[int]:
    """Frame numbers, taken in turn from their own order, which is by variety, and from the most interesting."""
    by_interest = sorted(interests, key=lambda number: -interests[number])
    return list(dict.fromkeys(chain.from_iterable(zip(interests, by_interest, strict=True))))


@dataclass(frozen=True)
class Survey:
    """A first pass over a recording."""

    path: Path
    topic: str
    candidates: dict[int, int | None]  # This is what `varied` gives.
    fault: PartialError | None  # The recording is cut off, and only what comes before that is used.

    @classmethod
    def of(cls, path: Path, topic: str | None, count: int) -> "Survey":
        source, faults = open_input(path, topic), list[PartialError]()

        def readable() -> Iterator[Frame]:
            try:
                yield from source.frames
            except PartialError as error:
                faults.append(error)

        if not (candidates := varied(progress(readable(), source.count, f"reading {path.name}"), count)):
            raise faults[0] if faults else PerceptionError(f"{path}: every frame is bad, dark, blank or blurred")
        return cls(path, source.topic, candidates, faults[0] if faults else None)

    def frames(self, last: int, title: str) -> Iterator[tuple[int, Frame]]:
        """Read the recording again, up to the frame with this number."""
        frames = islice(open_input(self.path, self.topic or None).frames, last + 1)
        return enumerate(progress(frames, last + 1, title))

    def pictures(self, numbers: Iterable[int], title: str) -> Iterator[tuple[int, Image]]:
        wanted = set(numbers)
        return ((number, frame.decode()) for number, frame in self.frames(max(wanted), title) if number in wanted)


def checksum(image: Image) -> str:
    return f"{zlib.crc32(image.tobytes()) >> 8:06x}"
