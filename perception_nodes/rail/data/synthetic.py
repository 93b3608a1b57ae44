"""Rendered railway lines with exact labels."""

import numpy as np

from perception_nodes.core.arrays import OBSTACLE, Array, Image, Size
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.ground import DISTANCES, Ground, Viewpoint, winding
from perception_nodes.data.synthetic.stage import Stage
from perception_nodes.rail.data.layout import GAUGE, Plan, plan
from perception_nodes.rail.data.trackwork import lay_track
from perception_nodes.rail.labels import Label, Track

METRES_A_SECOND = 10.0
FAR_END_SHARE = 0.011  # Labels end where the gauge is this share of the picture's width.


def render(seed: int, size: Size, assets: Assets, time: float = 0.0) -> tuple[Image, Label]:
    """One seed is one run; `time` is seconds into it."""
    rng = np.random.default_rng(seed)
    travelled = METRES_A_SECOND * time
    route = winding(rng, travelled, 200) + rng.uniform(-0.75, 0.75) + rng.normal(0, 0.03) * DISTANCES
    ground = Ground(Viewpoint.random(rng, size, (1.5, 3.8), (38, 100)), route, travelled, rng.normal(0, 2e-5))
    stage = Stage(rng, ground, assets)
    tracks = plan(rng, ground.along, travelled)
    lay_track(stage, tracks)
    stage.cast_shadows()
    _surround(stage, tracks)
    hidden = stage.space == OBSTACLE
    for _ in range(rng.choice(3, p=[0.75, 0.18, 0.07])):
        stage.place(str(rng.choice(["people", "vehicles", "things"])), rng.normal(0, 1.6), rng.uniform(7, 55))
    return stage.finish(), label_of(stage, tracks, hidden, FAR_END_SHARE * size[0])


def _surround(stage: Stage, tracks: Plan) -> None:
    """Walls and platforms, which keep clear of every track wherever the train has got to."""
    rng = stage.rng
    centres = np.concatenate([way.centre[way.present] for way in tracks.ways])
    stage.line_with_walls(centres.min() - rng.uniform(1.6, 3.5), centres.max() + rng.uniform(1.6, 3.5))
    if rng.random() < 0.12 and not tracks.turnouts and np.ptp(tracks.ways[-1].centre) == 0:
        stage.alongside(rng.choice([-1, 1]) * rng.uniform(2.2, 3.2), rng.uniform(15, 120))


def label_of(stage: Stage, tracks: Plan, hidden: Array, least_gauge: float) -> Label:
    """Each track, until a wall hides it or its gauge is `least_gauge` pixels."""
    ground, width = stage.ground, stage.image.shape[1]
    labelled = []
    for way in tracks.ways:
        middle = np.round(ground.column(way.centre)).astype(int)
        inside = (middle >= 0) & (middle < width)
        behind_wall = hidden[ground.rows, np.clip(middle, 0, width - 1)] & inside
        keep = way.present & (GAUGE / ground.pixel_width > least_gauge)
        keep &= ~np.maximum.accumulate(behind_wall[::-1])[::-1]
        if np.count_nonzero(keep & inside) >= 3:
            rails = [ground.line(way.centre + side * GAUGE / 2, keep) for side in (-1, 1)]
            labelled.append(Track(way is tracks.ways[0], *rails))
    return Label(stage.space, labelled)
