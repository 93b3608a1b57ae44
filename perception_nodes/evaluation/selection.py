"""Choosing the frames of a recording that are worth labelling."""

from collections.abc import Iterable

import cv2
import numpy as np

from perception_nodes.core.arrays import Image
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.images import resize, thumbnail
from perception_nodes.core.quality import blindness
from perception_nodes.evaluation.inputs import Frame

MOST_CANDIDATES = 2000  # This keeps memory the same for a recording of any length.
NOISE_GREY_LEVELS = 4  # A thumbnail's pixel may change by this much while the camera stands still.


def varied(frames: Iterable[Frame], count: int) -> dict[int, int | None]:
    """The numbers and stamps of up to `count` usable frames, spread evenly over how much the picture changes.

    A long stop gives few frames, and a busy stretch many. A larger count adds to the frames of a smaller one.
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
    return {numbers[index]: candidates[numbers[index]][0] for index in sorted(chosen)}
