"""Drawing into a training picture: obstacles, and the vehicle's own parts, which must not pass for obstacles."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import GROUND, Image, Points, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import x_at
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.paint import blend, colour, noise
from perception_nodes.data.synthetic.stage import obstruct
from perception_nodes.lanes.geometry import ego_lane
from perception_nodes.lanes.labels import Label


def add_dashboard(rng: Generator, assets: Assets, image: Image, label: Label) -> None:
    """Cover the bottom with a bonnet or dashboard that has reflections, trim and lettering, in place."""
    width, height = size_of(image)
    top = height * rng.uniform(0.8, 0.95)
    rim = top + rng.uniform(0, 0.35) * height * (np.linspace(-1, 1, width) - rng.normal(0, 0.15)) ** 2
    paint = np.full_like(image, colour(rng, 5, rng.choice([45, 160]), 0.2))
    reflected = cv2.resize(assets.backdrop(rng, (width, height // 2))[::-1], (width, height - int(top)))
    gloss = np.clip(noise(rng, size_of(reflected), rng.uniform(8, 60), 2) + rng.uniform(-1.2, 0.5), 0, 0.8)
    blend(paint[int(top) :], reflected, gloss)
    for _ in range(rng.integers(5)):  # wipers, vents and highlights
        x = np.arange(*np.sort(rng.integers(width, size=2)))
        trim = np.column_stack([x, rim[x] + rng.uniform(0, height - top)]).astype(np.int32)
        cv2.polylines(paint, [trim], False, colour(rng, 0, 220, 0.1).tolist(), int(rng.integers(1, 4)), cv2.LINE_AA)
    alpha = np.clip(np.arange(height)[:, None] - rim, 0, 1)
    blend(image, paint, alpha)
    if rng.random() < 0.4:  # dashboard cameras print the time into the picture
        text, place = "{:02}:{:02}".format(*rng.integers(60, size=2)), rng.uniform((0, top + 10), (width, height))
        ink = colour(rng, 150, 255, 0.2).tolist()
        cv2.putText(image, text, place.astype(int).tolist(), cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.25, 0.5), ink)
    label.space[alpha > 0] = GROUND
    kept = [index for index, line in enumerate(label.lines) if line[:, 1].min() < top - 2]
    label.kerbs = [place for place, index in enumerate(kept) if index in label.kerbs]
    label.lines = [_above(label.lines[index], top) for index in kept]


def _above(line: Points, row: float) -> Points:
    if line[0, 1] <= row:
        return line
    return np.vstack([[x_at(line, np.array([row]))[0], row], line[line[:, 1] < row]])


def augment(rng: Generator, assets: Assets, image: Image, label: Label) -> None:
    """Augment any labelled picture, in place."""
    if lane := ego_lane(label.lines, len(image)):
        if rng.random() < 0.2:  # in the next lane, where it hides lines
            shift = rng.choice([-1, 1]) * lane.widths
            obstruct(rng, assets, image, label.space, Corridor(lane.rows, lane.left + shift, lane.right + shift), 3.5)
        if rng.random() < 0.4:
            obstruct(rng, assets, image, label.space, lane, 3.5)
    if label.lines and rng.random() < 0.2:
        add_dashboard(rng, assets, image, label)
