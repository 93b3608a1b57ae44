"""The figures for obstacle avoidance that `perception evaluate` does not give.

python tools/score_uav.py contact DATA/edges/approaches/drone.jsonl
python tools/score_uav.py poles DATA/edges/videos/indoor_poles.mp4
python tools/score_uav.py flights 100
"""

import argparse
import json
import math
import runpy
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from perception_nodes import EdgeDetector
from perception_nodes.core.arrays import Image, Mask
from perception_nodes.core.camera import Lens
from perception_nodes.core.images import read_image
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.core.sequence import seconds
from perception_nodes.edges.data.flight import Flight

EXAMPLE = Path(__file__).parents[1] / "examples/fly_course.py"
WARNING_SECONDS, TOLERATED_FACTOR = 4.0, 1.5
SPEED_FRAMES = 2  # The true speed is fitted to this many frames on either side.
MIN_POLE_WIDTH_PIXELS, MIN_POLE_IOU = 15, 0.5


def contact(detector: EdgeDetector, path: Path) -> dict[str, tuple[int, int]]:
    """The truth is the range sensor's distance over the rate at which that falls."""
    right, warned = [], []
    for _, group in groupby(map(json.loads, path.read_text().splitlines()), lambda record: record["group"]):
        records = list(group)
        images = [read_image(path.parent / record["file"]) for record in records]
        times, ranges = np.array([(seconds(record["stamp"]), record["ahead_mm"]) for record in records]).T
        for index, (image, time) in enumerate(zip(images, times, strict=True)):
            found = detector(image, time).time_to_contact
            around = slice(max(0, index - SPEED_FRAMES), index + SPEED_FRAMES + 1)
            truth = ranges[index] / -np.polyfit(times[around] - time, ranges[around], 1)[0]
            if 0 < truth <= WARNING_SECONDS:
                right.append(found is not None and 1 / TOLERATED_FACTOR <= found / truth <= TOLERATED_FACTOR)
        for image, time in zip(images[::-1], times[-1] - times[::-1], strict=True):
            warned.append((detector(image, time).time_to_contact or math.inf) <= WARNING_SECONDS)
        detector(images[0])  # A frame without a stamp ends the sequence.
    return {"right": (sum(right), len(right)), "warnings when played backwards": (sum(warned), len(warned))}


def near_poles(image: Image) -> Iterator[Mask]:
    """The poles in that video are the only tall things that are orange."""
    blue, green, red = cv2.split(image.astype(np.int16))
    orange = ((red > blue + 40) & (red > green + 40)).view(np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(orange, cv2.MORPH_OPEN, np.ones((25, 5)))
    )
    for label in range(1, count):
        if stats[label, cv2.CC_STAT_AREA] / stats[label, cv2.CC_STAT_HEIGHT] >= MIN_POLE_WIDTH_PIXELS:
            yield labels == label


def poles(detector: EdgeDetector, path: Path) -> dict[str, tuple[int, int]]:
    video, own, on_a_pole, frames = cv2.VideoCapture(str(path)), [], [], 0
    while (image := video.read()[1]) is not None:
        result, frames = detector(image, frames / video.get(cv2.CAP_PROP_FPS)), frames + 1
        truth, found = list(near_poles(image)), [polygon_mask(each.outline, result.size) for each in result.obstacles]
        own += [any((pole & mask).sum() >= MIN_POLE_IOU * (pole | mask).sum() for mask in found) for pole in truth]
        if result.heading:
            on_a_pole.append(any(pole[round(result.heading[1]), round(result.heading[0])] for pole in truth))
    return {
        "near poles that are obstacles of their own": (sum(own), len(own)),
        "frames with a heading": (len(on_a_pole), frames),
        "headings on a pole": (sum(on_a_pole), len(on_a_pole)),
    }


def fly(detector: EdgeDetector, flight: Flight) -> None:
    """As the example does, without the node."""
    lens, example = Lens(flight.camera.matrix), runpy.run_path(str(EXAMPLE))
    while not flight.outcome:
        result = detector(flight.picture(), flight.seconds, lens=lens, goal=flight.goal)
        ray = lens.directions(np.array([result.heading]))[0] if result.heading else np.zeros(3)
        velocity, turn = example["steer"](ray / (np.linalg.norm(ray) or 1), result.time_to_contact or math.nan)
        flight.fly(velocity, turn, example["FRAME_SECONDS"])


def flights(detector: EdgeDetector, count: Path) -> dict[str, tuple[int, int]]:
    outcomes = Counter[str]()
    for seed in range(int(count.name)):
        fly(detector, flight := Flight(seed))
        outcomes[str(flight.outcome)] += 1
    return {outcome: (number, outcomes.total()) for outcome, number in outcomes.items()}


if __name__ == "__main__":
    figures = {"contact": contact, "poles": poles, "flights": flights}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=figures)
    parser.add_argument("input", type=Path, help="a file, or the number of flights")
    parser.add_argument("--model", default="")
    options = parser.parse_args()
    for name, (part, whole) in figures[options.figure](EdgeDetector(model=options.model), options.input).items():
        print(f"{name}: {part} of {whole}")
