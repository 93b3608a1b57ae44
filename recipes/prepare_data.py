"""Gather the training files behind the shipped weights into one folder.

    python recipes/prepare_data.py DATA OUT --boxes boxes.jsonl --culane CLIPS

DATA holds the public sets as docs/training.md lists them. Only training files are read.
Run label_track.py into OUT first.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, Image, Mask, size_of
from perception_nodes.core.images import read_image, resize, write_image
from perception_nodes.core.labels import LabelledFrame, read_labels, write_labels
from perception_nodes.core.polylines import between, polygon_mask
from perception_nodes.lanes.geometry import extend, near_slope
from perception_nodes.tasks import TASKS
from perception_nodes.training.augment import shrink

CAMVID_VAL = 50  # the last frames of its training file
CAMVID_CUTOUTS = {"vehicles": ([8], 48), "people": ([9, 10], 44)}  # classes, least height


def frames_of(task: str, *paths: Path) -> list[LabelledFrame[Any]]:
    return [frame for path in paths for frame in read_labels(path, TASKS[task].offline().label_type)]


def with_obstacles(image: Image, label: Any, boxes: list[list[int]]) -> tuple[Image, Any]:
    """Ground between the outermost lines, and an obstacle in each model-labelled box."""
    # Down to the bottom row, so that the camera's own bonnet is learned as no obstacle.
    lines = [extend(line, len(image)) for line in sorted(label.lines, key=lambda line: near_slope(line, len(image)))]
    for left, right in pairwise(lines):
        label.space[polygon_mask(between(left, right), label.size)] = GROUND
    # The detector sometimes takes the camera's own bonnet for a car.
    boxes = [box for box in boxes if box[2] - box[0] < 0.75 * label.size[0]]
    for x0, y0, x1, y1 in boxes:
        cv2.rectangle(label.space, (x0 - 2, y0 - 2), (x1 + 2, y1 + 2), IGNORE, -1)
    for x0, y0, x1, y1 in boxes:
        # A box's corners hold road when the vehicle is seen at an angle.
        centre, axes = ((x0 + x1) // 2, (y0 + y1) // 2), ((x1 - x0) // 2, (y1 - y0) // 2)
        cv2.ellipse(label.space, centre, axes, 0, 0, 360, OBSTACLE, -1)
        if x1 - x0 < 1.45 * (y1 - y0):
            cv2.rectangle(label.space, (x0 + axes[0] // 5, centre[1]), (x1 - axes[0] // 5, y1), OBSTACLE, -1)
    return shrink(image, label, 640)


def culane(folder: Path) -> Iterator[tuple[Path, Image, Any]]:
    """Some clips hold labels without their picture. CULane's lines stop short of the horizon."""
    for frame in frames_of("lanes", folder):
        if frame.path.exists():
            image, label = frame.load()
            yield frame.path, image, replace(label, rows=np.arange(0, 590, 5.0), exact_ends=False)


def save_assets(frames: Iterable[LabelledFrame[Any]], camvid: list[LabelledFrame[Any]], out: Path) -> None:
    for index, frame in enumerate(frames):
        write_image(out / f"{index:04d}.jpg", read_image(frame.path))
    for index, frame in enumerate(camvid):
        image = read_image(frame.path)
        classes = read_image(frame.source.parent / frame.record["classes"], cv2.IMREAD_GRAYSCALE)
        for kind, (wanted, least) in CAMVID_CUTOUTS.items():
            save_cutouts(image, np.isin(classes, wanted), out / kind / f"{index:04d}", least)


def save_cutouts(image: Image, mask: Mask, stem: Path, least_height: int, max_aspect: float = 1.9) -> None:
    """Save each compact blob of a mask that the picture's sides and foot leave whole."""
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    for blob, (x, y, width, height, area) in enumerate(stats[1:], 1):
        whole = x > 0 and x + width < size_of(image)[0] and y + height < len(image)
        if whole and height >= least_height and width < max_aspect * height and area > 0.4 * width * height:
            sprite = np.dstack([image, (blobs == blob).astype(np.uint8) * 255])
            write_image(Path(f"{stem}_{blob}.png"), sprite[y : y + height, x : x + width])


def save_things(bsds: list[LabelledFrame[Any]], out: Path) -> None:
    """Cut out BSDS's compact segments: animals, rocks and whatever else could lie in the way."""
    for index, frame in enumerate(bsds):
        image, label = frame.load()
        agreed = cv2.blur(label.share, (5, 5)) > 22
        count, segments = cv2.connectedComponents((~agreed).view(np.uint8), connectivity=4)
        for number in range(1, count):
            inside = cv2.morphologyEx((segments == number).view(np.uint8), cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8))
            x, y, width, height = cv2.boundingRect(inside)
            whole = min(x, y) > 0 and x + width < size_of(image)[0]
            if whole and height >= 36 and 0.25 < width / height < 2.2 and inside.sum() > 0.4 * width * height:
                sprite = np.dstack([image, inside * 255])[y : y + height, x : x + width]
                write_image(out / f"{index:04d}_{number}.png", resize(sprite, (96 * width // height, 96)))


def relabel(out: Path, frames: Iterable[LabelledFrame[Any]], key: str, keep_space: bool = False, **fields: Any) -> None:
    """List other tasks' pictures with fixed fields, such as 'no lanes here'."""
    with out.open("w") as lines:
        for frame in frames:
            record = {key: str(frame.path.resolve()), **fields}
            if keep_space or "classes" in frame.record:  # CamVid's `space` tells road from obstacle
                record["space"] = str((frame.source.parent / frame.record["space"]).resolve())
            print(json.dumps(record), file=lines)


def main(data: Path, out: Path, boxes_file: Path, clips: Path) -> None:
    boxes = {Path(r["file"]): r["boxes"] for r in map(json.loads, boxes_file.read_text().splitlines())}
    roads = frames_of("lanes", *sorted(data.glob("lanes/roads/*.jsonl")))
    for name, frames in (("tusimple", frames_of("lanes", data / "lanes/tusimple/train.jsonl")), ("roads", roads)):
        labelled = (with_obstacles(*frame.load(), boxes[frame.path.resolve()]) for frame in frames)
        write_labels(out / f"{name}.jsonl", labelled, ".jpg")
    labelled = (with_obstacles(image, label, boxes[path.resolve()]) for path, image, label in culane(clips))
    write_labels(out / "culane.jsonl", labelled, ".jpg")

    bsds, horizon, wires, camvid = (
        frames_of("edges", data / "edges" / name / "train.jsonl")
        for name in ("bsds500", "horizon_uav", "wires", "camvid")
    )
    nordland = frames_of("rail", data / "rail/nordland/train.jsonl")
    write_labels(out / "camvid_val.jsonl", (frame.load() for frame in camvid[-CAMVID_VAL:]))
    camvid = camvid[: -CAMVID_VAL - 5]
    sets = {"bsds500": bsds, "horizon_uav": horizon, "wires": wires, "camvid": camvid, "nordland": nordland}
    for name, frames in sets.items():
        write_labels(out / f"{name}.jsonl", (frame.load() for frame in frames))
    save_assets(bsds + horizon[::6] + wires[::2] + camvid[::8] + roads[::5], camvid, out / "assets")
    save_things(bsds, out / "assets/things")
    others = frames_of("lanes", out / "roads.jsonl", out / "tusimple.jsonl")
    others += frames_of("rail", out / "drives.jsonl", out / "winter.jsonl")
    relabel(out / "others.jsonl", [frame for frame in others if "space" in frame.record], "file", keep_space=True)
    relabel(out / "no_lanes.jsonl", bsds + horizon + wires + nordland[::2], "raw_file", lanes=[], h_samples=[])
    relabel(out / "no_track.jsonl", bsds + horizon[::2] + wires + camvid + roads[::2], "file", tracks=[])
    relabel(out / "streets.jsonl", camvid, "raw_file", lanes=[], h_samples=[], complete=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--boxes", type=Path, required=True, help="from find_obstacles.py")
    parser.add_argument("--culane", type=Path, required=True, help="a folder of CULane training clips")
    arguments = parser.parse_args()
    main(arguments.data, arguments.out, arguments.boxes, arguments.culane)
