"""Setting frames aside for validation."""

import random
from collections import Counter

from perception_nodes.core.labels import LabelledFrame
from perception_nodes.data.labels import L

VALIDATION_SHARE = 0.2
MAX_VALIDATION = 200
MIN_FRAMES = 5


def split(frames: list[LabelledFrame[L]]) -> tuple[list[LabelledFrame[L]], list[LabelledFrame[L]]]:
    """Training and validation frames. Neighbouring frames look alike, so a sequence goes to one side whole.

    Where no sequence is small enough to spare, as with a single recording, the end of the last one is taken.
    """
    if len(frames) < MIN_FRAMES:
        return frames, []
    wanted = min(MAX_VALIDATION, round(VALIDATION_SHARE * len(frames)))
    sizes = list(Counter(frame.sequence for frame in frames).items())
    random.Random(0).shuffle(sizes)
    chosen, count = set(), 0
    for sequence, size in sizes:
        if count < wanted and count + size <= 1.7 * wanted:
            chosen.add(sequence)
            count += size
    if count < wanted / 2:
        return frames[:-wanted], frames[-wanted:]
    return [f for f in frames if f.sequence not in chosen], [f for f in frames if f.sequence in chosen]
