"""Playing bags from end to end, and picking out the frames that are labelled."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from typing import Any

import cv2

from perception_nodes.core.arrays import Image
from perception_nodes.core.errors import BadFrameError, PerceptionError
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
# A stamp, and how many earlier frames of the bag have it too: some drivers leave every stamp at zero.
Moment = tuple[int, int]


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
        else:
            moments.append(
                None if frame.stamp is None else (bag.nearest_stamp(frame.stamp), frame.record.get("repeat", earlier))
            )
    return moments


def _shows(message: Any, image: Image) -> bool:
    try:
        found = picture_of(message)
    except BadFrameError:
        return False
    return found.shape == image.shape and cv2.absdiff(thumbnail(found), thumbnail(image)).mean() < MAX_COPY_GREY_LEVELS


def play_bags(
    bags: list[Recording],
    frames: list[LabelledFrame[Label]],
    start: Callable[[Recording], AbstractContextManager[Send]],
    partial: list[str],
) -> Generator[Answer, None, None]:
    """An answer for each labelled frame. Adds to `partial` why a bag could not be read whole."""
    moments, unanswered = [moments_of(frames, bag) for bag in bags], set(range(len(frames)))
    for bag, places in zip(bags, moments, strict=True):
        if not any(places):
            cause = "its frames have no 'stamp', and `perception bag` did not pack this bag from them"
            raise PerceptionError(f"{bag.path}: cannot be matched to {frames[0].source}: {cause}")
    for bag, places in zip(bags, moments, strict=True):
        waiting = defaultdict(list)
        for number in sorted(unanswered):
            waiting[places[number]].append(number)
        seen = {moment[0]: 0 for moment in waiting if moment}
        with start(bag) as send:
            try:
                for recorded, message in progress(bag.messages(), bag.count, bag.path.name):
                    stamp, numbers = nanoseconds(message.header.stamp), []
                    if stamp in seen:
                        numbers, seen[stamp] = waiting.get((stamp, seen[stamp]), []), seen[stamp] + 1
                    output, seconds = send(message, recorded, bool(numbers))
                    for number in numbers:
                        image, label = frames[number].load()
                        # Simulated clocks and packed bags all start alike, so the picture must agree too, where
                        # the label's is known to be a copy or there is more than one bag to choose from.
                        strict = len(bags) > 1 or NAMES_TOPIC in bag.topics or frames[number].extracted
                        if not strict or _shows(message, image):
                            unanswered.remove(number)
                            yield Answer(number, frames[number], image, label, output, seconds)
            except PartialError as error:
                partial.append(str(error))
    if len(unanswered) == len(frames):
        cause = (
            f"{bags[0].path}: no frame on {bags[0].topic or 'the video'} is one of those labelled in {frames[0].source}"
        )
        raise PerceptionError(partial[0] if partial else cause)
    for number in sorted(unanswered):
        yield Answer(number, frames[number], *frames[number].load(), None)
