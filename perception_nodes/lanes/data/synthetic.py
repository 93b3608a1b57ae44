"""Rendered roads with exact labels."""

import numpy as np

from perception_nodes.core.arrays import Array, Image, Size
from perception_nodes.data.synthetic.assets import Assets, grain
from perception_nodes.data.synthetic.ground import DISTANCES, Ground, Viewpoint, winding
from perception_nodes.data.synthetic.paint import blend, colour, shade
from perception_nodes.data.synthetic.stage import Stage
from perception_nodes.lanes.data.augmentation import add_bonnet
from perception_nodes.lanes.data.tours import render_tour
from perception_nodes.lanes.data.world import FAR_END_SHARE, LABELLED_LANES
from perception_nodes.lanes.labels import Label

SPEED = 20.0  # m/s
FIRST_TOUR_SEED = 1_000_000


def render(seed: int, size: Size, assets: Assets, time: float = 0.0) -> tuple[Image, Label]:
    """One seed is one drive; `time` is seconds into it.

    Seeds below FIRST_TOUR_SEED give main roads. From there on, three in five are tours, with tight bends.
    """
    if seed >= FIRST_TOUR_SEED and seed % 5 < 3:
        return render_tour(seed, size, assets, time)
    rng = np.random.default_rng(seed)
    travelled, lane = SPEED * time, rng.uniform(2.9, 3.9)
    lines = (np.arange(-rng.integers(0, 4), rng.integers(0, 4) + 2) - 0.5) * lane
    changing = rng.random() < 0.2 and len(lines) > 2
    weave = np.sin(rng.uniform(0, 2 * np.pi) + 0.5 * time)
    offset = (0.5 + 0.45 * weave) * lane * (1 if lines[-1] > lane else -1) if changing else 0.45 * weave
    route = winding(rng, travelled, 90) - offset + rng.normal(0, 0.03) * DISTANCES
    ground = Ground(Viewpoint.random(rng, size, (1.0, 2.6), (42, 105)), route, travelled, rng.normal(0, 6e-5))
    stage = Stage(rng, ground, assets)
    # Outer lanes differ in width, as where an exit opens.
    for side in () if changing else (-1, 1):
        lines[side * lines > lane] += side * lane * rng.triangular(-0.15, 0, 0.3)

    left, right = lines[0] - rng.choice([0.25, 0.6, 2.5]), lines[-1] + rng.choice([0.25, 0.6, 2.5])
    tone = _surface(stage, lines, left, right)
    _markings(stage, lines, tone)
    stage.cast_shadows()
    stage.line_with_walls(left, right)
    centres = (lines[:-1] + lines[1:]) / 2
    beside = rng.choice(centres) - offset
    if rng.random() < 0.3 and 0.7 * lane < abs(beside) < 1.5 * lane:
        stage.alongside(beside + offset - 1.25 * np.sign(beside), rng.uniform(7, 25))
    for _ in range(rng.choice([0, 1, 3, 6, 9])):
        stage.place("vehicles", rng.choice(centres) + rng.normal(0, 0.25), rng.uniform(7, 90), rng.uniform(0.9, 1))
    if rng.random() < 0.2:
        stage.place(str(rng.choice(["people", "things"])), rng.normal(0, 1.5), rng.uniform(6, 35))
    image = stage.finish()

    keep = lane / ground.pixel_width > FAR_END_SHARE * size[0]
    labelled = [ground.line(x, keep) for x in lines if abs(x - offset) < LABELLED_LANES * lane]
    visible = [line[(line[:, 0] >= 0) & (line[:, 0] < size[0])] for line in labelled]
    rows = np.arange(min(16, 72 * ground.top // size[1]), 72) * size[1] / 72
    label = Label(stage.space, [line for line in visible if len(line) > size[1] / 40], rows)
    if rng.random() < 0.25:
        add_bonnet(rng, assets, image, label)
    return image, label


def _surface(stage: Stage, lines: Array, left: float, right: float) -> float:
    """Asphalt or concrete with its tyre tracks, patches and seams. Returns its grey level."""
    rng, ground = stage.rng, stage.ground
    base = colour(rng, 45, 165, 0.035)
    if rng.random() < 0.4:  # kerb and pavement
        pavement = ground.band(ground.layer(), (left + right) / 2, right - left + rng.uniform(0.4, 5))
        blend(stage.floor, ground.texture(grain(rng, colour(rng, 70, 190, 0.05), 0.08), 0.03), pavement)
    road = ground.texture(grain(rng, base, rng.uniform(0.01, 0.09)), rng.uniform(0.01, 0.04), rng.uniform(1, 8))
    gain = 1 + rng.uniform(0, 0.07) * stage.mottle(0.08, rng.uniform(3, 40))
    gain += rng.normal(0, 0.04) * np.cos(ground.lateral * np.float32(4 * np.pi / (lines[1] - lines[0])))
    for _ in range(rng.integers(0, 3)):  # resurfaced lanes and patches
        patch = ground.dashes(rng.uniform(30, 90), rng.uniform(3, 30)) if rng.random() < 0.5 else 1.0
        where = rng.choice(lines) + rng.choice([-0.5, 0.5]) * (lines[1] - lines[0]) + rng.normal(0, 0.2)
        gain += rng.normal(0, 0.17) * ground.band(ground.layer(), where, lines[1] - lines[0], patch)
    seams = ground.layer()
    if rng.random() < 0.5:
        beside = rng.normal(0, 0.25)
        for x in [*(lines + beside), rng.uniform(left, right)]:
            ground.band(seams, x + 0.02 * np.sin(ground.along), rng.uniform(0.015, 0.05), rng.uniform(0.1, 0.6))
        gain -= rng.uniform(0, 0.4) * ground.dashes(rng.uniform(4, 15), 0.06)[:, None]
    shade(road, gain - seams)
    stage.pave(road, ground.band(ground.layer(), (left + right) / 2, right - left))
    return float(base.mean())


def _markings(stage: Stage, lines: Array, tone: float) -> None:
    rng, ground = stage.rng, stage.ground
    white, yellow = ground.layer(), ground.layer()
    period, width = rng.uniform(5, 15), rng.uniform(0.09, 0.19)
    dash, studs = period * rng.uniform(0.22, 0.6), rng.random() < 0.2
    for index, x in enumerate(lines):
        outer = index in (0, len(lines) - 1)
        layer = yellow if rng.random() < (0.35 if index == 0 else 0.08) else white
        solid = rng.random() < (0.85 if outer else 0.15)
        pattern = np.ones(len(ground.rows)) if solid else ground.dashes(period, dash, rng.uniform(0, period))
        if studs and not solid:  # raised dots over what is left of the paint
            pattern = pattern * np.maximum(np.minimum(1, 2 * ground.dashes(1.2, 0.12)), rng.uniform(0, 0.4))
        for shift in (-width, width) if rng.random() < 0.12 else (0,):
            ground.band(layer, x + shift, width * rng.choice([1, 1, 1, 1.7]), pattern * rng.uniform(0.6, 1))
    if rng.random() < 0.3:  # arrows and lettering, which are not lines
        centre, near = (
            rng.choice(lines[:-1]) + (lines[1] - lines[0]) / 2,
            40 - (ground.travelled + rng.uniform(0, 45)) % 45,
        )
        if rng.random() < 0.5:
            ground.band(white, centre, 0.15, ground.stretch(near, near + 3))
            ground.band(
                white, centre, np.clip(near + 5 - ground.distance, 0, 2) * 0.4, ground.stretch(near + 3, near + 5)
            )
        else:
            for x in np.arange(-1, 1.1, rng.uniform(0.3, 1)):
                ground.band(white, centre + x, rng.uniform(0.1, 0.45), ground.stretch(near, near + 2.5))
    wear = np.clip(1 - rng.uniform(0, 0.45) * (1 + stage.mottle(0.015, 4)), 0.15, 1)
    light = min(255, tone + rng.uniform(45, 160))
    blend(stage.floor, np.full(3, light), white * wear)
    blend(stage.floor, light * np.array([rng.uniform(0.15, 0.6), 0.82, 1]), yellow * wear)
