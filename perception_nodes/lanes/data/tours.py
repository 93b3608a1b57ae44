"""Random drives through random worlds: tight bends, small robots, and cameras of every height and lens."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Image, Size
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.paint import noise, shade, through_lens
from perception_nodes.data.synthetic.props import carton
from perception_nodes.lanes.data.camera import Camera
from perception_nodes.lanes.data.course import Course
from perception_nodes.lanes.data.styles import Style, make_world
from perception_nodes.lanes.data.world import Obstacle, World
from perception_nodes.lanes.labels import Label

LANES_A_SECOND = 2.0
START_LANES = 2.0  # A drive starts this many lane widths into its course.
# For each style: its share of the scenes, and the ranges of the lane's width and the camera's height in metres.
STYLES: dict[Style, tuple[float, tuple[float, float], tuple[float, float]]] = {
    "track": (0.5, (0.2, 0.45), (0.09, 0.26)),
    "road": (0.32, (2.8, 3.9), (0.9, 3.0)),
    "unpainted": (0.18, (2.0, 5.5), (0.6, 2.4)),
}


def render_tour(seed: int, size: Size, assets: Assets, time: float = 0.0) -> tuple[Image, Label]:
    """One seed is one drive; `time` is seconds into it."""
    rng = np.random.default_rng(seed)
    style = list(STYLES)[rng.choice(len(STYLES), p=[share for share, _, _ in STYLES.values()])]
    _, widths, (lowest, highest) = STYLES[style]
    lane_width, height = rng.uniform(*widths), rng.triangular(lowest, lowest + 0.2 * (highest - lowest), highest)
    lanes = (
        (0, 0) if style == "unpainted" else [(0, 0), (1, 0), (0, 1), (1, 1)][rng.choice(4, p=[0.3, 0.32, 0.32, 0.06])]
    )
    course = _winding(rng, lane_width, lanes, 0.55 if style == "track" else 1.8)
    world = make_world(int(rng.integers(2**32)), course, lane_width, style, lanes, assets)
    _add_obstacles(rng, assets, world, style)
    # A robot that is learning to steer is anywhere on its track, and sometimes beside it.
    wanders, chances = ([0.08, 0.2, 0.5], [0.45, 0.43, 0.12]) if style == "track" else ([0.06, 0.16], None)
    wander = float(rng.choice(wanders, p=chances))
    along = lane_width * (START_LANES + LANES_A_SECOND * time % (course.length / lane_width / 2))
    pose = course.pose(along, lane_width * rng.normal(0, wander), rng.normal(0, min(wander, 0.3)))
    image, label = world.render(pose, _camera(rng, size, height, style))
    if style == "track":
        _light_indoors(rng, image)
    return through_lens(rng, image), label


def _winding(rng: Generator, lane_width: float, lanes: tuple[int, int], tightest: float) -> Course:
    """Straights, right angles and hairpins. The `tightest` radius is in lane widths."""
    pieces, heading = [(float(rng.choice([1e-3, rng.uniform(2, 5), rng.uniform(2, 12)])), 0.0)], 0.0
    while sum(length for length, _ in pieces) < 30 and len(pieces) < 7:
        # A course that kept turning one way would cross itself.
        side = -np.sign(heading) if abs(heading) > 1 else rng.choice([-1, 1])
        radius = tightest * np.exp(rng.uniform(0, 2.3) * rng.uniform(0.3, 1)) + lanes[int(side < 0)]
        angle = rng.choice([rng.uniform(0.3, 1.2), np.pi / 2, np.pi], p=[0.25, 0.45, 0.3])
        angle += START_LANES / radius * (len(pieces) == 1 and pieces[0][0] < 1)
        pieces += [(radius * angle, side / radius), (rng.uniform(0.05, 6), 0.0)]
        heading += side * angle
    return Course.of([(length * lane_width, curvature / lane_width) for length, curvature in [*pieces, (25, 0.0)]])


def _camera(rng: Generator, size: Size, height: float, style: Style) -> Camera:
    fov = rng.triangular(50, 70, 160 if style == "track" else 135)
    level = Camera(size, fov, height, 0, fov > 115 or (fov > 85 and rng.random() < 0.5))
    # The horizon lies this share of the picture's height above its middle, and out of it beyond a half.
    steep = rng.random() < (0.25 if style == "track" else 0.08)
    above = rng.uniform(0.45, 1.1) if steep else rng.uniform(0, 0.48) if style == "track" else rng.uniform(-0.12, 0.3)
    slope = above * size[1] / level.focal
    return Camera(size, fov, height, float(min(slope if level.fisheye else np.arctan(slope), 1.1)), level.fisheye)


def _add_obstacles(rng: Generator, assets: Assets, world: World, style: Style) -> None:
    width, right, left = world.lane_width, world.lines[0].left, world.lines[-1].left
    for index in range(rng.integers(0, 14)):
        on_road = index < 2 and rng.random() < 0.25
        beside = float(rng.choice([right - width * rng.uniform(0.45, 3), left + width * rng.uniform(0.45, 3)]))
        kind = str(rng.choice(["things", "things", "vehicles", "people"]))
        sprite = carton(rng) if style == "track" and rng.random() < 0.4 else assets.cutout(rng, kind)
        height = width * (rng.uniform(0.12, 0.55) if kind == "things" or style == "track" else rng.uniform(0.35, 0.6))
        along = width * (START_LANES + rng.uniform(0.8, 7 if on_road else 14))
        world.obstacles.append(Obstacle(along, rng.uniform(right, left) if on_road else beside, height, sprite))


def _light_indoors(rng: Generator, image: Image) -> None:
    """Lamps mirrored in the floor, uneven light, and the colour cast at the rim of a cheap sensor."""
    size, coarse = image.shape[1::-1], (32, 24)
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in coarse))
    spot = np.exp(
        -(((x - rng.uniform(-1, 1)) / rng.uniform(0.1, 0.7)) ** 2) - ((y - rng.uniform(-0.7, 0.5)) / 0.6) ** 2
    )
    glare = cv2.resize((spot * rng.uniform(0, 130) * (rng.random() < 0.5)).astype(np.uint8), size)
    cv2.add(image, cv2.merge([glare] * 3), image)
    shade(image, cv2.resize(1 + rng.uniform(0, 0.15) * noise(rng, coarse, 12, 2), size))
    cast = np.exp(rng.normal(0, 0.1, 3) + (x**2 + y**2)[..., None] * rng.normal(-0.05, 0.1, 3)).astype(np.float32)
    image[:] = cv2.multiply(image, cv2.resize(cast, size), dtype=cv2.CV_8U)
