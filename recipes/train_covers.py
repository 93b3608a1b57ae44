"""Train the cover network, by painting covers over the training frames of every task and over rendered scenes.

python recipes/train_covers.py DATA covers.onnx --steps 42000
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import IterableDataset

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.images import list_images, read_image, resize
from perception_nodes.core.model_file import Card
from perception_nodes.core.unseen import COVERS
from perception_nodes.data.synthetic import covers
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.paint import colour, noise, shade
from perception_nodes.edges.data.flight import Flight
from perception_nodes.lanes.data.camera import Camera
from perception_nodes.lanes.data.course import Course
from perception_nodes.lanes.data.styles import make_world
from perception_nodes.lanes.data.tours import render_tour
from perception_nodes.models.cover_network import Network
from perception_nodes.models.targets import pooled
from perception_nodes.tasks import TASKS
from perception_nodes.training.export import export
from perception_nodes.training.loop import Schedule, Trainer
from perception_nodes.training.samples import FIRST_TRAINING_SEED

# Each label file has its credit, and its share of the samples.
SETS = {
    "lanes/tusimple/train": ("TuSimple", 5),
    "lanes/roads/bdd100k": ("BDD100K", 10),
    "lanes/roads/gtsdb": ("GTSDB", 5),
    "lanes/roads/udacity": ("Udacity", 3),
    "lanes/robot_track/train": ("SEA:ME robot track", 10),
    "edges/bsds500/train": ("BSDS500", 4),
    "edges/camvid/train": ("CamVid", 7),
    "edges/horizon_uav/train": ("horizon UAV", 16),
    "edges/approaches/bicycle": ("DroNet", 4),
    "rail/nordland/train": ("Nordland", 8),
    "ground/kitti/train": ("KITTI", 4),
    "ground/trails/train": ("YCOR", 4),
    "depth/nyu/train": ("NYU Depth V2", 3),
}
DRIVE_SHARE, RENDERED_SHARE, SCENES = 4, 6, 250
TOUR_SHARE, TOURS = 18, 1200  # Plain floors under soft shadows are what looks most like a cover.
KEPT_WIDTH = 384


def flat_scene(rng: Generator, size: Size) -> Image:
    """Simulators paint sky, ground and lines in plain colours, which are no covers."""
    image, horizon = (
        np.full((size[1], size[0], 3), colour(rng, 90, 250, 0.15), np.uint8),
        int(size[1] * rng.random() / 2),
    )
    image[horizon:] = colour(rng, 15, 190, 0.1)
    ends = np.sort(rng.uniform(-1, 2, 6)) * size[0]
    road = np.array([[ends[0], size[1]], [size[0] / 2, horizon], [ends[-1], size[1]]], np.int32)
    cv2.fillPoly(image, [road], colour(rng, 15, 150, 0.05).tolist(), cv2.LINE_AA)
    for x in ends[1:-1]:
        line = np.array([[x - 4, size[1]], [size[0] / 2, horizon], [x + 4, size[1]]], np.int32)
        cv2.fillPoly(image, [line], colour(rng, 170, 255, 0.15).tolist(), cv2.LINE_AA)
    return image


def simulated_track(seed: int) -> Image:
    """A taped track as a simulator shows it: sharp, and without any grain on the floor."""
    rng = np.random.default_rng(seed)
    course, width = Course.loop(*rng.uniform((0.45, 0.3), (1.5, 3))), rng.uniform(0.25, 0.5)
    world = make_world(seed, course, width, "track" if seed % 4 else "road", (0, 0))
    pose = course.pose(rng.uniform(0, course.length), rng.normal(0, 0.12) * width, rng.normal(0, 0.15))
    return world.render(pose, Camera((256, 192), *rng.uniform((60, 0.08, 0.1), (115, 0.25, 0.6))))[0]


class CoveredFrames(IterableDataset[dict[str, Array]]):
    def __init__(self, data: Path, size: Size) -> None:
        self.seed, self.size = 0, size
        groups = [(_listed(data / f"{name}.jsonl"), share) for name, (_, share) in SETS.items()]
        groups.append((list_images(data / "rail/suburban_drive")[::4], DRIVE_SHARE))
        self.groups = [([_small(read_image(path)) for path in paths[:500]], share) for paths, share in groups]
        seeds, rng = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + SCENES), np.random.default_rng(0)
        for task in TASKS.values():
            scenes = [_small(task.offline().render(seed, (640, 360), Assets(), 0.0)[0]) for seed in seeds]
            self.groups.append((scenes, RENDERED_SHARE))
        tours = [render_tour(FIRST_TRAINING_SEED + n, (320, 240), Assets(), 0.0)[0] for n in range(TOURS)]
        tracks = [simulated_track(FIRST_TRAINING_SEED + number) for number in range(TOURS)]
        self.groups += [(tours, TOUR_SHARE), (tracks, TOUR_SHARE)]
        flights = [Flight(seed).picture() for seed in seeds]
        skies = [TASKS["edges"].offline().render(seed + SCENES, (480, 270), Assets(), 0.0)[0] for seed in seeds]
        self.groups += [(flights, 2 * RENDERED_SHARE), (skies, 2 * RENDERED_SHARE)]
        self.groups.append(([flat_scene(rng, (KEPT_WIDTH, 216)) for _ in seeds], RENDERED_SHARE // 2))

    def __iter__(self) -> Iterator[dict[str, Array]]:
        rng, shares = np.random.default_rng(self.seed), np.array([share for _, share in self.groups])
        while True:
            images = self.groups[rng.choice(len(shares), p=shares / shares.sum())][0]
            clean = self._cropped(rng, images[rng.integers(len(images))])
            image, alpha = clean.copy(), np.zeros(clean.shape[:2], np.float32)
            if (kind := rng.choice(4, p=[0.34, 0.27, 0.02, 0.37])) < 3:
                alpha = (covers.cover, covers.raindrops, covers.lost_rows)[kind](rng, image)
            # A cover's faint fringe is neither seen nor hidden, and a drop that changes nothing cannot be found.
            covered, changed = pooled(alpha, 4), pooled(cv2.absdiff(image, clean).max(axis=2), 4)
            invisible = (covered > 0.15) & (cv2.blur(changed, (5, 5)) < 5)
            weight = ((covered < 0.15) | (covered > 0.5)) * np.where(invisible, 0.1, 1).astype(np.float32)
            maps = np.array([covered > 0.5, (covered > 0.5) * (kind == 1)], np.float32)
            yield {"image": image, "covered": maps, "weight": weight[None]}

    def _cropped(self, rng: Generator, image: Image) -> Image:
        kept = np.multiply(size_of(image), np.minimum(1, rng.uniform(0.55, 1.2, 2))).astype(int)
        x, y = rng.integers(size_of(image) - kept + 1)
        cropped = cv2.resize(image[y : y + kept[1], x : x + kept[0]], self.size)
        if rng.random() < 0.2:  # Headlights and dappled sun make soft patches too, which hide nothing.
            shade(cropped, np.exp(rng.uniform(0.2, 0.6) * noise(rng, self.size, rng.uniform(20, 80), 1) - 0.3))
        if rng.random() < 0.2:  # Video codecs and noise filters wipe the road's texture away.
            cropped = cv2.bilateralFilter(cropped, 5, rng.uniform(5, 25), 3)
        return cv2.flip(cropped, 1) if rng.random() < 0.5 else cropped


def _listed(labels: Path) -> list[Path]:
    records = map(json.loads, labels.read_text().splitlines())
    return [labels.parent / (record.get("file") or record["raw_file"]) for record in records]


def _small(image: Image) -> Image:
    return resize(image, (KEPT_WIDTH, max(192, KEPT_WIDTH * image.shape[0] // image.shape[1])))


def main(data: Path, out: Path, steps: int) -> None:
    network = Network(**Network.presets["fast"])
    seen = [*(credit for credit, _ in SETS.values()), "RailVision drive", "rendered scenes"]
    card = Card(COVERS, "fast", Network.presets["fast"], network.preprocessing, seen)
    trainer = Trainer(network, Schedule(0, steps, 16, 8e-3, 0, "cpu"), out.with_suffix(".checkpoint"), card.to_json())
    trainer.run(CoveredFrames(data, card.preprocessing.size))  # type: ignore[arg-type]
    export(trainer.average, card, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    options = parser.parse_args()
    main(options.data, options.out, options.steps)
