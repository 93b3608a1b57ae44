"""Wires, poles and aircraft, drawn over any picture together with their labels."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import IGNORE, NOT_SKY, OBSTACLE, SKY, Array, Image, Mask, Points, size_of
from perception_nodes.core.polylines import between, draw_line, fixed_point, rescale
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.paint import blend, colour, noise, paste
from perception_nodes.edges.labels import Label

OVERSAMPLING = 4
THIN_PIXELS = 2.5  # Anything thinner has one edge, not two.
IN_FRONT_RATIO = 0.85


def cover(polygons: list[Points], like: Array) -> Mask:
    """The share of each pixel that the polygons cover."""
    alpha = np.zeros(like.shape[:2], np.float32)
    corners = np.concatenate(polygons)
    low = np.clip(np.floor(corners.min(axis=0)) - 1, 0, size_of(like)).astype(int)
    width, height = np.clip(np.ceil(corners.max(axis=0)) + 2, 0, size_of(like)).astype(int) - low
    if width > 0 and height > 0:
        fine = np.zeros((height * OVERSAMPLING, width * OVERSAMPLING), np.uint8)
        for polygon in polygons:
            cv2.fillPoly(fine, [fixed_point(rescale(polygon - low, (width, height), size_of(fine)))], 255, shift=4)
        while fine.shape[0] > height:
            fine = cv2.resize(fine, None, fx=0.5, fy=0.5)
        alpha[low[1] : low[1] + height, low[0] : low[0] + width] = fine / np.float32(255)
    return alpha


def _put_in_front(label: Label, covered: Mask) -> None:
    """A thing is nearer than all that it hides. Against nothing but sky, its depth is unknown."""
    if label.depth is not None:
        hidden = label.depth[covered]
        hidden = hidden[hidden > 0]
        label.depth[covered] = IN_FRONT_RATIO * np.percentile(hidden, 3) if len(hidden) else np.nan


def lay(image: Image, label: Label, paint: Array, alpha: Mask, kind: int = OBSTACLE) -> None:
    """Paint a solid object. It hides the edges behind it and adds its own outline."""
    blend(image, paint, alpha)
    solid = (alpha > 0.4).view(np.uint8)
    label.space[alpha > 0.25] = kind
    _put_in_front(label, alpha > 0.25)
    label.share[solid > 0] = 0
    label.share[solid > cv2.erode(solid, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))] = 255


def _contrasting(rng: Generator, image: Image, points: Points) -> Array:
    """A colour that shows against the picture at these points, mostly darker."""
    x, y = np.clip(points, 0, np.subtract(size_of(image), 1)).astype(int).T
    behind = float(np.median(image[y, x]))
    if behind < 70 or (behind < 170 and rng.random() < 0.3):
        return colour(rng, behind + 55, 255, 0.04)
    return colour(rng, 0, behind - 45, 0.08)


def _ribbon(line: Points, width: float) -> Points:
    along = np.gradient(line, axis=0)
    normal = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True)
    return between(line - normal * width / 2, line + normal * width / 2)


def wires(rng: Generator, image: Image, label: Label, shift: float = 0.0) -> None:
    """A bundle of sagging wires across the picture."""
    width, height = size_of(image)
    angle = rng.normal(0, 0.3) if rng.random() < 0.7 else rng.uniform(0, np.pi)
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    middle = rng.uniform((0.1, 0.03), (0.9, 0.6)) * (width, height) - (shift, 0)
    t, sag = np.linspace(-1, 1, 41)[:, None], rng.uniform(0, 0.25) * height
    gap, fan = rng.uniform(0.02, 0.12) * height, rng.uniform(-0.6, 0.6)
    thickness = np.exp(rng.uniform(np.log(0.4), np.log(4.5))) * np.sqrt(width * height) / 350
    lines = [
        middle + 1.2 * max(width, height) * t * along + (index * gap * (1 + fan * t) - sag * t**2) * across
        for index in range(rng.integers(1, 5))
    ]
    paint, alpha = _contrasting(rng, image, lines[0][14:27]), cover([_ribbon(x, thickness) for x in lines], image)
    if thickness >= THIN_PIXELS:
        lay(image, label, paint, alpha)
        return
    blend(image, paint, alpha)
    label.space[alpha > 0.15] = OBSTACLE
    _put_in_front(label, alpha > 0.15)
    for line in lines:
        draw_line(label.share, line, 255, 1)


def pole(rng: Generator, image: Image, label: Label, shift: float = 0.0) -> None:
    """A mast that rises from the bottom of the picture, perhaps with a cross-arm."""
    width, height = size_of(image)
    foot = np.array([rng.uniform(0, width) - shift, height * rng.uniform(0.8, 1.1)])
    top = np.array([foot[0] + rng.normal(0, 0.06) * height, height * rng.uniform(-0.3, 0.45)])
    thickness = np.exp(rng.uniform(np.log(0.005), np.log(0.09))) * width
    parts = [_ribbon(np.array([foot, top]), thickness)]
    if rng.random() < 0.4:
        arm = np.array([[-1, 0.3], [1, 0.3]]) * rng.uniform(0.03, 0.12) * width
        parts.append(_ribbon(top + arm, max(1.5, thickness / 3)))
    muted, vivid = _contrasting(rng, image, np.linspace(foot, top, 8)[4:]), colour(rng, 60, 220, 0.45)
    lay(image, label, vivid if rng.random() < 0.3 else muted, cover(parts, image))


def column(rng: Generator, assets: Assets, image: Image, label: Label) -> None:
    """A thick pole or a trunk of any colour, which stands anywhere in the lower half."""
    width, height = size_of(image)
    foot = rng.uniform((0, 0.55), (1, 1.3)) * (width, height)
    top = np.array([foot[0] + rng.normal(0, 0.04) * height, height * rng.uniform(-0.6, 0.3)])
    thickness = np.exp(rng.uniform(np.log(0.015), np.log(0.18))) * width
    paint = colour(rng, 25, 230, float(rng.choice([0.05, 0.5])))
    if rng.random() < 0.3:
        paint = cv2.resize(assets.texture(rng), (width, height))
    lay(image, label, paint, cv2.blur(cover([_ribbon(np.array([foot, top]), thickness)], image), (2, 1)))


def aircraft(rng: Generator, image: Image, label: Label, shift: float = 0.0) -> None:
    """A fixed-wing aircraft, a multirotor or a balloon."""
    width, height = size_of(image)
    span = np.exp(rng.uniform(np.log(0.006), np.log(0.2))) * width
    centre = rng.uniform((0.03, 0.03), (0.97, 0.55)) * (width, height) + (shift, 0)
    circle = np.column_stack([np.cos(np.linspace(0, 2 * np.pi, 16)), np.sin(np.linspace(0, 2 * np.pi, 16))])
    chord = max(rng.uniform(0.02, 0.1), 0.6 / span)
    shapes = [
        [circle * (0.5, chord), circle * (0.07, rng.uniform(0.08, 0.35)), circle * (0.17, chord) - (0, 0.2)],
        [circle * (0.16, 0.1), circle * (0.4, chord), *(circle * (0.16, chord) + (x, -0.1) for x in (-0.35, 0.35))],
        [circle * (0.4, rng.uniform(0.25, 0.5))],
    ][rng.choice(3, p=[0.55, 0.3, 0.15])]
    turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 25), span)[:, :2]
    lay(image, label, _contrasting(rng, image, centre[None]), cover([s @ turn + centre for s in shapes], image))


def cutout(rng: Generator, assets: Assets, image: Image, label: Label) -> None:
    """Something of any kind, in front of what the picture shows."""
    (x, y), height = rng.uniform((0, 0.45), (1, 1.2)) * size_of(image), rng.uniform(0.15, 0.8) * len(image)
    kind = str(rng.choice(["things", "things", "people", "vehicles"]))
    covered = paste(image, assets.cutout(rng, kind), (x, y), height)
    label.space[covered], label.share[covered], label.partial = OBSTACLE, 0, True
    _put_in_front(label, covered)


def burn_out(rng: Generator, image: Image, label: Label) -> None:
    """Expose for the ground, so that the sky turns white and its light bleeds over what stands before it."""
    sky = (label.space == SKY).astype(np.float32)
    glare = cv2.blur(sky, (int(rng.integers(3, 25)),) * 2) * rng.uniform(0, 0.5)
    brighter = cv2.convertScaleAbs(image, alpha=rng.uniform(1.3, 3.0))
    blend(image, brighter, np.maximum(cv2.blur(sky, (3, 3)), glare))


def cover_lens(rng: Generator, image: Image, label: Label) -> None:
    """Tape, a finger or dirt: a plain patch that reaches in from the border, too near to be in focus."""
    width, height = size_of(image)
    coarse = np.mgrid[-1 : 1 : height // 8 * 1j, -1 : 1 : width // 8 * 1j].astype(np.float32)
    turn = rng.choice([rng.uniform(0, 2 * np.pi), np.pi / 2 * rng.integers(4), np.pi])
    inside = np.cos(turn) * coarse[0] + np.sin(turn) * coarse[1] - rng.uniform(-0.2, 0.7)
    inside += rng.choice([0, 0.25]) * noise(rng, size_of(inside), width / 20, 1)
    alpha = np.clip(cv2.resize(inside.astype(np.float32), (width, height)) / rng.uniform(0.005, 0.15) + 0.5, 0, 1)
    blend(image, colour(rng, 5, 225, float(rng.choice([0, 0.05, 0.25]))), alpha)
    label.space[alpha > 0.2] = IGNORE
    label.space[alpha > 0.6] = NOT_SKY
    label.share[alpha > 0.2], label.partial = 0, True
    if label.depth is not None:
        label.depth[alpha > 0.2] = np.nan


def scatter(rng: Generator, image: Image, label: Label, chance: float, shift: float = 0.0) -> None:
    """Add each kind of hazard with this chance. `shift` is the camera's sideways travel in pixels."""
    for hazard in (aircraft, aircraft, pole, wires):
        if rng.random() < chance:
            hazard(rng, image, label, shift)


def augment(rng: Generator, assets: Assets, image: Image, label: Label, decoys: bool) -> None:
    """Augment any labelled picture, in place. None of this is a decoy."""
    _doubt_specks(image, label)
    has_sky = (label.space == SKY).any()
    if has_sky and rng.random() < 0.3:
        burn_out(rng, image, label)
    if label.depth is not None and rng.random() < 0.45:
        for _ in range(rng.integers(1, 3)):
            (cutout if rng.random() < 0.55 else column)(rng, assets, image, label)
    scatter(rng, image, label, 0.3 if has_sky else 0.04)
    if rng.random() < (0.08 if has_sky else 0.01):
        cover_lens(rng, image, label)


def _doubt_specks(image: Image, label: Label) -> None:
    """Data sets count aircraft and thin wires as sky. Ignore sharp specks there rather than learn that."""
    is_sky = label.space == SKY
    if is_sky.any():
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        specks = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((9, 9), np.uint8)) > 22
        label.space[is_sky & (cv2.dilate(specks.view(np.uint8), np.ones((7, 7), np.uint8)) > 0)] = IGNORE
