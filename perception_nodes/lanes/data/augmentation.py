"""Drawing into a training picture: what is in the way, what only looks so, and what hides the road."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, Array, Image, Mask, size_of
from perception_nodes.core.polylines import SHIFT, fixed_point, x_at
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.intrusions import cast_sunlight, lay_beam, stand_something
from perception_nodes.data.synthetic.paint import blend, colour, noise, shade
from perception_nodes.lanes.data.markings import SYMBOLS, symbol
from perception_nodes.lanes.data.traffic import LANE_METRES, add_traffic
from perception_nodes.lanes.geometry import ego_lane, extend, positions
from perception_nodes.lanes.labels import EGO, HIDDEN, OTHER, Label

INKS = (1, 1, 1), (0.35, 0.85, 1), (0.25, 0.25, 0.9)  # They are white, yellow and red, in BGR.


def augment(rng: Generator, assets: Assets, image: Image, label: Label, decoys: bool) -> None:
    """Augment any labelled picture, in place."""
    label.way = label.ego_way()
    lane = label.way == EGO
    rows = np.flatnonzero(lane.any(axis=1))
    if len(rows) >= 16:
        if rng.random() < 0.13:
            wear_line_away(rng, image, label)
        if decoys:
            _add_decoys(rng, image, label, rows)
        if rng.random() < 0.3:
            add_traffic(rng, assets, image, label)
        elif rng.random() < 0.45:
            row = rows[int(len(rows) * rng.uniform(0.03, 1))]
            columns = np.flatnonzero(lane[row])
            x = columns.mean() + len(columns) * rng.normal(0, 0.4)
            # The nearest obstacles stand below the picture's lower edge.
            sunk = rng.uniform(0, 0.08) * len(columns) if row > 0.93 * len(image) else 0
            stand_something(rng, assets, image, label.space, (x, row + sunk), 1.15 * len(columns) / LANE_METRES)
        if rng.random() < 0.08:
            row = len(image) * rng.uniform(0.98, 1.04) if rng.random() < 0.5 else rng.choice(rows[len(rows) // 4 :])
            lay_beam(rng, assets, image, label.space, float(row), (row - rows[0]) * rng.uniform(0.12, 0.35) + 3)
            return
    if len(rows) >= 16 and rng.random() < 0.05:
        _light_by_headlamps(rng, assets, image, label, rows[0])
    elif label.lines and rng.random() < 0.13:
        add_bonnet(rng, assets, image, label)
    elif rng.random() < 0.04:
        _cover_lens(rng, image, label)


def _add_decoys(rng: Generator, image: Image, label: Label, lane_rows: Array) -> None:
    for _ in range(rng.choice(3, p=[0.55, 0.3, 0.15])):
        _paint_symbol(rng, image, label)
    if rng.random() < 0.1:
        _cast_bar_shadow(rng, image, label.space, int(rng.choice(lane_rows)), lane_rows[0])
    if rng.random() < 0.12:
        cast_sunlight(rng, image, lane_rows[0] - 0.08 * len(lane_rows), label.space)


def _light_by_headlamps(rng: Generator, assets: Assets, image: Image, label: Label, farthest_row: int) -> None:
    """An unlit road at night. The dashboard is black then, and must not pass for an obstacle."""
    width, height = size_of(image)
    nearness = np.clip((np.arange(height, dtype=np.float32)[:, None] - farthest_row) / (height - farthest_row), 0, 1)
    aside = (np.arange(width, dtype=np.float32) / width - rng.normal(0.5, 0.05)) / (0.15 + 0.4 * nearness)
    reach = np.clip(nearness / rng.uniform(0.05, 0.3) + 0.25 * (np.arange(height)[:, None] > farthest_row - 8), 0, 1)
    shade(image, (rng.uniform(0, 0.12) + reach * np.exp(-(aside**2))).astype(np.float32))
    if rng.random() < 0.7:
        add_bonnet(rng, assets, image, label, light=rng.uniform(0, 0.08), dome=rng.random() ** 2)


def add_bonnet(
    rng: Generator, assets: Assets, image: Image, label: Label, light: float = 1.0, dome: float = 1.0
) -> None:
    """Cover the bottom with a bonnet or dashboard that has reflections, trim and lettering.

    The lines go on behind it, as they do behind obstacles and in CULane's labels. `light` and `dome` scale its
    brightness and its curve.
    """
    width, height = size_of(image)
    top = height * rng.uniform(0.8, 0.95)
    rim = top + dome * rng.uniform(0.05, 0.35) * height * (np.linspace(-1, 1, width) - rng.normal(0, 0.15)) ** 2
    paint = np.full_like(image, colour(rng, 5, float(rng.choice([45, 45, 160, 250])), 0.2))
    reflected = cv2.resize(assets.backdrop(rng, (width, height // 2))[::-1], (width, height - int(top)))
    gloss = np.clip(noise(rng, size_of(reflected), rng.uniform(8, 60), 2) + rng.uniform(-1.2, 0.5), 0, 0.8)
    blend(paint[int(top) :], reflected, gloss * rng.uniform(0.1, 1))
    for _ in range(rng.integers(5)):  # wipers, vents and highlights
        x = np.arange(*np.sort(rng.integers(width, size=2)))
        trim = np.column_stack([x, rim[x] + rng.uniform(0, height - top)]).astype(np.int32)
        cv2.polylines(paint, [trim], False, colour(rng, 0, 220, 0.1).tolist(), int(rng.integers(1, 4)), cv2.LINE_AA)
    alpha = np.clip(np.arange(height, dtype=np.float32)[:, None] - rim.astype(np.float32), 0, 1)
    blend(image, cv2.convertScaleAbs(paint, alpha=light), alpha)
    if rng.random() < 0.4:  # dashboard cameras print the time into the picture
        text, place = (
            "{:02}:{:02}".format(*rng.integers(60, size=2)),
            rng.uniform((0, min(top + 10, height)), (width, height)),
        )
        ink = colour(rng, 150, 255, 0.2).tolist()
        cv2.putText(image, text, place.astype(int).tolist(), cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.25, 0.5), ink)
    label.way = np.where(alpha > 0, np.uint8(OTHER), label.ego_way())
    label.space[alpha > 0] = GROUND  # The vehicle is not in its own way.


def _cast_bar_shadow(rng: Generator, image: Image, space: Mask, row: int, farthest_row: int) -> None:
    """The hard shadow of a bridge or a mast. Unlike a beam, it leaves the lines and the ground's texture visible."""
    width, height = size_of(image)
    middle = row + rng.normal(0, 0.03) * (np.arange(width, dtype=np.float32) - width / 2)
    half = 1 + (row - farthest_row) * rng.uniform(0.03, 0.3)
    inside = np.clip(half - np.abs(np.arange(height, dtype=np.float32)[:, None] - middle), 0, 1)
    shade(image, 1 - rng.uniform(0.4, 0.8) * inside * (space != OBSTACLE))


def _cover_lens(rng: Generator, image: Image, label: Label) -> None:
    """A finger, tape or mud over one side of the lens, or rows that were lost."""
    width, height = size_of(image)
    angle = rng.choice([np.pi / 2, np.pi / 2, 0, np.pi, rng.uniform(0, 2 * np.pi)])
    x, y = np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32)[:, None]
    depth = (
        x * np.cos(angle)
        + y * np.sin(angle)
        - rng.uniform(-0.2, 0.7)
        - rng.choice([0, 0.5]) * (x * np.sin(angle) - y * np.cos(angle)) ** 2
    )
    alpha = np.clip(depth / rng.choice([0.005, 0.05, 0.15]) + 0.5, 0, 1)
    blend(image, colour(rng, 0, float(rng.choice([25, 200])), float(rng.choice([0, 0.25]))), alpha)
    label.way = np.where(alpha > 0.8, np.uint8(HIDDEN), label.ego_way())
    label.space[alpha > 0.8] = IGNORE


def wear_line_away(rng: Generator, image: Image, label: Label) -> None:
    """Paint out one line of a road's ego lane with the ground beside it. The lane stays as wide as it was."""
    side, places = int(rng.choice([-1, 1])), positions(label.lines, label.size)
    lane = ego_lane(label.lines, len(image))
    if not lane or side not in places or (index := places.index(side)) in label.edges:
        return
    line, rows = extend(label.lines[index], len(image)), np.arange(len(image), dtype=np.float32)
    if np.ptp(line[:, 0]) > 4 * np.ptp(line[:, 1]) or (np.diff(line[:, 1]) > 0).any():
        return
    middle = x_at(line, rows).astype(np.float32)[:, None]
    reach = 2.5 + 0.075 * np.interp(rows, lane.rows[::-1], lane.widths[::-1]).astype(np.float32)[:, None]
    columns = np.arange(image.shape[1], dtype=np.float32)
    across = np.nan_to_num((columns - middle) / reach, nan=9)
    # Each half of the gap is filled with the mirror image of what lies next to it.
    source = np.where(np.abs(across) < 1, columns + 2 * reach * (np.where(across < 0, -1, 1) - across), columns)
    patched = cv2.remap(
        image,
        source.astype(np.float32),
        cv2.repeat(rows[:, None], 1, len(columns)),
        cv2.INTER_LINEAR,
        None,
        cv2.BORDER_REFLECT,
    )
    cv2.copyTo(patched, (label.space != OBSTACLE).view(np.uint8), image)
    label.way = label.ego_way()
    label.unsure = [*label.unsure, label.lines[index]]
    label.lines = label.lines[:index] + label.lines[index + 1 :]
    label.edges = [other - (other > index) for other in label.edges]


def _paint_symbol(rng: Generator, image: Image, label: Label) -> None:
    """An arrow, a crossing or a stain in the ego lane. A lane's width on a row tells how far away that row is."""
    lane = ego_lane(label.lines, len(image))
    if not lane or len(lane) < 16 or lane.widths[-1] > 0.6 * lane.widths[0]:
        return
    # In lane widths, for a focal length of about the picture's width.
    distances = np.maximum.accumulate(image.shape[1] / np.maximum(lane.widths, 1))
    # Half of them are near, where the picture's foot cuts them off and they look most like an obstacle.
    start = distances[0] * rng.uniform(1, 4) if rng.random() < 0.5 else distances[0] + rng.uniform(-0.9, 0.2)
    parts = symbol(rng, str(rng.choice([*SYMBOLS, "arrow", "diamond"])), start, 0, 1)
    along, right, left = parts.transpose(1, 0, 2)
    y, first, width = (np.interp(along, distances, values) for values in (lane.rows, lane.left, lane.widths))
    sides = [np.stack([first + width * (0.5 - border), y], -1) for border in (right, left)]
    mask: Mask = np.zeros(image.shape[:2], np.uint8)
    for polygon in fixed_point(np.concatenate([sides[0], sides[1][:, ::-1]], 1)):
        cv2.fillPoly(mask, [polygon], 255, cv2.LINE_AA, SHIFT)
    tone = float(image[int(y.mean())].mean())
    ink = np.full(3, min(255, tone + rng.uniform(40, 160))) * np.array(INKS[rng.choice(3, p=[0.8, 0.13, 0.07])])
    if rng.random() < 0.25:  # Blurred, it is a stain.
        mask = cv2.blur(cv2.dilate(mask, np.ones((3, 7), np.uint8)), (9, 3))
        ink = np.full(3, min(255, tone * rng.uniform(0.3, 1.7)))
    mask[label.space == OBSTACLE] = 0
    blend(image, ink, mask * np.float32(rng.uniform(0.6, 1) / 255))
    label.space[(mask > 0) & (label.ego_way() == EGO)] = GROUND
