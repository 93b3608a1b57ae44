"""What is scored: a detector's output for each labelled frame, made in this process."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from perception_nodes.core.arrays import Image
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.result import Result
from perception_nodes.core.sequence import seconds
from perception_nodes.data.labels import Label
from perception_nodes.data.tallies import Output
from perception_nodes.io.messages import nanoseconds, picture_of
from perception_nodes.io.packing import timeline
from perception_nodes.io.recording import Recording
from perception_nodes.tasks import AnyDetector

# Takes a bag's frame, when it was recorded, and whether it is labelled. If so, gives its output and the seconds taken.
Send = Callable[[Any, int, bool], tuple[Output | None, float]]


@dataclass(frozen=True)
class Answer:
    number: int  # This is the frame's place among the labels.
    frame: LabelledFrame[Label]
    image: Image
    label: Label
    output: Output | None  # None where no result came
    seconds: float = 0.0


def output_of(result: Result) -> Output:
    """A frame that could not be decoded has no size, and so no maps."""
    return Output(result.to_json(), {name: result.map(name) for name in result.maps if result.width})


def in_process(
    detector: Callable[[Image, float], Result], frames: Sequence[LabelledFrame[Any]]
) -> Generator[Answer, None, None]:
    for number, (frame, stamp) in enumerate(timeline(frames)):
        image, label = frame.load()
        start = time.perf_counter()
        output = output_of(detector(image, seconds(stamp)))
        yield Answer(number, frame, image, label, output, time.perf_counter() - start)


@contextmanager
def library_for(make_detector: Callable[[], AnyDetector], recording: Recording) -> Iterator[Send]:
    """Treats a recording's frames as a node would."""
    detector = make_detector()

    def send(message: Any, recorded: int, labelled: bool) -> tuple[Output | None, float]:
        start = time.perf_counter()
        stamp = seconds(nanoseconds(message.header.stamp))
        _, result = detector.decode_and_detect(partial(picture_of, message), stamp)
        return output_of(result) if labelled else None, time.perf_counter() - start

    yield send
