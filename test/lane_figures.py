"""Lane figures that `perception evaluate` does not give. `python test/lane_figures.py` prints them."""

from copy import deepcopy
from pathlib import Path

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, size_of
from perception_nodes.core.labels import read_labels
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.synthetic.paint import paste, through_lens
from perception_nodes.data.tallies import safe_way_tallies
from perception_nodes.lanes.data.camera import Camera
from perception_nodes.lanes.data.course import Course
from perception_nodes.lanes.data.markings import symbol
from perception_nodes.lanes.data.styles import make_world
from perception_nodes.lanes.data.world import Layer, outlines
from perception_nodes.lanes.labels import EGO, Label

from helpers import detector, read_jsonl

# For each vehicle: the lane's width, the tightest radius, and the ranges of its camera's view, height and pitch.
VEHICLES = {
    "car": (3.5, 8.0, (60, 1.2, 0.03), (100, 2.0, 0.2)),
    "toy": (0.3, 0.4, (70, 0.1, 0.25), (115, 0.2, 0.5)),
}
MARKS = ("arrow", "diamond", "crossing", "stain", "shadow")
TRAIL_CLASSES, DRIVABLE = (2, 3), 1


def safe_mask(image):
    return polygon_mask(detector("lanes")(image).safe_area, size_of(image))


def bends(vehicle, seeds):
    """For hairpins of up to twice the tightest radius, the share of the visible lane that is called safe."""
    width, tightest, *camera = VEHICLES[vehicle]
    for seed in seeds:
        rng = np.random.default_rng(seed)
        radius, side = tightest * rng.uniform(1, 2), rng.choice([-1, 1])
        course = Course.of([(3 * width, 0), (np.pi * radius, side / radius), (20 * width, 0)])
        lanes = (int(side < 0), int(side > 0)) if seed % 2 else (0, 0)
        world = make_world(seed, course, width, "track" if vehicle == "toy" else "road", lanes)
        pose = course.pose(
            rng.uniform(2 * width, 3 * width + 2 * radius), rng.normal(0, 0.05) * width, rng.normal(0, 0.04)
        )
        image, label = world.render(pose, Camera((480, 320), *rng.uniform(*camera)))
        if (lane := label.way == EGO).mean() > 0.02:
            yield safe_mask(through_lens(rng, image))[lane].mean()


def stops_at_marks(seeds):
    """With something flat 6 to 15 m ahead of a car: its kind, whether the area is halved, and whether it ends there."""
    course, camera = Course.of([(200, 0)]), Camera((480, 270), 70, 1.5, 0.08)
    for seed in seeds:
        rng, world, kind = np.random.default_rng(seed), make_world(seed, course, 3.5), MARKS[seed % len(MARKS)]
        ahead, tone = rng.uniform(6, 15), world.layers[0].look.tile.mean()
        if kind in ("stain", "shadow"):
            wide = 9 if kind == "shadow" else rng.uniform(0.4, 1)
            strip = np.array(
                [
                    [
                        ahead + np.linspace(0, rng.uniform(1, 4), 7),
                        *(np.sort(rng.normal(wide * np.array([[-1], [1]]), 0.15, (2, 7)), 0)),
                    ]
                ]
            )
            look = np.full(3, tone * (rng.uniform(0.25, 0.5) if kind == "shadow" else rng.choice([0.5, 1.4])))
            # The paint lies above it, so the lines stay visible, as they do in a shadow.
            world.layers.insert(1, Layer(outlines(course, strip), look, ragged=0.5 * (kind == "stain")))
        else:
            world.layers.append(
                Layer(outlines(course, symbol(rng, kind, ahead, 0, 3.5)), np.full(3, min(255, tone + 120)))
            )
        image, label = world.render(course.pose(0), camera)
        safe, lane = safe_mask(through_lens(rng, image)), label.way == EGO
        beyond = safe[: int(camera.project(np.array([ahead + 4, 0]))[1])]
        yield kind, bool(safe[lane].mean() < 0.5), not beyond.any()


def off_the_track(folder, split="test"):
    """The share of the robot's safe areas that is not drivable."""
    wrong = offered = 0
    for record in read_jsonl(folder / f"drivable_{split}.jsonl"):
        safe = safe_mask(cv2.imread(str(folder / record["file"])))
        wrong += (cv2.imread(str(folder / record["drivable"]), cv2.IMREAD_GRAYSCALE)[safe] != DRIVABLE).sum()
        offered += safe.sum()
    return wrong / offered


def trails(folder, records):
    """Whether each frame with a clear trail ahead gets a safe area, and the share of all areas that is not ground.

    A trail is clear if it fills most of the middle fifth of the picture, from 65 to 85 % of its height.
    """
    found, wrong, offered = [], 0, 0
    for record in records:
        safe = safe_mask(cv2.imread(str(folder / record["file"])))
        classes, space = (cv2.imread(str(folder / record[key]), cv2.IMREAD_GRAYSCALE) for key in ("classes", "space"))
        height, width = classes.shape
        if (
            np.isin(
                classes[int(0.65 * height) : int(0.85 * height), 2 * width // 5 : 3 * width // 5], TRAIL_CLASSES
            ).mean()
            > 0.8
        ):
            found.append(safe.any())
        wrong, offered = wrong + (safe & (space != GROUND) & (space != IGNORE)).sum(), offered + safe.sum()
    return found, wrong / offered


def overruns(frames, cutouts, seed=0):
    """Whether the safe area overlaps a cut-out of 0.5 to 1.8 m, stood anywhere in a lane of 3.5 m."""
    rng, paths = np.random.default_rng(seed), sorted(cutouts.iterdir())
    for frame in frames:
        image, label = deepcopy(frame)
        if way := label.corridor():
            index, sprite = (
                int(len(way) * rng.uniform(0.05, 0.85)),
                cv2.imread(str(rng.choice(paths)), cv2.IMREAD_UNCHANGED),
            )
            foot = way.left[index] + way.widths[index] * rng.uniform(0.2, 0.8), way.rows[index]
            label.space[paste(image, sprite, foot, rng.uniform(0.5, 1.8) * way.widths[index] / 3.5)] = OBSTACLE
            overrun, counted = safe_way_tallies(safe_mask(image), way, label.space)["obstacles_overrun"]
            if counted:
                yield bool(overrun)


def main(data):
    for vehicle in VEHICLES:
        shares = np.array(list(bends(vehicle, range(20_000, 20_100))))
        print(f"{vehicle} in bends: of {len(shares)}, an area in {(shares > 0).sum()}, half in {(shares > 0.5).sum()}")
    stops = list(stops_at_marks(range(20_000, 20_100)))
    for mark in MARKS:
        halved, ended = np.sum([stop[1:] for stop in stops if stop[0] == mark], axis=0)
        print(f"of 20 with a {mark}, the area is halved in {halved} and ends at it in {ended}")
    print(f"not drivable: {off_the_track(data / 'lanes/robot_track'):.2%}")
    found, wrong = trails(data / "ground/trails", read_jsonl(data / "ground/trails/test.jsonl"))
    print(f"trails: an area in {sum(found)} of {len(found)}, not ground {wrong:.2%}")
    roads = [frame.load() for frame in read_labels(data / "lanes/tusimple/test.jsonl", Label)]
    passed = list(overruns(roads * 3, data / "cutouts/test"))
    print(f"cut-outs overrun: {sum(passed)} of {len(passed)}")


if __name__ == "__main__":
    main(Path(__file__).parents[2] / "shared/data")
