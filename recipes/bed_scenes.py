"""Small, fresh renderings of track, for the bed check to learn from.

A thing that is pasted onto a finished picture stays sharp and bright. These stand in the scene, so haze, night, the
lens and the codec take as much from them as from the track.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import OBSTACLE, Array, Image, Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.ground import Ground, winding
from perception_nodes.data.synthetic.stage import SCENE_LENGTH_METRES, Stage
from perception_nodes.rail.data.layout import GAUGE, Plan, Way, plan
from perception_nodes.rail.data.synthetic import label_of, lay_line, window_on
from perception_nodes.rail.data.trackwork import lay_track

SKY_ROWS = 24
MIN_ROWS = 16
PLAIN_SHARE = 0.6  # This share is one ballasted track with nothing beside it.
VIEWS = 6  # Laying a track costs more than finishing it, so each is shown this many times, with other things and light.
KINDS = {"people": 0.8, "things": 0.17, "vehicles": 0.03}  # These are shares.
CLEAR_SHARE, BESIDE_SHARE, CAMOUFLAGED_SHARE = 0.35, 0.1, 0.5


@dataclass(frozen=True)
class Optics:
    """All is in pixels, and each pair is a range to draw from."""

    width: int
    focal: tuple[float, float]
    frame_width: tuple[float, float]  # The lens is as soft as that of such a frame.
    foot_gauge: tuple[float, float]
    end_gauge: tuple[float, float]


NEAR = Optics(384, focal=(450, 1500), frame_width=(400, 1300), foot_gauge=(90, 160), end_gauge=(18, 34))
FAR = Optics(256, focal=(1100, 2500), frame_width=(900, 2100), foot_gauge=(45, 110), end_gauge=(12, 19))


def ground_colour(image: Image, x: float, y: int) -> Array:
    around = image[max(0, y - 8) : y + 1, max(0, int(x) - 10) : max(1, int(x) + 11)]
    return np.asarray(np.add(cv2.mean(around)[:3], 4))


def camouflage(rng: Generator, sprite: Array, ground: Array) -> None:
    """Clothes may be as bright as the ground, and differ from it only in hue. Nearly all who are missed wear such."""
    grey = sprite[..., :3].mean(2, keepdims=True) + 4
    sprite[..., :3] = (sprite[..., :3] * (ground.mean() / grey) ** rng.uniform(0.6, 1)).clip(0, 255)


def _ground(rng: Generator, optics: Optics) -> Ground:
    focal, height = rng.uniform(*optics.focal), rng.uniform(1.6, 3.8)
    below_horizon = rng.uniform(*optics.foot_gauge) * height / GAUGE
    size, route = (optics.width, round(below_horizon) + SKY_ROWS), winding(rng, 0, 1500) + rng.uniform(-0.75, 0.75)
    return Ground(*window_on(route, size, height, below_horizon, focal * height / below_horizon), 0)


def views(rng: Generator, assets: Assets, optics: Optics) -> Iterator[tuple[Image, Mask, Corridor]]:
    """Some pictures of one track, each with its `space` map and the way that the train takes."""
    ground = _ground(rng, optics)
    stage = Stage(rng, ground, assets)
    if rng.random() < PLAIN_SHARE:
        lay_track(stage, tracks := Plan([Way(np.zeros(len(ground.rows)), np.ones(len(ground.rows), bool))]))
    else:
        tracks = plan(rng, ground.along, 0, ground.distance[-1] * rng.uniform(1, 3) if rng.random() < 0.3 else None)
        lay_line(stage, tracks, str(rng.choice(["ballast", "ballast", "slab", "street"])))
    label = label_of(stage, tracks, stage.space == OBSTACLE, rng.uniform(*optics.end_gauge))
    if not label.ego:
        return
    way = label.corridor(label.ego)
    if len(way := way.until((way.left < 0) | (way.right > optics.width))) < MIN_ROWS:
        return
    for _ in range(VIEWS):
        view = copy.deepcopy(stage, {id(shared): shared for shared in (rng, ground, assets)})
        if rng.random() > CLEAR_SHARE:
            # Far things are the hard ones, so they come more often.
            row = int(way.rows[int(len(way) * (1 - rng.random() ** 1.7)) - 1]) - ground.top
            aside = rng.choice([-1, 1]) * rng.uniform(1.4, 2.2) if rng.random() < BESIDE_SHARE else rng.normal(0, 0.35)
            kind, distance = str(rng.choice(list(KINDS), p=list(KINDS.values()))), ground.distance[row]
            sprite = view.place(kind, lateral := tracks.ways[0].centre[row] + aside, min(distance, SCENE_LENGTH_METRES))
            if rng.random() < CAMOUFLAGED_SHARE:
                camouflage(rng, sprite, ground_colour(view.image, ground.column(lateral)[row], row + ground.top))
        yield view.finish(rng.uniform(*optics.frame_width)), view.space, way
