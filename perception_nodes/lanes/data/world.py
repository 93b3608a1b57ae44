"""A road or a track on flat ground, which can be rendered from any pose and with any camera."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, Array, Image, Mask, Points
from perception_nodes.core.polylines import SHIFT, fixed_point
from perception_nodes.core.runs import row_runs
from perception_nodes.data.synthetic.paint import blend, paste, shade
from perception_nodes.lanes.data.camera import Camera
from perception_nodes.lanes.data.course import Course, Pose
from perception_nodes.lanes.data.markings import strips
from perception_nodes.lanes.labels import EGO, OTHER, Label, rows_over

LABELLED_LANES = 2.2  # Lines up to this many lane widths away are labelled, much as in TuSimple.
FAR_END_SHARE = 0.044  # Labels end where a lane is this share of the picture's width, which is TuSimple's median.
MIN_GAP_SHARE = 0.018  # They also end where a lane that runs across the picture is this thin a share of it.
MAX_TURN = np.radians(200)  # And where the course has turned this far.
ASTRIDE_LANES = 0.06  # This near a line, in lane widths, either lane could be called the vehicle's own.


@dataclass(frozen=True)
class Texture:
    tile: Array
    texel: float  # Metres.


@dataclass(frozen=True, eq=False)
class Layer:
    """Paint, tape or a surface."""

    outlines: Array  # They are polygons of one number of corners, in the world's metres.
    look: Texture | Array  # An array is a BGR colour.
    wear: float = 0.0  # This share of it has gone, in patches.
    ragged: float = 0.0  # At 1 its border is as vague as that of a forest trail.


@dataclass(frozen=True)
class Obstacle:
    along: float
    left: float
    height: float
    sprite: Array  # BGRA.


@dataclass
class Line:
    left: float  # Metres left of the course.
    painted: bool = True
    width: float = 0.0  # Metres. It is given for tape that bounds the track, which is no part of a lane.


@dataclass
class World:
    """The course runs along the middle of one lane. `styles.py` makes worlds of several styles."""

    course: Course
    lane_width: float
    lines: list[Line]  # From right to left.
    land: Texture
    layers: list[Layer]  # The first is the road's surface.
    backdrop: Image  # It goes once around the horizon.
    reach: float  # The backdrop stands this many metres from the camera.
    mottle: Texture  # This noise places wear, ragged borders and shadows.
    shadows: float = 0.0  # They take away this share of the light.
    obstacles: list[Obstacle] = field(default_factory=list)

    def render(self, pose: Pose, camera: Camera) -> tuple[Image, Label]:
        view = _View(self, pose, camera)
        image, space = view.textured(self.land), np.full(camera.size[::-1], IGNORE, np.uint8)
        for layer in self.layers:
            alpha = view.coverage(layer.outlines)
            if layer.ragged:
                soft = cv2.blur(alpha, (1 + camera.size[0] // 25, 1 + camera.size[0] // 100))
                alpha = np.clip((soft - 0.5 + 0.14 * layer.ragged * view.noise) * (2 / layer.ragged) + 0.5, 0, 1)
            if layer is self.layers[0]:
                space[alpha > 0.5] = GROUND
            if layer.wear:
                alpha *= np.clip(1 - layer.wear * (1 + view.noise), 0.1, 1)
            blend(image, view.textured(layer.look) if isinstance(layer.look, Texture) else layer.look, alpha)
        if self.shadows:
            leaves = view.lookup(Texture(self.mottle.tile, 5 * self.mottle.texel))
            shade(image, 1 - self.shadows * np.clip(6 * leaves - 1.5, 0, 1))
        cv2.copyTo(view.backdrop(), view.beyond.view(np.uint8), image)
        space[view.beyond] = OBSTACLE
        view.stand_obstacles(image, space)
        return image, view.label(space)


def outlines(course: Course, parts: Array) -> Array:
    """Strips as polygons on the ground."""
    along, right, left = parts.transpose(1, 0, 2)
    return np.concatenate([course.place(along, right), course.place(along, left)[:, ::-1]], 1)


class _View:
    """A world as one camera sees it from one pose."""

    def __init__(self, world: World, pose: Pose, camera: Camera) -> None:
        self.world, self.pose, self.camera = world, pose, camera
        ahead, left, down = camera.rays
        self.level = cv2.magnitude(ahead, left)
        horizon = self.level * np.float32(camera.height / world.reach)
        self.beyond = down < horizon
        self.depth = np.float32(camera.height) / np.maximum(down, horizon)
        cos, sin = np.cos(pose.yaw), np.sin(pose.yaw)
        self.x = cv2.addWeighted(ahead, cos, left, -sin, 0) * self.depth
        self.y = cv2.addWeighted(ahead, sin, left, cos, 0) * self.depth
        self.turn = np.array([[cos, -sin], [sin, cos]])

    def local(self, points: Array) -> Array:
        return np.asarray((points - self.pose[:2]) @ self.turn)

    def lookup(self, texture: Texture) -> Array:
        period = len(texture.tile) * texture.texel
        # The pose is added modulo the tile, since OpenCV's coordinates have only 16 bits.
        x, y = (
            (a + np.float32(b % period)) / np.float32(texture.texel)
            for a, b in ((self.x, self.pose.x), (self.y, self.pose.y))
        )
        return cv2.remap(texture.tile, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    def textured(self, texture: Texture) -> Image:
        """It fades to its mean colour where a pixel holds many texels."""
        image = self.lookup(texture)
        sharp = np.minimum(1, np.float32(np.sqrt(texture.texel * self.camera.focal * self.camera.height)) / self.depth)
        blend(image, np.array(cv2.mean(texture.tile)[:3]), 1 - sharp)
        return image

    @cached_property
    def noise(self) -> Mask:
        return self.lookup(self.world.mottle)

    def coverage(self, polygons: Array) -> Mask:
        """The share of each pixel that the polygons cover."""
        near = self.local(polygons[np.abs(polygons[:, 0] - self.pose[:2]).max(axis=1) < 1.1 * self.world.reach])
        near = near[self.camera.depth(near).max(axis=1, initial=0) > 0]
        width, height = self.camera.size
        fine = np.zeros((2 * height, 2 * width), np.uint8)
        # One call for all would leave holes where they overlap.
        for polygon in fixed_point(2 * self.camera.project(near) + 0.5):
            cv2.fillPoly(fine, [polygon], 255, shift=SHIFT)
        return np.asarray(cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA) * np.float32(1 / 255))

    def backdrop(self) -> Image:
        ahead, left, down = self.camera.rays
        height, width = self.world.backdrop.shape[:2]
        bearing = (np.float32(4 * np.pi - self.pose.yaw % (2 * np.pi)) - cv2.phase(ahead, left)) * np.float32(
            width / 2 / np.pi
        )
        rise = np.float32(self.camera.height / self.world.reach) - down / self.level
        rows = np.maximum(0, (height - 1) * (1 - np.float32(1.3) * rise))
        return cv2.remap(self.world.backdrop, bearing, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    def stand_obstacles(self, image: Image, space: Mask) -> None:
        camera = self.camera
        feet = [(self.local(self.world.course.place(each.along, each.left)), each) for each in self.world.obstacles]
        for foot, obstacle in sorted(feet, key=lambda pair: -np.hypot(*pair[0])):
            distance = np.hypot(np.hypot(*foot), camera.height) if camera.fisheye else float(camera.depth(foot))
            if foot[0] > 0 and distance > 0 and np.hypot(*foot) < self.world.reach:
                x, y = camera.project(foot)
                height = obstacle.height * camera.focal / distance
                if 2 <= height <= 4 * len(image):
                    space[paste(image, obstacle.sprite, (x, y), height)] = OBSTACLE

    def label(self, space: Mask) -> Label:
        world, size = self.world, self.camera.size
        start, offset = world.course.locate(self.pose)
        ahead = np.concatenate([np.arange(-0.5, 6, 0.04), np.geomspace(6, 60, 80)]) * world.lane_width
        along = (
            start
            + ahead[ahead < world.course.length * 0.7 if world.course.closed else start + ahead < world.course.length]
        )
        lefts = np.array([line.left for line in world.lines])
        lane = int(np.clip(np.searchsorted(lefts, offset), 1, len(lefts) - 1))
        ground = self.local(world.course.place(along, lefts[:, None]))
        pixels = self.camera.project(ground)
        inside = np.asarray(((pixels > -1) & (pixels < size)).all(axis=2))
        end = self._far_end(
            along, ground[lane - 1 : lane + 1], pixels[lane - 1 : lane + 1], inside[lane - 1 : lane + 1]
        )
        label = Label(space, [], np.zeros(0), way=np.full_like(space, OTHER))
        for line, points, shown in zip(world.lines, pixels, inside, strict=True):
            runs = [points[first:last] for first, last in row_runs(shown[None, :end])[0] if last - first >= 2]
            if runs and abs(line.left - offset) < LABELLED_LANES * world.lane_width and _length(runs[0]) > size[1] / 12:
                label.edges += [] if line.painted else [len(label.lines)]
                label.lines.append(runs.pop(0))
            label.unsure += runs
        label.rows = rows_over(label.lines, size[1])
        if lefts[0] < offset < lefts[-1] and end > 1:
            right, left = lefts[lane - 1] + world.lines[lane - 1].width / 2, lefts[lane] - world.lines[lane].width / 2
            pieces = strips(along[: end - 1], 0, (left + right) / 2, left - right)
            pieces[:, 0, 1:] = along[1:end, None]
            label.way = self._own_lane(outlines(world.course, pieces[:, :, :2]))
        if np.abs(lefts - offset).min() < ASTRIDE_LANES * world.lane_width:
            label.way = np.full_like(space, IGNORE)
        return label

    def _far_end(self, along: Array, ground: Array, pixels: Array, inside: Mask) -> int:
        """How many places are labelled, from the two sides of the vehicle's lane."""
        world, camera = self.world, self.camera
        distance = np.linalg.norm(ground.mean(axis=0), axis=1)
        right, left = pixels / camera.size @ (1, 1j)
        direction = np.gradient(right + left)
        gap = np.abs(((left - right) * direction.conj()).imag) / (np.abs(direction) + 1e-12)
        far = distance > min(world.reach, world.lane_width * camera.focal / (FAR_END_SHARE * camera.size[0]))
        turned = np.abs(world.course.heading(along) - world.course.heading(along[0])) > MAX_TURN
        return int(np.append(far | turned | ((gap < MIN_GAP_SHARE) & inside.any(axis=0)), True).argmax())

    def _own_lane(self, polygons: Array) -> Mask:
        """A stretch that comes back into the picture, after the lane has left it, may be anybody's."""
        covered = (self.coverage(polygons) > 0.5) & ~self.beyond
        way = np.where(covered, np.uint8(IGNORE), np.uint8(OTHER))
        if covered.any():
            row = np.flatnonzero(covered.any(axis=1))[-1]
            cv2.floodFill(way, None, (int(covered[row].argmax()), int(row)), EGO)
        return way


def _length(line: Points) -> float:
    return float(np.linalg.norm(np.diff(line, axis=0), axis=1).sum())
