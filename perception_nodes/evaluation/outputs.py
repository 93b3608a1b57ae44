"""What is scored: a detector's output for each labelled frame, made in this process."""

import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from perception_nodes.core.arrays import Image
from perception_nodes.core.labels import LabelledFrame
from perception_nodes.core.result import Result
from perception_nodes.core.scoring import Output
from perception_nodes.evaluation.bags import SECOND


@dataclass(frozen=True)
class Answer:
    frame: LabelledFrame
    image: Image
    label: Any
    output: Output | None  # None where no result came
    seconds: float = 0.0


def output_of(result: Result) -> Output:
    return Output(result.to_json(), {name: getattr(result, name)() for name in result.maps})


def in_process(detector: Any, frames: list[LabelledFrame]) -> Generator[Answer, None, None]:
    for frame in frames:
        image, label = frame.load()
        start = time.perf_counter()
        output = output_of(detector(image, None if frame.stamp is None else frame.stamp / SECOND))
        yield Answer(frame, image, label, output, time.perf_counter() - start)
