"""Gather the label files behind the shipped lane weights into one folder.

    python recipes/prepare_lanes.py DATA OUT --culane CLIPS

DATA holds the public sets as docs/training.md lists them. Only training files are read. Run prepare_scenery.py into
OUT/scenery too.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, SKY, Array, Image, Mask, Points, Size
from perception_nodes.core.images import read_image, write_image
from perception_nodes.core.labels import read_labels, write_labels
from perception_nodes.data.warp import AffineWarp
from perception_nodes.lanes.geometry import extend, lane_mask, near_slope, positions
from perception_nodes.lanes.labels import EGO, OTHER, Label, rows_over
from perception_nodes.teacher.labelling import Teacher
from perception_nodes.training.augment import shrink

from prepare_data import save_cutouts

Classify = Callable[[Path, Image], Array]  # It gives the teacher's four probabilities for a picture.
SURE = 0.7
VEHICLE = 3  # This is the teacher's class for the camera's own vehicle.
Frames = Iterator[tuple[Image, Label]]
WIDTH = 512  # Pixels. Wider frames would alias when they are warped to the network's size.
TRAIL, GRASS, PUDDLE = (2, 3), 4, 7  # These are YCOR's classes.
ROBOTS, DRIVABLE, ROBOT = "lanes/robot_track/drivable_train", 1, 2
ASTRAY_TRIES = 60
KITTI_VEHICLES = (13, 14, 15)
VALIDATION_STEP = 8  # One training trail in this many is kept for choosing a model.
MAX_LANE_HEIGHTS = 4.2  # A model-labelled lane that is wider than this many camera heights has lost a line.


def records(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def grey(path: Path) -> Mask:
    return read_image(path, cv2.IMREAD_GRAYSCALE)


def disc(radius: int) -> Mask:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def taught(probabilities: Array, size: Size) -> Mask:
    """The teacher's class for each pixel, where it is sure."""
    fine = cv2.resize(probabilities, size)
    return np.where(fine.max(axis=2) > SURE, fine.argmax(axis=2), IGNORE).astype(np.uint8)


def roads(paths: list[Path], classify: Classify, exact_ends: bool = True) -> Frames:
    """The lane sets say nothing of bonnets or of what stands on the road, so the teacher labels both."""
    for path in paths:
        for frame in read_labels(path, Label):
            image, label = frame.load()
            label.exact_ends &= exact_ends
            slopes = [near_slope(line, len(image)) for line in label.lines]
            by_place = dict(zip(positions(label.lines, label.size), slopes, strict=True))
            if "complete" in frame.record:
                label.complete &= by_place.get(1, 9) - by_place.get(-1, -9) <= MAX_LANE_HEIGHTS
                # These lines stop short at their near end too.
                label.unsure = [extend(line, len(image))[:2] for line in label.lines]
            probabilities = classify(frame.path, image)
            classes = taught(probabilities, label.size)
            bonnet = cv2.resize(probabilities[..., VEHICLE], label.size)
            bonnet[: len(image) // 2] = 0
            label.space = np.where(bonnet > 0.5, GROUND, np.where(classes > GROUND, IGNORE, classes)).astype(np.uint8)
            way = np.where(bonnet > 0.3, IGNORE, label.ego_way())
            label.way = np.where((bonnet > 0.6) | (classes == SKY), OTHER, way).astype(np.uint8)
            yield image, label


def robot_track(folder: Path, classify: Classify) -> Frames:
    """Some frames have lines, some a map of what is drivable, and some both."""
    drivable = {record["file"]: folder / record["drivable"] for record in records(folder / "drivable_train.jsonl")}
    frames = {frame.name: frame.load() for frame in read_labels(folder / "train.jsonl", Label)}
    for name in sorted({*drivable, *frames}):
        image, label = frames.get(name) or unlabelled(read_image(folder / name))
        way, seen = label.ego_way().copy(), taught(classify(folder / name, image), label.size)
        label.space[seen == OBSTACLE], label.space[seen == GROUND] = OBSTACLE, GROUND
        if name in drivable:
            classes = grey(drivable[name])
            sides = dict(zip(positions(label.lines, label.size), label.lines, strict=True))
            if sides and (way == IGNORE).all():
                way = lane_mask(sides.get(-1), sides.get(1), label.size)
            free = (classes == DRIVABLE).view(np.uint8)
            # What is not drivable, well inside the track, is a box or a ball.
            track = np.zeros_like(free)
            cv2.drawContours(track, cv2.findContours(free, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, 1, -1)
            if len(sides) >= 2 and (way[free > 0] == EGO).any():
                track |= cv2.erode(lane_mask(sides[min(sides)], sides[max(sides)], label.size), disc(12))
            label.space[free > 0] = GROUND
            label.space[(classes > DRIVABLE) | (cv2.morphologyEx(track & ~free, cv2.MORPH_OPEN, disc(4)) > 0)] = (
                OBSTACLE
            )
            way[(free == 0) & ((label.space != OBSTACLE) | (way != EGO))] = OTHER
        else:  # Whether the tape itself is drivable is not known.
            lane = (way == EGO).view(np.uint8)
            way[lane > cv2.erode(lane, disc(7))] = IGNORE
        label.way = way
        yield image, label


def astray(frames: list[tuple[Image, Label]]) -> Frames:
    """The robot's frames as they would look from astride an outer line, or from beyond it.

    The floor beside the track is the same mat, so without these a network takes it for a lane.
    """
    rng = np.random.default_rng(0)
    for image, label in frames:
        (width, height), kept = label.size, 0
        for _ in range(ASTRAY_TRIES):
            # A step sideways shears the ground about the horizon, which lies near the picture's top.
            span, rows = rng.uniform(0.45, 0.7) * width, rng.uniform(0.55, 0.9) * height
            top, foot = rng.uniform(0, width - span, 2)
            back = np.array([[span / width, (foot - top) / height, top], [0, rows / height, 0]])
            warp = AffineWarp(cv2.invertAffineTransform(back), label.size)
            moved = label.warped(warp)
            way, ahead = moved.ego_way(), np.s_[-height // 6 :, int(0.47 * width) : int(0.53 * width)]
            off_track = (way[ahead] == OTHER) & (warp.classes(label.space, IGNORE)[ahead] != OBSTACLE)
            beside_lane = (way[height // 2 :] == EGO).mean() > 0.08
            if off_track.mean() > 0.7 and beside_lane and _is_outer_side(label, warp) and (kept := kept + 1) <= 2:
                way[way == EGO] = IGNORE  # Whether that lane is still the robot's own is not clear.
                yield warp.image(image), replace(moved, way=way)


def _is_outer_side(label: Label, warp: AffineWarp) -> bool:
    """Whether no line lies beyond the one that the robot has crossed, so that it is not in the next lane."""
    before, after = positions(label.lines, label.size), np.argwhere(warp.classes(label.ego_way(), IGNORE) == EGO)
    side = 1 if after[after[:, 0] > label.size[1] // 2, 1].mean() < label.size[0] / 2 else -1
    return side in before and 2 * side not in before and -2 * side in before


def unlabelled(image: Image) -> tuple[Image, Label]:
    return image, Label(np.full(image.shape[:2], IGNORE, np.uint8), [], np.zeros(0), complete=False)


def trails(folder: Path, chosen: list[dict[str, str]]) -> Frames:
    """A trail's sides are edges. The grass between its ruts belongs to it."""
    for record in chosen:
        image, classes, space = (
            read_image(folder / record["file"]),
            grey(folder / record["classes"]),
            grey(folder / record["space"]),
        )
        height, width = classes.shape
        trail: Mask = np.isin(classes, (*TRAIL, PUDDLE)).view(np.uint8)
        trail |= cv2.morphologyEx(trail, cv2.MORPH_CLOSE, np.ones((1, width // 5), np.uint8), borderValue=0) & (
            classes == GRASS
        )
        trail = cv2.morphologyEx(trail, cv2.MORPH_OPEN, disc(2))
        parts = cv2.connectedComponents(trail)[1].astype(int)
        counts = np.bincount(parts[int(0.7 * height) :, int(0.4 * width) : int(0.6 * width)].ravel(), minlength=2)[1:]
        label = Label(space, [], np.zeros(0), way=np.where(trail > 0, np.uint8(IGNORE), np.uint8(OTHER)))
        if counts.max() > 0.015 * classes.size:
            own = parts == counts.argmax() + 1
            label.lines = sides_of(own, classes == IGNORE)
            label.edges, label.way = list(range(len(label.lines))), np.where(own, np.uint8(EGO), label.ego_way())
        else:
            label.complete = not trail.any()
        # The unlabelled foot of a frame is the vehicle's own.
        foot = (classes == IGNORE) & (np.arange(height)[:, None] > 0.7 * height)
        label.way = np.where(foot, np.uint8(OTHER), label.ego_way())
        label.space[foot] = GROUND
        label.rows = rows_over(label.lines, height)
        yield image, label


def sides_of(area: Mask, unknown: Mask) -> list[Points]:
    """The left and right border of an area, smoothed, where they are in the picture."""
    width = area.shape[1]
    rows = np.flatnonzero(area.sum(axis=1) > 0.045 * width)[::-1]
    sides = []
    for outward, x in (-1, area[rows].argmax(axis=1)), (1, width - 1 - area[rows, ::-1].argmax(axis=1)):
        beside = np.clip(x + 3 * outward, 0, width - 1)
        # Seen from near to far, a side begins after the last row on which the area touches the picture's border.
        cut = (x < 4) | (x > width - 5) | (unknown[rows, beside] & (rows > 0.7 * len(area)))
        first = np.flatnonzero(cut).max(initial=0)
        line = np.column_stack([x, rows])[first:].astype(np.float64)
        if len(line) >= 8:
            line[:, 0] = gaussian_filter1d(np.pad(line[:, 0], 12, "reflect", reflect_type="odd"), 4)[12:-12]
            sides.append(line[np.unique(np.append(np.arange(0, len(line), 3), len(line) - 1))])
    return sides


def streets(paths: list[Path]) -> Frames:
    """People's labels of ground and of what stands on it. They do not say where the lines are."""
    for path in paths:
        for record in records(path)[:: 2 if "camvid" in str(path) else 1]:
            image, label = unlabelled(read_image(path.parent / record["file"]))
            label.space = grey(path.parent / record["space"])
            label.way = np.where(label.space == SKY, np.uint8(OTHER), np.uint8(IGNORE))
            if "classes" in record:  # Buildings, poles, pavements and plants are no lane.
                off_road = (1, 2, 4, 5, 6, 7) if "camvid" in str(path) else range(1, 10)
                label.way[np.isin(grey(path.parent / record["classes"]), off_road)] = OTHER
            yield image, label


def no_way(paths: list[Path]) -> Frames:
    for path in paths:
        for record in records(path):
            image, label = unlabelled(read_image(path.parent / record["file"]))
            label.complete = True
            yield image, label


def save_vehicles(data: Path, out: Path) -> None:
    """Cars from every side, and other robots, to hide lines behind."""
    for name, key, classes in ("ground/kitti/train", "classes", KITTI_VEHICLES), (ROBOTS, "drivable", (ROBOT,)):
        for index, record in enumerate(records(path := data / f"{name}.jsonl")):
            mask = np.isin(grey(path.parent / record[key]), classes)
            save_cutouts(read_image(path.parent / record["file"]), mask, out / f"{key}_{index}", 36, 3.0)


def main(data: Path, out: Path, clips: Path, classify: Classify) -> None:
    trail_records = records(data / "ground/trails/train.jsonl")
    kept_back = trail_records[::VALIDATION_STEP]
    others = "edges/bsds500", "edges/horizon_uav", "edges/wires", "rail/nordland", "depth/nyu"
    robot = list(robot_track(data / "lanes/robot_track", classify))
    sets = {
        "robot_lines": (frame for frame in robot if frame[1].lines),
        "robot_drivable": (frame for frame in robot if not frame[1].lines),
        "robot_astray": astray([frame for frame in robot if frame[1].lines]),
        "trails": trails(data / "ground/trails", [record for record in trail_records if record not in kept_back]),
        "trails_val": trails(data / "ground/trails", kept_back),
        "tusimple": roads([data / "lanes/tusimple/train.jsonl"], classify),
        "roads": roads(sorted(data.glob("lanes/roads/*.jsonl")), classify),
        "culane": roads([clips], classify, exact_ends=False),
        "streets": streets(
            [data / name / "train.jsonl" for name in ("ground/kitti", "ground/bdd100k", "edges/camvid")]
        ),
        "no_way": no_way([data / name / "train.jsonl" for name in others]),
    }
    for name, frames in sets.items():
        write_labels(out / f"{name}.jsonl", (shrink(*frame, WIDTH) for frame in frames), ".jpg")
    save_vehicles(data, out / "scenery/vehicles")
    for record in records(data / "depth/nyu/train.jsonl")[::10]:  # Rooms, to stand behind a rendered track.
        path = data / "depth/nyu" / record["file"]
        write_image(out / "scenery" / f"room_{path.stem}.jpg", read_image(path))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--culane", type=Path, required=True, help="a folder of CULane training clips")
    arguments, teacher = parser.parse_args(), Teacher()
    main(arguments.data, arguments.out, arguments.culane, lambda _, image: teacher(image).classes)
