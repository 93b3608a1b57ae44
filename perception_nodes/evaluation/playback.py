"""Playing a recording from end to end, and picking out the frames that are labelled."""

from collections import Counter, defaultdict
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from perception_nodes.core.arrays import Image
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.images import thumbnail
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.data.labels import Label
from perception_nodes.evaluation.outputs import Answer, Send
from perception_nodes.io.bags import Bag, PartialError
from perception_nodes.io.messages import nanoseconds, picture_of
from perception_nodes.io.packing import NAMES_TOPIC
from perception_nodes.io.progress import progress
from perception_nodes.io.recording import Recording

MAX_COPY_GREY_LEVELS = 1.5  # The thumbnails of one picture, saved in two ways, differ by less.
MAX_CAST_GREY_LEVELS = 3  # Video tools round colours each in their own way, which shifts a whole picture.
# A stamp, and how many earlier frames of the bag have it too: some drivers leave every stamp at zero.
Moment = tuple[int, int]


@dataclass
class Played:
    """What playing a recording showed."""

    topic: str
    stamps: list[int] = field(default_factory=list)  # There is one for each frame.
    partial: str = ""  # This says why it could not be read whole.
    earlier: bool = False  # If so, an earlier run played it.


def moments_of(frames: list[LabelledFrame[Label]], bag: Recording) -> list[Moment | None]:
    """Where to look for each labelled frame. None for one that has no stamp and was not packed into this bag."""
    packed, seen = defaultdict(list), Counter[Any]()
    for _, header in bag.messages(NAMES_TOPIC) if isinstance(bag, Bag) and NAMES_TOPIC in bag.topics else ():
        stamp = nanoseconds(header.stamp)
        packed[header.frame_id].append((stamp, seen[stamp]))
        seen[stamp] += 1
    moments: list[Moment | None] = []
    for frame in frames:
        key = frame.source, frame.name if frame.name in packed else frame.stamp
        earlier, seen[key] = seen[key], seen[key] + 1
        if frame.name in packed:
            moments.append(packed[frame.name][earlier % len(packed[frame.name])])
        elif frame.stamp is None:
            moments.append(None)
        else:
            moments.append((bag.nearest_stamp(frame.stamp), frame.record.get("repeat", earlier)))
    return moments


def _shows(message: Any, image: Image) -> bool:
    try:
        found = picture_of(message)
    except BadFrameError:
        return False
    difference = thumbnail(found).astype(np.float32) - thumbnail(image)
    cast = difference.mean(axis=(0, 1)).clip(-MAX_CAST_GREY_LEVELS, MAX_CAST_GREY_LEVELS)
    return found.shape == image.shape and bool(np.abs(difference - cast).mean() < MAX_COPY_GREY_LEVELS)


def play(
    recording: Recording,
    frames: list[LabelledFrame[Label]],
    moments: list[Moment | None],
    send: Send,
    among_several: bool,
    played: Played,
) -> Generator[Answer, None, None]:
    """An answer for each labelled frame that the recording holds. What else is learned of it goes into `played`."""
    waiting, seen = defaultdict(list), Counter[int]()
    for number, moment in enumerate(moments):
        waiting[moment].append(number)
    try:
        for recorded, message in progress(recording.messages(), recording.count, recording.path.name):
            stamp = nanoseconds(message.header.stamp)
            numbers = waiting.get((stamp, seen[stamp]), [])
            seen[stamp] += 1
            played.stamps.append(stamp)
            output, seconds = send(message, recorded, bool(numbers))
            for number in numbers:
                image, label = frames[number].load()
                # Simulated clocks, videos and packed bags all start alike, so the picture must agree too, where
                # the label's is known to be a copy or there is more than one recording to choose from.
                strict = among_several or NAMES_TOPIC in recording.topics or frames[number].extracted
                if not strict or _shows(message, image):
                    yield Answer(number, frames[number], image, label, output, seconds)
    except PartialError as error:
        played.partial = str(error)
