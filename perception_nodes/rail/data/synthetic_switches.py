"""Close-ups of rendered switches: the few pixels of a frame that a patch is cut from."""

import numpy as np

from perception_nodes.core.arrays import Image
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.ground import DISTANCES, Ground, Viewpoint, winding
from perception_nodes.data.synthetic.stage import Stage
from perception_nodes.rail.data import builds
from perception_nodes.rail.data.clutter import cast_spot, lay_cables
from perception_nodes.rail.data.layout import GAUGE, plan
from perception_nodes.rail.data.synthetic import label_of
from perception_nodes.rail.data.trackwork import lay_track
from perception_nodes.rail.labels import Label
from perception_nodes.rail.switch_patches import MIN_GAUGE_PIXELS

SLAB_SHARE = 0.35
TRAILING_SHARE = 0.2  # Much of a trailing switch looks like facing blades, so the classifier must see many.
TRAILING_PASSED_METRES = -10, 30  # The close-up is of a place this far beyond such a switch's frog.
FRAME_WIDTHS_PIXELS = 320, 1920  # A close-up is as soft as a frame of such a width that it is cut from.


def render(seed: int, assets: Assets) -> tuple[Image, Label]:
    rng = np.random.default_rng(seed)
    distance, height = rng.uniform(5, 45), rng.uniform(1.5, 3.8)
    gauge = MIN_GAUGE_PIXELS * np.exp(rng.uniform(0, 1.8))
    focal = max(gauge * distance / GAUGE, 150)
    gauge = focal * GAUGE / distance
    size = int(3.6 * gauge) + 16, int(rng.uniform(1, 1.5) * gauge * height / GAUGE) + 8
    # Tilted down until the horizon lies just above the picture, and turned towards the switch.
    pitch = np.arctan((size[1] / 2 + 0.25 * gauge * height / GAUGE) / focal)
    route = winding(rng, 0, 200) + rng.uniform(-0.75, 0.75)
    route -= np.interp(distance, DISTANCES, route) * DISTANCES / distance
    stage = Stage(rng, Ground(Viewpoint(size, focal, height, pitch), route, 0), assets)
    # Some toes have passed out of the picture, which changes what the gaps mean.
    toe = distance if rng.random() < 0.7 else stage.ground.distance[-1] - rng.uniform(0, 12)
    if rng.random() < TRAILING_SHARE:
        tracks = plan(rng, stage.ground.along, 0, distance - rng.uniform(*TRAILING_PASSED_METRES), facing=False)
    else:
        tracks = plan(rng, stage.ground.along, 0, toe if rng.random() < 0.85 else None)
    (builds.lay_slab if rng.random() < SLAB_SHARE else lay_track)(stage, tracks)
    if rng.random() < 0.15:
        builds.lay_power_rails(stage, tracks)
    stage.cast_shadows()
    if rng.random() < 0.16:
        kind = str(rng.choice(["people", "things", "vehicles"]))
        stage.place(kind, rng.normal(0, 1), distance * rng.uniform(0.8, 1.5))
    label = label_of(stage, tracks, np.zeros(size[::-1], bool), 4)
    if label.ego and (way := label.corridor(label.ego)):
        if rng.random() < 0.3:
            lay_cables(rng, stage.image, way)
        if rng.random() < 0.2:
            cast_spot(rng, stage.image, stage.space, way)
    return stage.finish(rng.uniform(*FRAME_WIDTHS_PIXELS)), label
