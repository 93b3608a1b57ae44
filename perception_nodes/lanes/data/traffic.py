"""Dense traffic, drawn into a labelled picture. The lines go on behind it, and the network must learn that they do."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import IGNORE, OBSTACLE, Image
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.paint import paste, shade
from perception_nodes.data.synthetic.props import carton
from perception_nodes.lanes.geometry import ego_lane
from perception_nodes.lanes.labels import Label

LANE_METRES = 3.3  # Obstacles are sized as if every lane were this wide.
MIN_ROWS = 16


def add_traffic(rng: Generator, assets: Assets, image: Image, label: Label) -> None:
    """Stand up to seven vehicles or large boxes in the ego lane and its neighbours, from far to near."""
    lane = ego_lane(label.lines, len(image))
    if not lane or len(lane) < MIN_ROWS:
        return
    light = np.clip(image[int(lane.rows[len(lane) // 2])].mean() / 100, 0.35, 1.3)
    for index in np.sort(len(lane) * rng.uniform(0, 0.9, rng.integers(1, 8)))[::-1].astype(int).tolist():
        width, row = lane.widths[index], lane.rows[index]
        beside = int(rng.choice([-2, -1, 0, 1, 2], p=[0.08, 0.33, 0.18, 0.33, 0.08])) + rng.normal(0, 0.16)
        if is_box := rng.random() < 0.25:
            beside = rng.uniform(-1, 1)  # A box keeps to no lane.
        sprite = carton(rng) if is_box else assets.cutout(rng, "vehicles")
        # A picture is squeezed to the network's input, so a metre is higher than it is wide.
        height = width / LANE_METRES * rng.uniform(1.1, 2.2 if rng.random() < 0.8 else 3.6)
        # A vehicle in the next lane shows its flank.
        breadth = width / LANE_METRES * rng.uniform(1.5, 2.2) * (1 + min(abs(beside), 1) * rng.uniform(0, 0.7))
        if not 4 <= height <= 2 * len(image):
            continue
        sprite = cv2.resize(sprite, (max(2, int(len(sprite) * breadth / height)), len(sprite)))
        sprite = cv2.multiply(sprite, np.array([*[light * rng.uniform(0.7, 1.3)] * 3, 1.0]))
        foot = lane.left[index] + width * (0.5 + beside), row
        _shade_below(rng, image, label, foot, (0.55 * breadth, 0.09 * height))
        label.space[paste(image, sprite, foot, height)] = OBSTACLE


def _shade_below(
    rng: Generator, image: Image, label: Label, foot: tuple[float, float], axes: tuple[float, float]
) -> None:
    """The dark ground under a vehicle, which is neither clear nor an obstacle."""
    shadow = np.zeros(image.shape[:2], np.uint8)
    cv2.ellipse(shadow, ((foot[0], foot[1] - axes[1]), (2 * axes[0], 2.5 * axes[1]), 0), 255, -1)
    x, y, width, height = cv2.boundingRect(shadow)
    if width and rng.random() < 0.7:
        area = np.s_[y : y + height, x : x + width]
        shade(image[area], 1 - shadow[area] * np.float32(rng.uniform(0.3, 0.8) / 255))
        label.space[area][(shadow[area] > 0) & (label.space[area] != OBSTACLE)] = IGNORE
