"""Rendered railway lines with exact labels."""

import numpy as np
from numpy.random import Generator

from perception_nodes.core.arrays import Image, Size
from perception_nodes.core.labels import OBSTACLE
from perception_nodes.core.scenery.ground import DISTANCES, Ground, Viewpoint, winding
from perception_nodes.core.scenery.paint import blend, colour, shade
from perception_nodes.core.scenery.photos import Scenery, grain
from perception_nodes.core.scenery.stage import Stage, obstruct
from perception_nodes.rail.labels import Label, Track
from perception_nodes.rail.layout import GAUGE, Way, plan

SPEED = 10.0  # m/s
RAIL_HEIGHT = 0.17
FAR_END = 0.011  # labels end where the gauge is this share of the picture's width


def render(seed: int, size: Size, scenery: Scenery, time: float = 0.0) -> tuple[Image, Label]:
    """One seed is one run; `time` is seconds into it."""
    rng = np.random.default_rng(seed)
    travelled = SPEED * time
    route = winding(rng, travelled, 200) + rng.uniform(-0.75, 0.75) + rng.normal(0, 0.03) * DISTANCES
    ground = Ground(Viewpoint.random(rng, size, (1.5, 3.8), (38, 100)), route, travelled, rng.normal(0, 2e-5))
    stage = Stage(rng, ground, scenery)
    ways = plan(rng, ground.along, travelled)

    snow = rng.random() < 0.18
    _bed(stage, ways, snow)
    _rails(stage, ways, snow)
    stage.cast_shadows()
    # Walls keep clear of every track that a turnout may add, wherever the train has got to.
    centres = np.concatenate([way.centre[way.present] for way in ways])
    left, right = centres.min() - rng.uniform(1.7, 3.5), centres.max() + rng.uniform(1.7, 3.5)
    stage.line_with_walls(left, right)
    hidden = stage.space == OBSTACLE
    for _ in range(rng.choice(3, p=[0.65, 0.25, 0.1])):
        stage.place(str(rng.choice(["people", "vehicles", "things"])), rng.normal(0, 1.6), rng.uniform(7, 55))
    image = stage.finish()

    tracks = []
    for way in ways:
        middle = np.round(ground.column(way.centre)).astype(int)
        inside = (middle >= 0) & (middle < size[0])
        behind_wall = hidden[ground.rows, np.clip(middle, 0, size[0] - 1)] & inside
        keep = way.present & (GAUGE / ground.pixel_width > FAR_END * size[0])
        keep &= ~np.maximum.accumulate(behind_wall[::-1])[::-1]
        if np.count_nonzero(keep & inside) >= 3:
            rails = [ground.line(way.centre + side * GAUGE / 2, keep) for side in (-1, 1)]
            tracks.append(Track(way is ways[0], *rails))
    return image, Label(stage.space, tracks)


def _bed(stage: Stage, ways: list[Way], snow: bool) -> None:
    """Ballast and sleepers, and what may cover them: snow, weeds or a level crossing."""
    rng, ground = stage.rng, stage.ground
    stone = colour(rng, 45, 165, 0.03) * (1 + rng.uniform(0, 0.25) * np.array([-1, -0.2, 0.6]))
    ballast = ground.texture(
        grain(rng, stone, rng.uniform(0.08, 0.45), 1.3), rng.uniform(0.02, 0.05), rng.uniform(1, 5)
    )
    bed, sleepers, dirt = ground.layer(), ground.layer(), ground.layer()
    bed_width, pitch = rng.uniform(3.2, 8), rng.uniform(0.55, 0.7)
    bars = ground.dashes(pitch, rng.uniform(0.18, 0.3))
    # At speed the sleepers blur into the ballast.
    sharpness = rng.choice([1, 1, 0.6, 0.15])
    for way in ways:
        ground.band(bed, way.centre, bed_width, way.present)
        ground.band(sleepers, way.centre, 2.5, way.present * (sharpness * bars + (1 - sharpness) * 0.35))
        ground.band(dirt, way.centre, rng.uniform(0.6, 2.2), way.present * rng.uniform(0, 0.3))
    patchy = stage.mottle(0.03, 2)
    stage.pave(ballast, np.clip(bed * (1 + 0.15 * patchy), 0, 1))
    timber = np.minimum(255, stone * (rng.uniform(0.35, 0.75) if rng.random() < 0.4 else rng.uniform(1.15, 1.8)))
    blend(stage.floor, timber, sleepers * np.clip(rng.uniform(0.5, 1.2) + 0.25 * patchy, 0, 1))
    shadow = ground.dashes(pitch, 0.07, 0.07)[:, None] * (sleepers > 0) * sharpness * rng.uniform(0, 0.6)
    shade(stage.floor, (1 - dirt) * (1 - shadow) * (1 + rng.uniform(0, 0.1) * stage.mottle(0.1, 10)))
    if snow:
        cover = np.clip(rng.uniform(0.5, 3) + 0.6 * stage.mottle(0.06, 6) - 3 * dirt, 0, 1)
        blend(stage.floor, ground.texture(grain(rng, colour(rng, 140, 235, 0.025), 0.03), 0.06, 5), cover)
    elif rng.random() < 0.15:
        weeds = ground.texture(grain(rng, np.array([0.4, 1, 0.8]) * rng.uniform(60, 140), 0.25), 0.03)
        blend(stage.floor, weeds, np.clip(2 * stage.mottle(0.05, 3) + rng.uniform(-2, 1), 0, 1))
    if rng.random() < 0.12:
        near = rng.uniform(0, 40) - ground.travelled
        paved = ground.stretch(near, near + rng.choice([3, 8, 15, 200]))[:, None]
        road = ground.texture(grain(rng, colour(rng, 50, 170, 0.03), 0.05), 0.03)
        stage.pave(road, np.broadcast_to(paved, bed.shape))


def _rails(stage: Stage, ways: list[Way], snow: bool) -> None:
    rng, ground = stage.rng, stage.ground
    webs, heads, clips = ground.layer(), ground.layer(), ground.layer()
    head, cast = rng.uniform(0.05, 0.085), rng.normal(0, 0.06)
    camera = -np.interp(ground.distance, DISTANCES, ground.route)
    gleam = np.clip(rng.uniform(0.7, 1.2) + rng.uniform(0, 0.3) * np.sin(ground.along / rng.uniform(2, 12)), 0, 1)
    studs = ground.dashes(0.6, 0.15) * rng.uniform(0, 0.8) * (not snow)
    for way in ways:
        polish = rng.uniform(0.85 if way is ways[0] else 0.4, 1)
        for side in (-1, 1):
            x = way.centre + side * GAUGE / 2 + way.blade_shift.get(side, 0.0)
            # The foot lies below the head, so it shows on the side that faces the camera.
            flank = np.clip((camera[-1] - x) * RAIL_HEIGHT / ground.viewpoint.height, -0.4, 0.4) * (0.3 if snow else 1)
            ground.band(webs, x + (flank + cast) / 2, np.abs(flank) + abs(cast) + (0.07 if snow else 0.14), way.present)
            ground.band(clips, x + flank, 0.34, way.present * studs)
            ground.band(heads, x, head, way.present * gleam * polish)
        if rng.random() < 0.12:  # guard rails
            near = rng.uniform(0, 40) - ground.travelled
            length = way.present * ground.stretch(near, near + rng.choice([5, 30, 90]))
            inset = rng.uniform(0.14, 0.4)
            for side in (-1, 1):
                ground.band(webs, way.centre + side * (GAUGE / 2 - inset), 0.1, length)
    level = float(np.median(stage.floor[-1]))
    rust = np.array([0.7, 0.82, 1]) ** rng.uniform(0, 2) * min(level, 110) * rng.uniform(0.15, 0.8)
    blend(stage.floor, rust, np.maximum(webs, clips) * rng.uniform(0.65, 1))
    shiny = rng.random() < (0.3 if snow else 0.8)
    steel = colour(rng, min(level + 25, 220), 255, 0.04) if shiny else rust * rng.uniform(0.8, 1.7)
    blend(stage.floor, np.minimum(steel, 255), heads)


def add_obstacles(rng: Generator, scenery: Scenery, image: Image, label: Label) -> None:
    """Augment any labelled picture, in place."""
    if rng.random() < 0.45 and label.ego:
        obstruct(rng, scenery, image, label.space, label.corridor(label.ego), GAUGE)
