"""What is scored: a detector's output for each labelled frame, made in this process."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from perception_nodes.core.arrays import Image
from perception_nodes.core.encodings import decode_message
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.result import Result
from perception_nodes.core.scoring import Output
from perception_nodes.evaluation.bags import Bag, nanoseconds, seconds
from perception_nodes.evaluation.packing import timeline

# Takes a bag's frame, when it was recorded, and whether it is labelled. If so, gives its output and the seconds taken.
Send = Callable[[Any, int, bool], tuple[Output | None, float]]


@dataclass(frozen=True)
class Answer:
    number: int  # the frame's place among the labels
    frame: LabelledFrame
    image: Image
    label: Any
    output: Output | None  # None where no result came
    seconds: float = 0.0


def output_of(result: Result) -> Output:
    return Output(result.to_json(), {name: getattr(result, name)() for name in result.maps})


def in_process(detector: Any, frames: list[LabelledFrame]) -> Generator[Answer, None, None]:
    for number, (frame, stamp) in enumerate(timeline(frames)):
        image, label = frame.load()
        start = time.perf_counter()
        output = output_of(detector(image, seconds(stamp)))
        yield Answer(number, frame, image, label, output, time.perf_counter() - start)


@contextmanager
def library_for(make_detector: Callable[[], Any], bag: Bag) -> Iterator[Send]:
    """Treats a bag's frames as a node would."""
    detector = make_detector()

    def send(message: Any, recorded: int, labelled: bool) -> tuple[Output | None, float]:
        start = time.perf_counter()
        try:
            result = detector(decode_message(message), seconds(nanoseconds(message.header.stamp)))
        except BadFrameError as error:
            return Output(detector.nothing((0, 0), "bad_frame", str(error)).to_json(), {}), time.perf_counter() - start
        return output_of(result) if labelled else None, time.perf_counter() - start

    yield send
