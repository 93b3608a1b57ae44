"""Painting a track plan: ballast, sleepers, rails and the parts of turnouts."""

import numpy as np

from perception_nodes.core.arrays import Array, Mask
from perception_nodes.data.synthetic.assets import grain
from perception_nodes.data.synthetic.ground import DISTANCES
from perception_nodes.data.synthetic.paint import blend, colour, shade
from perception_nodes.data.synthetic.stage import Stage
from perception_nodes.rail.data.layout import GAUGE, HEEL, Plan

RAIL_HEIGHT = 0.17


def lay_track(stage: Stage, plan: Plan) -> None:
    snow = stage.rng.random() < 0.15
    _bed(stage, plan, snow)
    lay_fittings(stage, plan)
    lay_rails(stage, plan, snow)


def _between(stage: Stage, first: float, second: float) -> Array:
    """The share of each row that lies between two places on the line."""
    near, far = sorted((first - stage.ground.travelled, second - stage.ground.travelled))
    return stage.ground.stretch(near, far)


def _bed(stage: Stage, plan: Plan, snow: bool) -> None:
    """Ballast and sleepers, and what may cover them: snow, weeds or a level crossing."""
    rng, ground = stage.rng, stage.ground
    stone = colour(rng, 50, 170, 0.03) * (1 + rng.uniform(0, 0.3) * np.array([-1, -0.2, 0.6]))
    tile = grain(rng, stone, rng.uniform(0.08, 0.45), 1.3)
    ballast = ground.texture(tile, rng.uniform(0.02, 0.05), rng.uniform(1, 5))
    bed, sleepers, dirt = ground.layer(), ground.layer(), ground.layer()
    bed_width, pitch = rng.uniform(3.2, 8), rng.uniform(0.55, 0.7)
    bars = ground.dashes(pitch, rng.uniform(0.18, 0.3))
    # At speed the sleepers blur into the ballast.
    sharpness, rust = rng.choice([1, 1, 0.6, 0.15]), rng.uniform(0, 0.5) * (not snow)
    for way in plan.ways:
        ground.band(bed, way.centre, bed_width, way.present)
        ground.band(sleepers, way.centre, 2.5, way.present * (sharpness * bars + (1 - sharpness) * 0.35))
        ground.band(dirt, way.centre, rng.uniform(0.6, 2.2), way.present * rng.uniform(0, 0.3))
        for side in (-1, 1):
            ground.band(dirt, way.centre + side * GAUGE / 2, 0.45, way.present * rust)
    for turnout, stem in plan.turnouts:  # Turnouts are stained with grease.
        near_blades = (turnout.past(ground.along) > -rng.uniform(0, 4)) & (turnout.spread(ground.along) < 1)
        ground.band(dirt, stem.centre, 2.4, stem.present * near_blades * max(0, rng.uniform(-0.3, 0.65)))
    patchy = stage.mottle(0.03, 2)
    stage.pave(ballast, np.clip(bed * (1 + 0.15 * patchy), 0, 1))
    timber = np.minimum(255, stone * (rng.uniform(0.35, 0.75) if rng.random() < 0.4 else rng.uniform(1.15, 1.8)))
    blend(stage.floor, timber, sleepers * np.clip(rng.uniform(0.3, 1.2) + 0.25 * patchy, 0, 1))
    shadow = ground.dashes(pitch, 0.07, 0.07)[:, None] * (sleepers > 0) * sharpness * rng.uniform(0, 0.6)
    shade(stage.floor, (1 - dirt) * (1 - shadow) * (1 + rng.uniform(0, 0.1) * stage.mottle(0.1, 10)))
    if snow:
        cover = np.clip(rng.uniform(0.5, 3) + 0.6 * stage.mottle(0.06, 6) - 3 * dirt, 0, 1)
        blend(stage.floor, ground.texture(grain(rng, colour(rng, 140, 235, 0.025), 0.03), 0.06, 5), cover)
    elif rng.random() < 0.15:
        weeds = ground.texture(grain(rng, np.array([0.4, 1, 0.8]) * rng.uniform(60, 140), 0.25), 0.03)
        blend(stage.floor, weeds, np.clip(2 * stage.mottle(0.05, 3) + rng.uniform(-2, 1), 0, 1))
    if rng.random() < 0.12:
        near = rng.uniform(0, 40)
        paved = _between(stage, near, near + rng.choice([3, 8, 15, 200]))[:, None]
        road = ground.texture(grain(rng, colour(rng, 50, 170, 0.03), 0.05), 0.03)
        stage.pave(road, np.broadcast_to(paved, bed.shape))


def lay_fittings(stage: Stage, plan: Plan) -> None:
    """Slide plates, rods and point machines. Plain track gets such things too, so they give no switch away."""
    rng, ground = stage.rng, stage.ground
    dark, light = ground.layer(), ground.layer()
    places = [(turnout.toe, stem) for turnout, stem in plan.turnouts]
    for place, stem in [*places, (rng.uniform(0, 120), plan.ways[0])]:
        if rng.random() < 0.75:
            side, layer = int(rng.choice([-1, 1])), light if rng.random() < 0.4 else dark
            for rod in place + rng.uniform(-0.5, 2.5, rng.integers(1, 4)):
                rows = stem.present * _between(stage, rod, rod + rng.uniform(0.06, 0.4))
                ground.band(dark if rng.random() < 0.7 else light, stem.centre + side * 0.5, 2.5, rows)
            box = stem.present * _between(stage, place - 0.3, place + rng.uniform(0.6, 2.5))
            ground.band(layer, stem.centre + side * rng.choice([0, 1.7, 2.1]), rng.uniform(0.3, 0.8), box)
    for turnout, stem in plan.turnouts:
        on_blade = stem.present * (turnout.past(ground.along) > 0) * (turnout.spread(ground.along) < HEEL)
        plates, layer = on_blade * ground.dashes(0.6, 0.18) * rng.uniform(0, 1), light if rng.random() < 0.5 else dark
        for side in (-1, 1):
            ground.band(layer, stem.centre + side * (GAUGE / 2 - 0.2), rng.uniform(0.08, 0.3), plates)
    blend(stage.floor, colour(rng, 5, 45, 0.1), dark)
    blend(stage.floor, colour(rng, 90, 220, float(rng.choice([0.04, 0.3]))), light)


def _extra_rails(stage: Stage, plan: Plan) -> list[tuple[Array, Array]]:
    """Guard rails, and the check and wing rails at each frog: where each lies, and on which rows."""
    rng, along = stage.rng, stage.ground.along
    rails = []
    for way in plan.ways:
        if rng.random() < 0.14:
            start, length, inset = rng.uniform(-10, 40), rng.choice([5, 30, 90]), rng.uniform(0.13, 0.5)
            # Their ends bend towards the middle.
            nose = np.clip(np.minimum(along - start, start + length - along) / rng.choice([0.1, 3, 6]), 0, 1)
            rows = way.present * _between(stage, start, start + length)
            sides = (-1, 1) if rng.random() < 0.75 else (rng.choice([-1, 1]),)
            rails += [(way.centre + side * (GAUGE / 2 - inset) * nose, rows) for side in sides]
    for turnout, stem in plan.turnouts:
        spread = turnout.spread(along)
        through = stem.centre - turnout.side * spread * turnout.diverts
        at_frog, wings = np.abs(spread - GAUGE) < 0.22, (spread > GAUGE) & (spread < GAUGE + 0.2)
        for rail, inward, rows in (
            (-GAUGE / 2, 0.12, at_frog),
            (spread + GAUGE / 2, -0.12, at_frog),
            (GAUGE / 2, -0.12, wings),
            (spread - GAUGE / 2, 0.12, wings),
        ):
            rails.append((through + turnout.side * (rail + inward), stem.present * rows))
    return rails


def lay_rails(stage: Stage, plan: Plan, snow: bool) -> None:
    rng, ground = stage.rng, stage.ground
    webs, heads, shine = ground.layer(), ground.layer(), ground.layer()
    head, band, cast = rng.uniform(0.06, 0.08), rng.uniform(0.4, 1), rng.normal(0, 0.05)
    camera = -np.interp(ground.distance[-1], DISTANCES, ground.route)
    gleam = np.clip(rng.uniform(0.7, 1.2) + rng.uniform(0, 0.3) * np.sin(ground.along / rng.uniform(2, 12)), 0, 1)
    clips = ground.dashes(0.6, 0.15) * rng.uniform(0, 0.8) * (not snow)

    def rail(x: Array, rows: Array, polish: Array | float, width: Array | float = 1.0) -> None:
        # The foot lies below the head, so it shows on the side that faces the camera.
        flank = np.clip((camera - x) * RAIL_HEIGHT / ground.viewpoint.height, -0.4, 0.4) * (0.3 if snow else 1)
        ground.band(webs, x + (flank + cast) / 2, np.abs(flank) + abs(cast) + (0.07 if snow else 0.14), rows)
        ground.band(webs, x + flank, 0.34, rows * clips)
        ground.band(heads, x, head * width, rows)
        ground.band(shine, x, head * width * band, rows * gleam * polish)

    for way in plan.ways:
        # The route that is set is not always the one that is used most.
        polish = min(1, rng.uniform(0.55 if way is plan.ways[0] else 0.3, 1.2))
        for side in (-1, 1):
            shift, width = way.blades.get(side, (0.0, 1.0))
            rail(way.centre + side * GAUGE / 2 + shift, way.present, polish, width)
    worn = float(rng.choice([0, 0, 0.3, 0.7]))
    for x, rows in _extra_rails(stage, plan):
        rail(x, rows, worn)
    _paint_steel(stage, webs, heads, shine, snow)


def _paint_steel(stage: Stage, webs: Mask, heads: Mask, shine: Mask, snow: bool) -> None:
    rng, level = stage.rng, float(np.median(stage.floor[-1]))
    rust = np.array([0.7, 0.82, 1]) ** rng.uniform(0, 2) * min(level, 110) * rng.uniform(0.15, 0.8)
    blend(stage.floor, rust, webs * rng.uniform(0.65, 1))
    blend(stage.floor, np.minimum(rust * rng.uniform(1.4, 2.2) + 14, 255), heads)
    if rng.random() < (0.3 if snow else 0.85):
        blend(stage.floor, colour(rng, min(level + 25, 220), min(255, level + 170), 0.04), shine)
