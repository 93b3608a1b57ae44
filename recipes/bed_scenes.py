"""Small, fresh renderings of track, for the bed check to learn from.

A thing that is pasted onto a finished picture stays sharp and bright. These stand in the scene, so haze, night, the
lens and the codec take as much from them as from the track.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import OBSTACLE, Image, Mask
from perception_nodes.core.corridor import Corridor
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.ground import DISTANCES, Ground, Viewpoint, winding
from perception_nodes.data.synthetic.stage import SCENE_LENGTH_METRES, Stage
from perception_nodes.rail.data.layout import GAUGE, Plan, Way, plan
from perception_nodes.rail.data.synthetic import label_of, lay_line
from perception_nodes.rail.data.trackwork import lay_track

SKY_ROWS = 24
MIN_ROWS = 16
PLAIN_SHARE = 0.6  # This share is one ballasted track with nothing beside it.
VIEWS = 6  # Laying a track costs more than finishing it, so each is shown this many times, with other things and light.
KINDS = {"people": 0.8, "things": 0.17, "vehicles": 0.03}  # These are shares.
CLEAR_SHARE, BESIDE_SHARE = 0.35, 0.1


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


def _ground(rng: Generator, optics: Optics) -> Ground:
    focal, height = rng.uniform(*optics.focal), rng.uniform(1.6, 3.8)
    below_horizon = rng.uniform(*optics.foot_gauge) * height / GAUGE
    rows, nearest = round(below_horizon) + SKY_ROWS, focal * height / below_horizon
    route = winding(rng, 0, 1500) + rng.uniform(-0.75, 0.75)
    # The window is centred on the track.
    route -= np.interp(1.3 * nearest, DISTANCES, route) * DISTANCES / (1.3 * nearest)
    pitch = float(np.arctan((rows / 2 - SKY_ROWS) / focal))
    return Ground(Viewpoint((optics.width, rows), focal, height, pitch), route, 0)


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
            view.place(kind, tracks.ways[0].centre[row] + aside, min(distance, SCENE_LENGTH_METRES))
        yield view.finish(rng.uniform(*optics.frame_width)), view.space, way
