"""Model-label the ego track in the unlabelled drives, for self-training.

    python recipes/label_track.py DATA OUT [--model FILE]

Writes `drives.jsonl` and `winter.jsonl` to train on, and `drives_val.jsonl` and `drives_test.jsonl`.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from perception_nodes import RailDetector
from perception_nodes.core.arrays import GROUND, IGNORE, Array, Image, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.images import list_images, read_image
from perception_nodes.core.labels import write_labels
from perception_nodes.core.polylines import smooth, x_at
from perception_nodes.rail.labels import Label, Track

# Frame numbers. The stretches with switches, suburban 725 to 746 and station 0 to 100 and 700 to 815, are in none.
SPLITS: dict[str, dict[str, Iterable[int]]] = {
    "drives": {"suburban": [*range(329, 600, 2), *range(660, 724, 2), *range(747, 900)], "station": range(200, 690, 5)},
    "drives_val": {"suburban": range(612, 650, 3), "station": range(830, 924, 8)},
    "drives_test": {
        "suburban": [*range(73, 90, 3), *range(155, 172, 3), *range(221, 248, 3)],
        "station": range(105, 185, 8),
    },
}
SEARCH = np.linspace(-0.08, 0.08, 33)  # gauges


def snapped(image: Image, rail: Array, way: Corridor) -> Array:
    """Move a rail onto the nearest bright ridge, its polished head."""
    across = (rail[:, None] + SEARCH * way.widths[:, None]).astype(np.float32)
    down = np.repeat(way.rows[:, None], len(SEARCH), 1).astype(np.float32)
    strip = cv2.remap(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), across, down, cv2.INTER_LINEAR).astype(np.float32)
    ridge = cv2.GaussianBlur(strip, (0, 0), 2, sigmaY=2) - cv2.GaussianBlur(strip, (0, 0), 7, sigmaY=2)
    inner = ridge[:, 4:-4]
    found = rail + SEARCH[4:-4][inner.argmax(axis=1)] * way.widths
    weights = np.clip(inner.max(axis=1) / 5, 0.01, 1) ** 2
    fitted = rail
    for _ in range(3):  # rows that disagree with their neighbours lose their say
        trust = weights / (1 + ((found - fitted) / (0.02 * way.widths)) ** 2)
        fitted = smooth((trust * found + 0.01 * rail) / (trust + 0.01), trust + 0.01, (len(rail) / 22) ** 6)
    return fitted


def label(detector: RailDetector, image: Image, shiny: bool) -> Label | None:
    """The mean of a picture's rails and its mirror image's, unless they disagree."""
    (width, height), found, mirrored = size_of(image), detector(image), detector(cv2.flip(image, 1))
    way = Corridor.of(found.left_rail, found.right_rail, height)
    left, right = (width - 1 - x_at(rail, way.rows) for rail in (mirrored.right_rail, mirrored.left_rail))
    way = Corridor(way.rows, (way.left + left) / 2, (way.right + right) / 2).until(np.isnan(left + right))
    # The drives' switches are known and left out, so what looks like one there is worth learning from.
    if (not shiny and (found.switches or mirrored.switches)) or len(way) < 20 or way.rows[0] < height - 3:
        return None
    if way.widths[-1] > 0.3 * way.widths[0] or np.any(np.abs(way.left - left[: len(way)]) > 0.12 * way.widths + 2):
        return None
    if shiny:
        way = Corridor(way.rows, snapped(image, way.left, way), snapped(image, way.right, way))
    kept = np.unique(np.linspace(0, len(way) - 1, 40).astype(int))
    space = np.where(way.coverage((width, height)) > 0.5, GROUND, IGNORE).astype(np.uint8)
    return Label(space, [Track(True, *(side[kept] for side in way.sides))], False, all_branches=True)


def drive_frames(data: Path, wanted: dict[str, Iterable[int]]) -> Iterator[Image]:
    numbers = set(wanted["suburban"])
    yield from (read_image(path) for path in list_images(data / "rail/suburban_drive") if int(path.stem) in numbers)
    video, numbers = cv2.VideoCapture(str(data / "rail/videos/station.mp4")), set(wanted["station"])
    for number in range(max(numbers, default=-1) + 1):
        image = video.read()[1]
        if number in numbers:
            yield image


def main(data: Path, out: Path, model: str) -> None:
    detectors = {True: RailDetector(model=model, switch_threshold=0.9), False: RailDetector(model=model)}

    def labelled(images: Iterable[Image], shiny: bool) -> Iterator[tuple[Image, Label]]:
        return ((image, found) for image in images if (found := label(detectors[shiny], image, shiny)))

    for name, wanted in SPLITS.items():
        write_labels(out / f"{name}.jsonl", labelled(drive_frames(data, wanted), True), ".jpg")
    listing = data / "rail/nordland/unlabelled.jsonl"
    winter = (read_image(listing.parent / json.loads(line)["file"]) for line in listing.read_text().splitlines())
    write_labels(out / "winter.jsonl", labelled(winter, False), ".jpg")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="", help="the rail model that labels; by default the shipped one")
    arguments = parser.parse_args()
    main(arguments.data, arguments.out, arguments.model)
