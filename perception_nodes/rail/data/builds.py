"""Painting track that does not lie on ballast: on a concrete slab, in a tunnel, and flush with a street or a lawn."""

import cv2
import numpy as np

from perception_nodes.core.arrays import Image
from perception_nodes.data.synthetic.assets import grain
from perception_nodes.data.synthetic.paint import blend, colour, shade
from perception_nodes.data.synthetic.stage import Stage
from perception_nodes.rail.data.layout import GAUGE, Plan
from perception_nodes.rail.data.trackwork import lay_fittings, lay_rails


def lay_slab(stage: Stage, plan: Plan) -> None:
    """Concrete with joints, rail seats, stains and perhaps a drain between the rails."""
    rng, ground = stage.rng, stage.ground
    concrete = colour(rng, 60, 190, 0.04)
    slab, seats, drain, dirt = (ground.layer() for _ in range(4))
    width, seat, drain_width = rng.uniform(2.4, 7), float(rng.choice([0.35, 0.7, 1.1, 1.6])), rng.uniform(0.15, 0.9)
    blocks = ground.dashes(rng.uniform(0.55, 0.75), rng.uniform(0.18, 0.35)) * rng.choice([1, 1, 0.5, 0.1])
    for way in plan.ways:
        ground.band(slab, way.centre, width, way.present)
        ground.band(drain, way.centre, drain_width, way.present)
        for side in (-1, 1):
            ground.band(seats, way.centre + side * GAUGE / 2, seat, way.present * blocks)
            ground.band(dirt, way.centre + side * GAUGE / 2, rng.uniform(0.3, 0.9), way.present * rng.uniform(0, 0.35))
    stage.pave(ground.texture(grain(rng, concrete, rng.uniform(0.02, 0.12)), 0.03, rng.uniform(1, 6)), slab)
    blend(stage.floor, np.minimum(255, concrete * rng.uniform(0.5, 1.4)), seats)
    joints = slab * ground.dashes(rng.uniform(3, 12), rng.uniform(0.03, 0.4))[:, None] * rng.uniform(0, 0.7)
    stains = np.clip(stage.mottle(rng.uniform(0.03, 0.2), rng.uniform(1, 12)), 0, 2) * rng.uniform(0, 0.22)
    shade(stage.floor, (1 - dirt) * (1 - joints) * (1 - stains) * (1 - drain * max(0, rng.uniform(-0.6, 0.7))))
    lay_fittings(stage, plan)
    lay_rails(stage, plan, snow=False)


def lay_power_rails(stage: Stage, plan: Plan) -> None:
    """A conductor rail beside each track, or a linear motor's reaction rail down its middle."""
    rng, ground = stage.rng, stage.ground
    if rng.random() < 0.5:
        aside, width = 0.0, rng.uniform(0.08, 0.45)
    else:
        aside, width = rng.choice([-1, 1]) * rng.uniform(1.1, 1.55), rng.uniform(0.07, 0.25)
    body, top, gaps = (
        ground.layer(),
        ground.layer(),
        1 - ground.dashes(rng.uniform(5, 60), float(rng.choice([0, 0.2, 4]))),
    )
    for way in plan.ways:
        ground.band(body, way.centre + aside, width + 0.1, way.present * gaps)
        ground.band(top, way.centre + aside, width, way.present * gaps)
    shade(stage.floor, 1 - rng.uniform(0.2, 0.7) * body)
    blend(stage.floor, colour(rng, 40, 230, float(rng.choice([0.03, 0.2]))), top)


def pave_street(stage: Stage, plan: Plan) -> None:
    """Asphalt, setts or a lawn, with road markings, which run like rails and are none."""
    rng, ground = stage.rng, stage.ground
    road = ground.texture(grain(rng, colour(rng, 45, 170, 0.05), rng.uniform(0.03, 0.14)), 0.03, rng.uniform(1, 4))
    stage.pave(road, ground.band(ground.layer(), rng.uniform(-3, 3), rng.uniform(10, 30)))
    paint, lane, first = ground.layer(), rng.uniform(2.8, 3.8), rng.uniform(1.2, 2.2)
    for line in range(-3, 3):
        if rng.random() < 0.5:
            ground.band(
                paint,
                first + line * lane,
                0.14,
                ground.dashes(rng.uniform(4, 12), float(rng.choice([3, 12]))).clip(0, 1),
            )
    if rng.random() < 0.3:  # This is a zebra crossing.
        near = rng.uniform(3, 25)
        paint = np.maximum(paint, (ground.lateral % 1 < 0.5) * ground.dashes(130, 4, -near)[:, None])
    blend(stage.floor, colour(rng, 160, 240, 0.05), paint * rng.uniform(0.4, 1))
    if rng.random() < 0.65:  # The track has a surface of its own, which streets cross.
        grass = np.array([rng.uniform(0.2, 0.6), 1, rng.uniform(0.55, 1.15)]) * rng.uniform(55, 140)
        tile = grain(rng, grass if rng.random() < 0.6 else colour(rng, 60, 170, 0.12), rng.uniform(0.05, 0.3), 1.5)
        strip, width, rows = (
            ground.layer(),
            float(rng.choice([2.1, 3.5, 6])),
            1 - ground.dashes(90, float(rng.choice([0, 15])), rng.uniform(0, 90)),
        )
        for way in plan.ways:
            ground.band(strip, way.centre, width, way.present * rows)
        stage.pave(ground.texture(tile, 0.03, rng.uniform(1, 3)), strip)
    shade(stage.floor, 1 + rng.uniform(0, 0.12) * stage.mottle(0.1, rng.uniform(1, 10)))


def lay_grooved_rails(stage: Stage, plan: Plan) -> None:
    """Rails that lie flush with whatever the ground is: a head, a dark groove inside it, and a seam of filler."""
    rng, ground = stage.rng, stage.ground
    seams, grooves, heads = ground.layer(), ground.layer(), ground.layer()
    seam, groove, head = rng.uniform(0.14, 0.35), rng.uniform(0.035, 0.08), rng.uniform(0.045, 0.07)
    gleam = np.clip(rng.uniform(0.6, 1.1) + rng.uniform(0, 0.3) * np.sin(ground.along / rng.uniform(2, 12)), 0, 1)
    for way in plan.ways:
        for side in (-1, 1):
            shift, share = way.blades.get(side, (0.0, 1.0))
            x = way.centre + side * GAUGE / 2 + shift
            ground.band(seams, x - side * 0.03, seam, way.present)
            ground.band(grooves, x - side * (head + groove) / 2, groove, way.present)
            ground.band(heads, x, head * share, way.present * gleam)
    level = float(np.median(stage.floor[-1]))
    shade(stage.floor, (1 + rng.uniform(-0.35, 0.2) * seams) * (1 - rng.uniform(0.4, 0.85) * grooves))
    steel = min(250, level * rng.uniform(0.45, 0.8) if rng.random() < 0.35 else level + rng.uniform(20, 130))
    blend(stage.floor, colour(rng, steel, steel + 1, 0.05), heads)


def build_tunnel(stage: Stage, left: float, right: float) -> None:
    """A roof, and walls at these lateral positions, with walkways, cables and pipes along them."""
    rng, top = stage.rng, stage.ground.top
    lamps = 1 + rng.uniform(0, 0.5) * np.sin(stage.ground.along / rng.uniform(1, 4))
    shade(stage.floor, (lamps / (1 + (stage.ground.distance / rng.uniform(20, 90)) ** 2))[:, None])
    roof = cv2.resize(stage.assets.texture(rng), (stage.image.shape[1], top))
    stage.image[:top] = cv2.convertScaleAbs(roof, alpha=rng.uniform(0.1, 0.6))
    for lateral in (left, right):
        stage.wall(lateral, rng.uniform(5, 9))
        for base in rng.uniform(0.3, 3.5, rng.integers(4)):
            stage.wall(lateral * 0.98, base + rng.uniform(0.04, 0.2), base=base)
        if rng.random() < 0.5:
            stage.wall(lateral * 0.93, rng.uniform(0.3, 1))
    grey = cv2.cvtColor(cv2.cvtColor(stage.image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    colourful = rng.uniform(0, 0.5)
    cv2.addWeighted(stage.image, colourful, grey, 1 - colourful, 0, stage.image)


def light_like(floor: Image, photograph: Image) -> None:
    """Give a painted ground the sun and shade that lie on a photographed one."""
    light = cv2.blur(photograph, (3, 3)).astype(np.float32) + 8
    floor[:] = cv2.multiply(floor, light / light[len(light) // 3 :].mean(), dtype=cv2.CV_8U)
