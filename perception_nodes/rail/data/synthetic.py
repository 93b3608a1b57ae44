"""Rendered railway lines with exact labels."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import GROUND, OBSTACLE, Array, Image, Size
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.ground import DISTANCES, Ground, Viewpoint, winding
from perception_nodes.data.synthetic.paint import blend, through_lens
from perception_nodes.data.synthetic.stage import Stage
from perception_nodes.rail.data import builds
from perception_nodes.rail.data.layout import GAUGE, Plan, plan
from perception_nodes.rail.data.trackwork import lay_track
from perception_nodes.rail.labels import Label, Track

METRES_A_SECOND = 10.0
FAR_END_SHARE = 0.011  # Labels end where the gauge is this share of the picture's width.
FIRST_VARIED_SEED = 10**6  # Scenes below it show ballasted track through an ordinary lens.
BUILDS = {"ballast": 0.42, "slab": 0.13, "tunnel": 0.13, "street": 0.1, "photograph": 0.22}  # These are shares.


def render(seed: int, size: Size, assets: Assets, time: float = 0.0) -> tuple[Image, Label]:
    """One seed is one run; `time` is seconds into it."""
    rng = np.random.default_rng(seed)
    travelled = METRES_A_SECOND * time
    if seed >= FIRST_VARIED_SEED:
        return _any_build(rng, size, assets, travelled)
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


def _any_build(rng: Generator, size: Size, assets: Assets, travelled: float) -> tuple[Image, Label]:
    """Track of any build, seen from 1 to 4 m high, or its far part through a long lens."""
    build = str(rng.choice(list(BUILDS), p=list(BUILDS.values())))
    if build == "photograph" and (photograph := assets.ground(rng)) is not None:
        return _into_photograph(rng, cv2.resize(photograph, size, interpolation=cv2.INTER_AREA), assets, travelled)
    far = rng.random() < 0.25 and build != "tunnel"
    ground = _far_ground(rng, size, travelled) if far else _near_ground(rng, size, travelled)
    stage = Stage(rng, ground, assets)
    toe = ground.distance[-1] * rng.uniform(1, 3) if far and rng.random() < 0.3 else None
    tracks = plan(rng, ground.along, travelled, toe)
    lay_line(stage, tracks, build)
    hidden = stage.space == OBSTACLE
    if rng.random() < 0.15:
        stage.place(
            str(rng.choice(["people", "vehicles"])), rng.normal(0, 1.6), ground.distance[-1] * rng.uniform(1, 6)
        )
    return stage.finish(), label_of(stage, tracks, hidden, FAR_END_SHARE * size[0])


def lay_line(stage: Stage, tracks: Plan, build: str) -> None:
    """The tracks in one of the BUILDS, and what surrounds them."""
    rng = stage.rng
    if build == "tunnel" and rng.random() < 0.7:  # Most have no track but the route and its branches.
        tracks.keep_route()
    if build == "street":
        builds.pave_street(stage, tracks)
        builds.lay_grooved_rails(stage, tracks)
    else:
        (builds.lay_slab if build == "slab" or (build == "tunnel" and rng.random() < 0.75) else lay_track)(
            stage, tracks
        )
        if rng.random() < (0.12 if build == "ballast" else 0.4):
            builds.lay_power_rails(stage, tracks)
    if build == "tunnel":
        centres = np.concatenate([way.centre[way.present] for way in tracks.ways])
        builds.build_tunnel(stage, centres.min() - rng.uniform(1.7, 2.8), centres.max() + rng.uniform(1.7, 2.8))
    else:
        stage.cast_shadows()
        _surround(stage, tracks)


def _near_ground(rng: Generator, size: Size, travelled: float) -> Ground:
    route = (
        winding(rng, travelled, float(rng.choice([80, 200, 200])))
        + rng.uniform(-0.75, 0.75)
        + rng.normal(0, 0.03) * DISTANCES
    )
    viewpoint = Viewpoint.random(rng, size, (1.0, 4.4), (38, 100))
    if rng.random() < 0.2:  # It is tilted down, with the horizon near the top.
        viewpoint = replace(viewpoint, pitch=float(np.arctan(rng.uniform(0.2, 0.45) * size[1] / viewpoint.focal)))
    return Ground(viewpoint, route, travelled, rng.normal(0, 2e-5))


def _far_ground(rng: Generator, size: Size, travelled: float) -> Ground:
    """What a crop around the far part of the track shows."""
    height, below_horizon = rng.uniform(1.5, 3.8), rng.uniform(0.5, 0.9) * size[1]
    nearest = rng.uniform(12, 45)  # The bottom row shows the ground this many metres ahead.
    route = winding(rng, travelled, 400) + rng.uniform(-0.75, 0.75)
    view = window_on(route, size, height, below_horizon, nearest, rng.normal(0, 0.6))
    return Ground(*view, travelled, rng.normal(0, 1e-5))


def window_on(
    route: Array, size: Size, height: float, below_horizon: float, nearest: float, aside: float = 0.0
) -> tuple[Viewpoint, Array]:
    """A view whose foot is `nearest` metres ahead and `below_horizon` rows down, and the route turned into it.

    The view's middle is `aside` metres from the route.
    """
    focal, aim = below_horizon * nearest / height, 1.4 * nearest
    viewpoint = Viewpoint(size, focal, height, float(np.arctan((below_horizon - size[1] / 2) / focal)))
    return viewpoint, route - (np.interp(aim, DISTANCES, route) + aside) * DISTANCES / aim


def _into_photograph(rng: Generator, photograph: Array, assets: Assets, travelled: float) -> tuple[Image, Label]:
    """Track on the open ground of a real view, in that view's light, and behind whatever stands there."""
    (height, width), image, open_ = (
        photograph.shape[:2],
        photograph[..., :3].copy(),
        photograph[..., 3] / np.float32(255),
    )
    horizon = max(2, int(np.argmax(open_[:, width // 4 : -width // 4].mean(1) > 0.03)) - 0.025 * height)
    focal = width * rng.uniform(0.6, 1.2)
    viewpoint = Viewpoint((width, height), focal, rng.uniform(1.3, 3), float(np.arctan((height / 2 - horizon) / focal)))
    # The track heads for where the ground reaches farthest.
    goal = np.average(np.arange(width), weights=open_[: int(horizon + 0.12 * height)].sum(0) + 1e-3) - width / 2
    route = winding(rng, travelled, 400) + rng.uniform(-0.6, 0.6) + np.clip(goal / focal, -0.12, 0.12) * DISTANCES
    stage = Stage(rng, Ground(viewpoint, route, travelled), assets)
    tracks, top = plan(rng, stage.ground.along, travelled), stage.ground.top
    if rng.random() < 0.6:
        tracks.keep_route()
    if rng.random() < 0.45:
        stage.floor[:] = image[top:]
        builds.lay_grooved_rails(stage, tracks)
        laid = open_[top:]
    else:
        (lay_track if rng.random() < 0.8 else builds.lay_slab)(stage, tracks)
        builds.light_like(stage.floor, image[top:])
        laid = open_[top:] * (stage.space[top:] == GROUND)
    blend(image[top:], stage.floor, laid)
    stage.space[:] = np.where(open_ > 0.5, GROUND, OBSTACLE)
    return through_lens(rng, image), label_of(stage, tracks, stage.space == OBSTACLE, FAR_END_SHARE * width)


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
