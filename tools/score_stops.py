"""Count the rail detector's false stops on two clear drives, and its overruns of obstacles pasted into labelled frames.

python tools/score_stops.py DATA DATA/rail/nordland/test.jsonl PREPARED/drives_test.jsonl
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes import RailDetector
from perception_nodes.core.arrays import OBSTACLE, Array, Image
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.images import list_images, read_image
from perception_nodes.core.labels import read_labels
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.synthetic.intrusions import rock
from perception_nodes.data.synthetic.paint import paste
from perception_nodes.data.tallies import MIN_USEFUL_COVERAGE, safe_way_tallies
from perception_nodes.rail.data.layout import GAUGE
from perception_nodes.rail.labels import Label

FRAMES_A_SECOND = 24
MIN_GAUGE_SHARE = 0.04  # Obstacles stand where the gauge spans at least this share of the picture's width.
USES_OF_A_FRAME = 3
Maker = Callable[[Generator, Array], tuple[Array, float]]  # From the ground's colour to a sprite and its metres.


def drives(data: Path) -> dict[str, Iterable[tuple[int, Image]]]:
    """The frames of each, with their numbers."""
    video, paths = cv2.VideoCapture(str(data / "rail/videos/station.mp4")), list_images(data / "rail/suburban_drive")
    return {
        "station": ((number, video.read()[1]) for number in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT)))),
        "suburban": ((int(path.stem), read_image(path)) for path in paths),
    }


def stops(detector: RailDetector, frames: Iterable[tuple[int, Image]]) -> Iterator[tuple[int, bool]]:
    """A frame is a stop if it has no track, or if its safe area covers under half of the track that was found."""
    for number, image in frames:
        result = detector(image, number / FRAMES_A_SECOND)
        if not len(result.safe_area):
            yield number, True
            continue
        track = Corridor.of(result.left_rail, result.right_rail, len(image))
        yield (
            number,
            bool(cv2.contourArea(result.safe_area.astype(np.float32)) < MIN_USEFUL_COVERAGE * track.widths.sum()),
        )


def overruns(detector: RailDetector, files: list[Path], make: Maker) -> Iterator[bool]:
    rng, frames = np.random.default_rng(0), [frame for file in files for frame in read_labels(file, Label)]
    for image, label in (frame.load() for frame in frames * USES_OF_A_FRAME):
        if label.ego is None or not (way := label.corridor(label.ego)):
            continue
        index = int(np.count_nonzero(way.widths >= MIN_GAUGE_SHARE * image.shape[1]) * rng.uniform(0.05, 0.95))
        x, y = way.left[index] + way.widths[index] * rng.uniform(0.2, 0.8), way.rows[index]
        sprite, metres = make(rng, image[int(y), max(0, int(way.left[index])) : int(way.right[index])].mean(axis=0))
        label.space[paste(image, sprite, (x, y), metres * way.widths[index] / GAUGE)] = OBSTACLE
        safe = polygon_mask(detector(image).safe_area, label.size)
        overrun, is_in_the_way = safe_way_tallies(safe, way, label.space)["obstacles_overrun"]
        if is_in_the_way:
            yield bool(overrun)


def makers(cutouts: Path) -> dict[str, Maker]:
    sprites = [np.asarray(cv2.imread(str(path), cv2.IMREAD_UNCHANGED)) for path in list_images(cutouts)]
    return {
        "cut-outs": lambda rng, _: (sprites[rng.integers(len(sprites))], rng.uniform(0.5, 1.8)),
        "rocks": lambda rng, ground: (rock(rng, ground), rng.uniform(0.5, 0.8)),
    }


def main(data: Path, labels: list[Path], model: str) -> None:
    detector = RailDetector(model=model)
    for name, frames in drives(data).items():
        found = dict(stops(detector, frames))
        print(f"{name}: {sum(found.values())} of {len(found)}, frames", *(number for number in found if found[number]))
    for name, make in makers(data / "cutouts/test").items():
        overrun = list(overruns(detector, labels, make))
        print(f"{name} overrun: {sum(overrun)} of {len(overrun)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("labels", type=Path, nargs="+")
    parser.add_argument("--model", default="", help="by default the shipped one")
    main(**vars(parser.parse_args()))
