"""What road and railway scenes share: surroundings, obstacles and light."""

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import GROUND, IGNORE, OBSTACLE, Array, Image, Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.data.synthetic.assets import TILE, Assets, grain
from perception_nodes.data.synthetic.ground import Ground
from perception_nodes.data.synthetic.paint import blend, colour, noise, paste, shade, through_lens

HEIGHTS_METRES = {"vehicles": (1.35, 2.1), "people": (1.1, 1.9), "things": (0.35, 1.6)}
SCENE_LENGTH_METRES = 130.0  # Obstacles come round again after this much travel.


class Stage:
    """A scene being painted. Random draws never depend on `travelled`, so sequences hold together."""

    def __init__(self, rng: Generator, ground: Ground, assets: Assets) -> None:
        self.rng, self.ground, self.assets = rng, ground, assets
        width, height = ground.viewpoint.size
        backdrop = cv2.resize(assets.backdrop(rng, (width, height // 2)), (width, ground.top))
        self.image: Image = np.vstack([backdrop, ground.texture(assets.texture(rng), rng.uniform(0.02, 0.15), 2)])
        self.space: Mask = np.full((height, width), IGNORE, np.uint8)
        self.space[: ground.top] = OBSTACLE
        self._standing: list[tuple[float, float, float, Array]] = []

    @property
    def floor(self) -> Image:
        return self.image[self.ground.top :]

    def pave(self, surface: Image, alpha: Mask) -> None:
        """Lay ground that a vehicle can run on."""
        blend(self.floor, surface, alpha)
        self.space[self.ground.top :][alpha > 0.5] = GROUND

    def mottle(self, texel: float, elongation: float = 1.0) -> Mask:
        """Noise that is fixed to the ground."""
        quarter = noise(self.rng, (TILE // 4, TILE // 4), 12, 3)
        tile = cv2.copyMakeBorder(quarter, 0, TILE // 4, 0, TILE // 4, cv2.BORDER_REFLECT)
        return self.ground.lookup(tile, texel, elongation)

    def cast_shadows(self) -> None:
        rng, ground = self.rng, self.ground
        if rng.random() < 0.45:  # Trees cast these.
            side = rng.normal(0, 0.2) * np.clip(ground.lateral, -10, 10)
            leaves = self.mottle(rng.uniform(0.05, 0.5), rng.uniform(0.4, 3)) + side + rng.uniform(-1.2, 0.3)
            shade(self.floor, 1 - rng.uniform(0.25, 0.75) * np.clip(leaves * rng.uniform(2, 8), 0, 1))
        if rng.random() < 0.2:  # Bridges and masts cast these.
            bars = ground.dashes(rng.uniform(15, 90), float(rng.choice([0.4, 2, 12])), rng.uniform(0, 90))
            shade(self.floor, 1 - rng.uniform(0.3, 0.8) * bars[:, None])
        if rng.random() < 0.15:  # A wall beside the route casts this one.
            strip = ground.band(ground.layer(), rng.choice([-1, 1]) * rng.uniform(7, 12), 16.0)
            shade(self.floor, 1 - rng.uniform(0.3, 0.6) * strip)

    def wall(self, lateral: float, height: float, ragged: float = 0.0, base: float = 0.0, end: float = 150.0) -> None:
        """A barrier, hedge, row of houses or a vehicle's flank, which runs along the route for `end` metres."""
        rng, ground = self.rng, self.ground
        plain = (height < 1.5 or base > 0) and rng.random() < 0.7
        tile = grain(rng, colour(rng, 20, 220, 0.06), 0.08) if plain else self.assets.texture(rng)
        texel, outline = rng.uniform(0.02, 0.08), noise(rng, (TILE, 1), 12)[0]
        distance = np.geomspace(1, min(end, ground.distance[0]), 80)
        feet = ground.project(lateral, distance, base)
        # Only the part that runs towards the middle of the picture faces the camera.
        inward = -np.sign(lateral) * feet[:, 0]
        count = int(inward.argmax()) + 1
        columns = np.arange(self.image.shape[1])
        columns = columns[-np.sign(lateral) * columns <= inward[count - 1]]
        if count < 2 or not len(columns):
            return
        inward = np.maximum.accumulate(inward[:count])
        ahead = 1 / np.interp(-np.sign(lateral) * columns, inward, 1 / distance[:count])
        along = (ahead + ground.travelled) / texel
        tall = height * (1 + ragged * np.interp(along / 8, np.arange(TILE), outline, period=TILE))
        foot, top = ground.project(lateral, ahead, base)[:, 1], ground.project(lateral, ahead, tall)[:, 1]
        rows = np.arange(len(self.image), dtype=np.float32)[:, None]
        above = foot.astype(np.float32) - rows
        alpha = np.clip(np.minimum(above, rows - top.astype(np.float32)) + 0.5, 0, 1)
        up = above * (ahead / ground.viewpoint.focal / texel).astype(np.float32)
        across = cv2.repeat((along / 3 % TILE).astype(np.float32)[None], len(rows), 1)
        area = np.s_[:, columns[0] : columns[-1] + 1]
        blend(self.image[area], cv2.remap(tile, across, up, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP), alpha)
        self.space[area][alpha > 0.5] = OBSTACLE

    def line_with_walls(self, left: float, right: float) -> None:
        """Whatever flanks the route, beyond these two lateral positions."""
        rng = self.rng
        for edge, side in ((left, -1), (right, 1)):
            if rng.random() < 0.6:
                self.wall(edge + side * rng.uniform(1.5, 10), rng.uniform(2, 12), float(rng.choice([0, 0.15, 0.25])))
            if rng.random() < 0.45:
                rail = rng.random() < 0.4
                self.wall(edge + side * rng.uniform(0, 1), rng.uniform(0.7, 1.2), base=0.45 * rail)

    def alongside(self, lateral: float, length: float) -> None:
        """A lorry or a train that keeps pace with the camera, with its near side at `lateral`."""
        rng, ground = self.rng, self.ground
        under = ground.band(ground.layer(), lateral + np.sign(lateral) * rng.uniform(0.5, 1.5), 3.0)
        shade(self.floor, 1 - rng.uniform(0.5, 0.9) * under * ground.stretch(0, length)[:, None])
        self.wall(lateral, rng.uniform(2.5, 4), base=rng.uniform(0.2, 0.9), end=length)

    def place(self, kind: str, lateral: float, distance: float, drift: float = 0.0) -> Array:
        """Queue an obstacle, and give its sprite. `drift` is 0 for one that stands, 1 for one as fast as the camera."""
        ahead = 4 + (distance - 4 - self.ground.travelled * (1 - drift)) % SCENE_LENGTH_METRES
        sprite = self.assets.cutout(self.rng, kind).copy()
        self._standing.append((ahead, lateral, self.rng.uniform(*HEIGHTS_METRES[kind]), sprite))
        return sprite

    def finish(self, frame_width: float | None = None) -> Image:
        """Stand the obstacles from far to near, then add weather, night and the lens. See `through_lens`."""
        rng, ground = self.rng, self.ground
        for distance, lateral, height, sprite in sorted(self._standing, key=lambda item: -item[0]):
            if distance < ground.distance[0]:
                (x, foot), (_, head) = ground.project(lateral, np.full(2, distance), np.array([0, height]))
                _stand(self.image, self.space, sprite, (x, foot), foot - head)
        ahead = np.concatenate([np.full(ground.top, ground.distance[0]), ground.distance])[:, None]
        if rng.random() < 0.25:
            haze = rng.uniform(0.2, 0.85) * (1 - np.exp(-ahead / rng.uniform(40, 200)))
            blend(self.image, colour(rng, 130, 230, 0.03), np.broadcast_to(haze, self.space.shape))
        if rng.random() < 0.13:
            sideways = np.linspace(-1, 1, self.image.shape[1]) ** 2 / rng.uniform(0.2, 1)
            beam = np.exp(-sideways) / (1 + (ahead / rng.uniform(15, 40)) ** 2)
            shade(self.image, rng.uniform(0.08, 0.3) + rng.uniform(0.5, 1) * beam)
        gain = np.clip(rng.uniform(25, 75) / (self.floor.mean() + 1), 1, 2.5)  # A camera opens up in the dark.
        return through_lens(rng, cv2.convertScaleAbs(self.image, alpha=gain), frame_width)


def _stand(image: Image, space: Mask, sprite: Array, foot: tuple[float, float], height: float) -> None:
    if 2 <= height <= 3 * len(image):
        space[paste(image, sprite, foot, height)] = OBSTACLE


def obstruct(rng: Generator, assets: Assets, image: Image, space: Mask, way: Corridor, metres: float) -> None:
    """Put an obstacle in or beside a corridor that is `metres` wide, on any picture."""
    if len(way) < 8:
        return
    index = int(len(way) * rng.uniform(0, 0.95))
    kind = str(rng.choice(list(HEIGHTS_METRES)))
    x = way.left[index] + way.widths[index] * (0.5 + rng.normal(0, 0.45))
    # Training stretches pictures, so the same stretch is tried on the sprite.
    sprite = cv2.resize(assets.cutout(rng, kind), None, fx=rng.uniform(0.65, 1.1), fy=1)
    exposure = float(np.clip(image[int(way.rows[index])].mean() / 100, 0.4, 1.3) * rng.uniform(0.7, 1.3))
    sprite = cv2.multiply(sprite, np.array([exposure, exposure, exposure, 1.0]))
    height = rng.uniform(*HEIGHTS_METRES[kind]) * way.widths[index] / metres * 1.15
    # The nearest obstacles stand below the picture's lower edge.
    sunk = rng.uniform(0, 0.4) * height if index < 0.1 * len(way) else 0
    _stand(image, space, sprite, (x, way.rows[index] + sunk), height)
