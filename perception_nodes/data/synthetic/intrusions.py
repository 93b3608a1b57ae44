"""What is added to a finished picture: things that stand in the way, and light that only seems to."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import NOT_SKY, OBSTACLE, Array, Image, Mask, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.paint import blend, colour, noise, paste

SPRITE_PIXELS = 64
MIN_CONTRAST_LEVELS = 7


def rock(rng: Generator, ground: Array) -> Array:
    """A boulder with lit and shaded faces, as a BGRA sprite. It is often of the same colour as the `ground`."""
    size = int(SPRITE_PIXELS * rng.uniform(0.8, 1.8)), SPRITE_PIXELS
    angles = np.linspace(0, 2 * np.pi, int(rng.integers(7, 14)), endpoint=False)
    angles += rng.uniform(-0.25, 0.25, len(angles))
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.75, 1.1, (len(angles), 1))
    corners[:, 1] = np.minimum(corners[:, 1], rng.uniform(0.4, 0.9))  # It rests on a flat side.
    corners = ((corners - corners.min(0)) / np.ptp(corners, axis=0) * np.subtract(size, 1)).astype(np.int32)
    alpha, faces = np.zeros(size[::-1], np.uint8), np.ones(size[::-1], np.float32)
    cv2.fillPoly(alpha, [corners], 255)
    peak, relief = (rng.uniform(0.3, 0.7, 2) * size).astype(np.int32), rng.uniform(0, 0.3)
    for first, second in zip(corners, np.roll(corners, 1, 0), strict=True):
        cv2.fillConvexPoly(faces, np.array([first, second, peak]), float(1 + relief * rng.normal()))
    light: Array = cv2.GaussianBlur(faces, (0, 0), rng.uniform(0.5, 5))
    light *= np.linspace(rng.uniform(1, 1.35), rng.uniform(0.45, 1), size[1])[:, None]
    light *= 1 + rng.uniform(0.02, 0.2) * noise(rng, size, rng.uniform(2, 16), 3)
    grey = colour(rng, 45, 230, 0.04) * np.array([0.85, 0.95, 1]) ** rng.uniform(0, 2)
    stone = grey if rng.random() < 0.5 else (ground + 8) * np.exp(rng.normal(0, 0.3))
    return np.dstack([np.clip(light[..., None] * stone, 0, 255).astype(np.uint8), alpha])


def stand_something(
    rng: Generator, assets: Assets, image: Image, space: Mask, foot: tuple[float, float], metre: float
) -> None:
    """Stand a cut-out or a rock at `foot`, where a metre is `metre` pixels wide."""
    x, y = np.clip(foot, 0, np.subtract(size_of(image), 1)).astype(int)
    ground = image[max(0, y - 8) : y + 1, max(0, x - 12) : x + 13].mean((0, 1))
    kind = rng.choice(["rock", "things", "people", "vehicles"], p=[0.22, 0.52, 0.14, 0.12])
    if kind == "rock":
        sprite, metres = rock(rng, ground), rng.uniform(0.35, 1.1)
    else:
        sprite = assets.cutout(rng, str(kind))
        if kind == "things" and rng.random() < 0.3:  # Any outline may have any surface.
            sprite = np.dstack([assets.backdrop(rng, size_of(sprite)), sprite[..., 3]])
        metres = rng.uniform(0.4, 1.5) if kind == "things" else rng.uniform(1.2, 2)
        if rng.random() < 0.7:  # It stands in the same light as the ground.
            exposure = np.clip(ground.mean() / 100, 0.35, 1.3) * rng.uniform(0.7, 1.3)
            tint = ((ground + 20) / (ground.mean() + 20)) ** rng.uniform(0, 1)
            sprite = cv2.multiply(sprite, np.array([*(exposure * tint), 1.0]))
    # Pictures are stretched to the network's input, so the same stretch is tried on the sprite.
    sprite = cv2.resize(sprite, None, fx=rng.uniform(0.7, 1.15), fy=1)
    height = metres * metre
    if not 3 <= height <= 3 * len(image):
        return
    if rng.random() < 0.5:  # A real thing is no sharper than the rest of the picture.
        sprite = cv2.GaussianBlur(sprite, (0, 0), max(0.3, rng.uniform(0.3, 0.8) * len(sprite) / height))
    stand(image, space, sprite, foot, height)


def stand(
    image: Image,
    space: Mask,
    sprite: Array,
    foot: tuple[float, float],
    height: float,
    min_contrast_levels: float = MIN_CONTRAST_LEVELS,
) -> None:
    """Paste a sprite, and label it as an obstacle if it can be seen."""
    before = image.copy()
    covered = paste(image, sprite, foot, height)
    # To demand a stop for what cannot be seen would teach a network to stop anywhere.
    seen = cv2.mean(cv2.absdiff(image, before), covered.view(np.uint8))[:3]
    space[covered & (space != OBSTACLE)] = OBSTACLE if max(seen) >= min_contrast_levels else NOT_SKY


def stand_in_way(
    rng: Generator, assets: Assets, image: Image, space: Mask, way: Corridor, metres: float, count: int
) -> None:
    """Stand `count` things in or beside a way that is `metres` wide, from far to near."""
    for index in np.sort(len(way) * rng.uniform(0, 0.97, count) ** 0.8).astype(int)[::-1].tolist():
        metre = 1.1 * way.widths[index] / metres
        # The nearest stand below the picture's lower edge.
        sunk = rng.uniform(0, 0.3) * metre if index < 0.05 * len(way) else 0
        foot = way.left[index] + way.widths[index] * rng.normal(0.5, 0.45), way.rows[index] + sunk
        stand_something(rng, assets, image, space, foot, metre)


def lay_beam(rng: Generator, assets: Assets, image: Image, space: Mask, row: float, thickness: float) -> None:
    """A barrier, a beam or a fallen trunk across the picture, whose lower edge is at `row`."""
    width, height = size_of(image)
    columns, rows = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    lower = row + rng.normal(0, 0.04) * (rng.random() < 0.5) * (columns - width / 2)
    up = ((lower - rows) / thickness).astype(np.float32)  # This is 0 at the lower edge, and 1 at the upper.
    style = rng.choice(["striped", "plain", "textured"])
    paint = np.full_like(image, colour(rng, 25, 230, float(rng.choice([0.03, 0.3]))))
    if style == "striped":
        pair = np.array([[[30, 30, 200], [235, 235, 235]], [[20, 200, 235], [25, 25, 25]]])[rng.choice(2, p=[0.7, 0.3])]
        phase = (columns + rng.choice([0, 0, 1, -1]) * up * thickness) / (thickness * rng.uniform(0.8, 4))
        paint = np.clip(pair * rng.uniform(0.45, 1.1), 0, 255).astype(np.uint8)[
            np.floor(phase + rng.random()).astype(int) % 2
        ]
    elif style == "textured":
        paint = cv2.resize(np.tile(assets.texture(rng), (2, int(rng.integers(1, 4)), 1)), (width, height))
    roundness = rng.uniform(0.2 * (style == "textured"), 0.7) * (style == "textured" or rng.random() < 0.6)
    paint = cv2.multiply(paint, cv2.merge([1 - np.float32(roundness) * (1.6 * (up - 0.62)) ** 2] * 3), dtype=cv2.CV_8U)
    alpha = np.clip(np.minimum(up, 1 - up) * thickness + 0.5, 0, 1)
    if rng.random() < 0.4:  # It ends within the picture.
        alpha *= (columns > rng.uniform(-0.1, 0.35) * width) & (columns < rng.uniform(0.65, 1.1) * width)
    blend(image, paint, alpha)
    space[alpha > 0.5] = OBSTACLE


def cast_sunlight(rng: Generator, image: Image, horizon: float, space: Mask | None = None) -> None:
    """Patches of sun and shade on the ground below row `horizon`. They brighten its texture, and hide none of it."""
    top = int(np.clip(horizon + 2, 0, len(image) - 2))
    floor, width = image[top:], image.shape[1]
    # In units of the nearest row's distance, and of its width.
    distance = ((len(image) - horizon) / np.maximum(np.arange(top, len(image)) - horizon, 1)).astype(np.float32)[
        :, None
    ]
    across = np.linspace(-0.5, 0.5, width, dtype=np.float32) * distance
    along = distance + np.float32(rng.normal(0, 0.4)) * across
    # Trunks and masts throw bars across the way, leaves throw spots, and a wall throws a strip along it.
    fine_across, fine_along = np.exp(rng.uniform(np.log([6, 5]), np.log([150, 110]))).astype(np.float32)
    tile = noise(rng, (128, 128), 10, int(rng.integers(2, 5)))
    pattern = cv2.remap(tile, across * fine_across + 64, along * fine_along, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    # A low sun catches single stones, which frays a patch's border and makes its inside sparkle.
    stones = noise(rng, size_of(floor), rng.uniform(1, 3.5), 1) * np.float32(rng.uniform(0, 0.35)) / np.sqrt(distance)
    lit = np.clip((pattern + stones + np.float32(rng.uniform(-1.2, 0.9))) * np.float32(rng.choice([1, 2, 4, 9])), 0, 1)
    lit *= np.clip(1 + 1.5 * stones, 0, 1)
    if rng.random() < 0.55:  # A grazing sun lights only what sticks up, which is what is pale already.
        grey = cv2.cvtColor(floor, cv2.COLOR_BGR2GRAY).astype(np.float32) + 5
        lit *= np.clip((grey / cv2.blur(grey, (15, 11)) - 1) * rng.uniform(4, 14) + rng.uniform(0.1, 0.6), 0, 1)
    if rng.random() < 0.4:  # The sun comes through a single gap.
        gap = along + np.float32(rng.normal(0, 2)) * across - rng.uniform(1, 3)
        lit *= np.clip(3 - 3 * np.abs(gap) / rng.uniform(0.15, 0.8), 0, 1)
    # A dark picture is taken to be in shade already, and a bright one in the sun.
    contrast, level = rng.uniform(1.5, 6), float(floor[len(floor) // 2 :].mean()) + 1
    sun = float(np.clip(rng.uniform(90, 230) / level, 1, contrast))
    warmth = np.array([0.72, 0.95, 1.15]) ** rng.uniform(0, 2)
    shaded = cv2.multiply(floor, np.array([*(max(sun / contrast, 0.35) / warmth**0.4), 1.0]))
    blend(shaded, cv2.multiply(floor, np.array([*(sun * warmth), 1.0])), lit)
    fade = np.clip(np.arange(len(floor), dtype=np.float32) / (0.08 * len(floor)), 0, 1)
    flat = np.ones(floor.shape[:2], bool) if space is None else space[top:] != OBSTACLE
    blend(floor, shaded, fade[:, None] * flat)
