"""Textures, backdrops and cut-outs: from a folder of photographs, or made up."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Array, Image, Size
from perception_nodes.core.images import list_images, read_image, resize
from perception_nodes.data.synthetic import props
from perception_nodes.data.synthetic.paint import blend, colour, noise, shade

TILE = 256
PHOTO_WIDTH = 640


@lru_cache(maxsize=1024)
def _photo(path: Path) -> Image:
    image = read_image(path)
    return resize(image, (PHOTO_WIDTH, max(16, image.shape[0] * PHOTO_WIDTH // image.shape[1])))


@lru_cache(maxsize=4096)
def _cutout(path: Path) -> Array:
    image = read_image(path, cv2.IMREAD_UNCHANGED)
    if image.ndim == 3 and image.shape[2] == 4 and image.dtype == np.uint8:
        return image
    return cv2.cvtColor(read_image(path), cv2.COLOR_BGR2BGRA)


class Assets:
    """Photographs lie in `folder`; PNGs with alpha in its `vehicles`, `people` and `things` folders.

    Its `grounds` folder holds whole views ahead, which are opaque where they show open ground.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.photos = list_images(folder) if folder else []
        self.cutouts = {
            kind: list_images(folder / kind) if folder and (folder / kind).is_dir() else []
            for kind in ("vehicles", "people", "things", "grounds")
        }

    @property
    def files(self) -> list[Path]:
        return [*self.photos, *(path for paths in self.cutouts.values() for path in paths)]

    def _crop(self, rng: Generator, size: Size, rows: tuple[float, float], share: float) -> Image:
        photo = _photo(self.photos[rng.integers(len(self.photos))])
        photo = photo[int(rows[0] * len(photo)) : int(rows[1] * len(photo))]
        height, width = max(2, int(len(photo) * min(1, 2 * share))), int(photo.shape[1] * share)
        top, left = rng.integers(len(photo) - height + 1), rng.integers(photo.shape[1] - width + 1)
        return cv2.resize(photo[top : top + height, left : left + width], size)

    def texture(self, rng: Generator) -> Image:
        """A tile that repeats without a seam. It comes from low in a photograph, away from the sky."""
        if self.photos and rng.random() < 0.8:
            quarter = self._crop(rng, (TILE // 2, TILE // 2), (0.55, 1), rng.uniform(0.08, 0.35))
            return cv2.copyMakeBorder(quarter, 0, TILE // 2, 0, TILE // 2, cv2.BORDER_REFLECT)
        earthy = 1 - rng.uniform(0, 1) * np.array([0.55, 0.05, rng.uniform(0, 0.3)])
        return grain(rng, colour(rng, 35, 180, 0.06) * earthy, rng.uniform(0.05, 0.35))

    def backdrop(self, rng: Generator, size: Size) -> Image:
        """What stands above the horizon."""
        if self.photos and rng.random() < 0.9:
            return self._crop(rng, size, (0, rng.uniform(0.4, 0.7)), rng.uniform(0.6, 1))
        image = sky(rng, size)
        skyline = size[1] * (0.75 + 0.15 * noise(rng, (size[0], 1), size[0] / 6))
        hills = cv2.resize(self.texture(rng), size)
        blend(image, hills, np.clip(np.arange(size[1])[:, None] - skyline, 0, 1))
        return image

    def ground(self, rng: Generator) -> Array | None:
        """A photographed view ahead as BGRA, if there are any."""
        paths = self.cutouts["grounds"]
        return _cutout(paths[rng.integers(len(paths))]) if paths else None

    def cutout(self, rng: Generator, kind: str) -> Array:
        """One of `vehicles`, `people` or `things`, as BGRA."""
        paths = self.cutouts.get(kind)
        if paths and rng.random() < (0.85 if kind == "vehicles" else 0.65):
            image = _cutout(paths[rng.integers(len(paths))])
            return cv2.flip(image, 1) if rng.random() < 0.5 else image
        if kind == "things":
            return props.thing(rng, self.texture(rng))
        return props.vehicle(rng) if kind == "vehicles" else props.person(rng)


def grain(rng: Generator, base: Array, contrast: float, stone: float = 1.0) -> Image:
    """A tile of asphalt, gravel or grass, with grains about `stone` texels wide."""
    size = (TILE // 2, TILE // 2)
    quarter = np.full((*size, 3), base, np.uint8)
    shade(quarter, 1 + contrast * (noise(rng, size, stone, 1) + 0.4 * noise(rng, size, 24, 3)))
    return cv2.copyMakeBorder(quarter, 0, TILE // 2, 0, TILE // 2, cv2.BORDER_REFLECT)


def sky(rng: Generator, size: Size) -> Image:
    """Blue or overcast, paler towards the horizon at the bottom, with clouds."""
    light = rng.uniform(150, 255)
    blueness = rng.uniform(0.1, 0.6) if rng.random() < 0.6 else rng.uniform(0, 0.08)
    zenith = light * np.array([1, 1 - blueness * 0.55, 1 - blueness])
    horizon = np.minimum(255, light * rng.uniform(1, 1.25) * rng.uniform(0.94, 1, 3))
    image = cv2.resize(np.linspace(zenith, horizon, 16).astype(np.uint8)[:, None], size)
    clouds = cv2.resize(noise(rng, (size[0] // 4 + 1, size[1] // 2 + 1), size[0] / 16), size)
    blend(image, colour(rng, 170, 255, 0.02), np.clip(clouds * rng.uniform(0.1, 1.5) + rng.uniform(-1.5, 0.3), 0, 1))
    return image
