"""The pictures that the teacher's heads learn from: real ground, with things stood on it and light thrown over it."""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, Array, Image, Mask, Size, size_of
from perception_nodes.core.images import read_image
from perception_nodes.core.labels import read_labels
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.intrusions import cast_sunlight, lay_beam, stand_in_way, stand_something
from perception_nodes.data.synthetic.paint import blend
from perception_nodes.data.warp import AffineWarp
from perception_nodes.rail.data.layout import GAUGE
from perception_nodes.rail.labels import Label
from perception_nodes.tasks import TASKS
from perception_nodes.training.photometry import vary

OWN_VEHICLE = 4  # This value is added to those of a `space` map.
SIZE = WIDTH, HEIGHT = 480, 272
CAMVID_HELD_OUT = 55  # So many frames at the end of its training file are not trained on.
SHARES = {"drives": 26, "nordland": 13, "rail": 7, "lanes": 5, "kitti": 19, "camvid": 10, "bdd100k": 7}
SHARES |= {"trails": 4, "robot": 6, "kitti_road": 3}
ARROW = [(-0.1, 0), (0.1, 0), (0.1, 0.6), (0.35, 0.6), (0, 1), (-0.35, 0.6), (-0.1, 0.6)]
DIAMOND = [(0, 0), (0.4, 0.5), (0, 1), (-0.4, 0.5), (0, 0), (0, 0.15), (-0.27, 0.5), (0, 0.85), (0.27, 0.5), (0, 0.15)]


@dataclass(frozen=True)
class Line:
    """One line of a label file of any task."""

    folder: Path
    fields: dict[str, str]

    def image(self) -> Image:
        return read_image(self.folder / (self.fields.get("file") or self.fields["raw_file"]))

    def map(self, name: str) -> Array:
        return read_image(self.folder / self.fields[name], cv2.IMREAD_ANYDEPTH)

    def space(self) -> Mask:
        if "drivable" in self.fields:
            return _robot_space(self.map("drivable"))
        space = self.map("space")
        return _with_bonnet(space) if self.folder.name in ("bdd100k", "trails") else space


def lines(path: Path) -> list[Line]:
    return [Line(path.parent, json.loads(text)) for text in path.read_text().splitlines()]


def _with_bonnet(space: Mask) -> Mask:
    """These sets leave the vehicle unlabelled, so it is the unlabelled part that rises from the bottom."""
    bonnet = space == IGNORE
    bonnet[-2:] = bonnet[-3]
    bonnet = np.minimum.accumulate(bonnet[::-1])[::-1]
    bonnet[: int(0.72 * len(space))] = False
    return np.where(bonnet & (bonnet[-1].mean() > 0.3), np.uint8(OWN_VEHICLE), space)


def _robot_space(drivable: Mask) -> Mask:
    """Boxes and balls have no class of their own, but they are holes in the track."""
    space = np.select([drivable == 0, drivable == 1], [IGNORE, GROUND], OBSTACLE).astype(np.uint8)
    _, blobs, boxes, _ = cv2.connectedComponentsWithStats((drivable == 0).view(np.uint8))
    for blob, (x, y, width, height, area) in enumerate(boxes):
        inside = min(blob, x, y) > 0 and x + width < space.shape[1] and y + height < len(space)
        if inside and area > 150 and width < 2.2 * height:
            space[blobs == blob] = OBSTACLE
    return space


def _crop(rng: Generator, size: Size, centre: Array, zoom: float) -> AffineWarp:
    width = min(size[0], size[1] * WIDTH / HEIGHT * rng.uniform(1, 1.25)) / zoom
    kept = np.array([width, min(size[1], width * HEIGHT / WIDTH * rng.uniform(0.9, 1.25))])
    scale, corner = SIZE / kept, np.clip(centre - kept / 2, 0, size - kept)
    matrix = np.column_stack([np.diag(scale), -scale * corner])
    if rng.random() < 0.5:
        matrix[0] = np.array([0, 0, WIDTH - 1]) - matrix[0]
    return AffineWarp(matrix, SIZE)


class Pictures:
    def __init__(self, data: Path, prepared: Path) -> None:
        self.assets = Assets(prepared / "scenery")
        tracks = {"drives": prepared / "drives.jsonl", "nordland": data / "rail/nordland/train.jsonl"}
        self.tracks = {name: read_labels(path, Label) for name, path in tracks.items()}
        self.streets = {
            name: lines(data / "ground" / name / "train.jsonl") for name in ("kitti", "kitti_road", "bdd100k", "trails")
        }
        self.streets["camvid"] = lines(data / "edges/camvid/train.jsonl")[:-CAMVID_HELD_OUT]
        self.streets["robot"] = lines(data / "lanes/robot_track/drivable_train.jsonl")
        bonnets = [(line.image(), line.space() == OWN_VEHICLE) for line in self.streets["bdd100k"]]
        self.bonnets = [(image, mask) for image, mask in bonnets if mask.mean() > 0.04]

    def __call__(self, number: int) -> tuple[Image, Mask]:
        rng = np.random.default_rng([7, number])
        kind = str(rng.choice(list(SHARES), p=np.divide(list(SHARES.values()), 100)))
        if kind in self.tracks:
            image, space = self._track(rng, *self.tracks[kind][rng.integers(len(self.tracks[kind]))].load())
        elif kind in self.streets:
            line = self.streets[kind][rng.integers(len(self.streets[kind]))]
            image, space = self._street(rng, line.image(), line.space(), kind not in ("robot", "trails"))
        else:
            image, label = TASKS[kind].offline().render(2**33 + number, (640, 360), self.assets, 0.0)
            label.space[: np.argmax((label.space != OBSTACLE).any(1))] = IGNORE  # A backdrop may show anything.
            if isinstance(label, Label):
                image, space = self._track(rng, image, label)
            else:
                image, space = self._street(rng, image, label.space, True)
        return vary(rng, image) if rng.random() < 0.6 else image, space

    def _track(self, rng: Generator, image: Image, label: Label) -> tuple[Image, Mask]:
        if label.ego is None or len(way := label.corridor(label.ego)) < 20:
            return self._street(rng, image, label.space, False)
        row, zoom = int(len(way) * rng.uniform(0.4, 0.9)), 1 if rng.random() < 0.45 else rng.uniform(1.2, 3)
        middle = (way.left[row] + way.right[row]) / 2 + rng.normal(0, 0.05) * label.size[0] / zoom
        crop = _crop(rng, label.size, np.array([middle, way.rows[row]]), zoom)
        image, label = crop.image(image), label.warped(crop)
        if label.ego and len(way := label.corridor(label.ego)) >= 20:
            label.space[(way.widened(0.45 * way.widths).coverage(SIZE) > 0.5) & (label.space == IGNORE)] = GROUND
            horizon = way.rows[-1] - way.widths[-1] * len(way) / max(np.ptp(way.widths), 1)
            if rng.random() < 0.5:
                cast_sunlight(rng, image, horizon, label.space)
            count = rng.choice(5, p=[0.1, 0.2, 0.3, 0.25, 0.15])
            stand_in_way(rng, self.assets, image, label.space, way, GAUGE, count)
            self._perhaps_a_beam(rng, image, label.space, horizon)
        return image, label.space

    def _street(self, rng: Generator, image: Image, space: Mask, paved: bool) -> tuple[Image, Mask]:
        centre = size_of(image) * rng.uniform((0.3, 0.5), (0.7, 0.8))
        crop = _crop(rng, size_of(image), centre, 1 if rng.random() < 0.6 else rng.uniform(1.1, 1.8))
        image, space = crop.image(image), crop.classes(space, IGNORE)
        rows, columns = np.nonzero(space == GROUND)
        if len(rows) < 500:
            return image, space
        horizon, own, plain = np.percentile(rows, 0.5) - 8, space == OWN_VEHICLE, image.copy()
        if paved and rng.random() < 0.25:
            cast_sunlight(rng, image, horizon, space)
        # Most places are far and near the middle, where obstacles are hardest to see.
        odds = (rows > horizon + 8) / (np.abs(rows - horizon) + 10) ** 1.5 / (1 + ((columns - WIDTH / 2) / 150) ** 2)
        if paved and rng.random() < 0.3:
            place = rng.choice(np.flatnonzero(odds))
            _paint_symbol(rng, image, space, (columns[place], rows[place]), horizon)
        for place in np.sort(rng.choice(len(rows), rng.integers(4), p=odds / odds.sum())):
            metre = (rows[place] - horizon) / rng.uniform(1.4, 2.4)
            stand_something(rng, self.assets, image, space, (columns[place], rows[place]), metre)
        self._perhaps_a_beam(rng, image, space, horizon)
        image[own], space[own] = plain[own], OWN_VEHICLE
        if not own.any() and rng.random() < 0.25:
            paint, mask = self.bonnets[rng.integers(len(self.bonnets))]
            lowered = AffineWarp(np.array([[1.0, 0, 0], [0, 1, rng.integers(14)]]), SIZE)
            paint, mask = (lowered.image(cv2.resize(each, SIZE)) for each in (paint, mask.astype(np.float32)))
            blend(image, cv2.convertScaleAbs(paint, alpha=rng.uniform(0.5, 1.3)), cv2.blur(mask, (3, 3)))
            space[mask > 0.5] = OWN_VEHICLE
        return image, space

    def _perhaps_a_beam(self, rng: Generator, image: Image, space: Mask, horizon: float) -> None:
        if rng.random() < 0.12:
            row = HEIGHT * (rng.uniform(0.88, 1.08) if rng.random() < 0.6 else rng.uniform(max(horizon, 0) / HEIGHT, 1))
            lay_beam(rng, self.assets, image, space, row, max(4, (row - horizon) * rng.uniform(0.06, 0.35)))


def _paint_symbol(rng: Generator, image: Image, space: Mask, foot: tuple[int, int], horizon: float) -> None:
    (x, y), (across, along) = foot, np.array(ARROW if rng.random() < 0.5 else DIAMOND).T
    distance, mask = 1 + along * rng.uniform(0.3, 1), np.zeros(space.shape, np.uint8)
    offsets = np.column_stack([x - WIDTH / 2 + across * (y - horizon) * rng.uniform(0.5, 0.9), along * 0 + y - horizon])
    cv2.fillPoly(mask, [(offsets / distance[:, None] + (WIDTH / 2, horizon)).astype(np.int32)], 255, cv2.LINE_AA)
    blend(image, np.full(3, min(250, 1.5 * image[y, x].mean() + rng.uniform(30, 90))), mask / 280 * (space == GROUND))
