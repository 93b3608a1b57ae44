"""Measure how far the rail detector calls straight, rendered track safe, and whether a person there stops it.

python tools/score_reach.py --scenes 30
"""

import argparse

import numpy as np

from perception_nodes import RailDetector
from perception_nodes.core.arrays import Image
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.ground import DISTANCES, Ground, Viewpoint
from perception_nodes.data.synthetic.stage import Stage
from perception_nodes.rail.data.layout import Plan, Way
from perception_nodes.rail.data.trackwork import lay_track

SIZE, FOV_DEGREES = (1920, 1080), 50


def straight_track(seed: int, person_metres: float | None = None) -> tuple[Image, Ground]:
    rng, focal = np.random.default_rng(seed), SIZE[0] / 2 / np.tan(np.radians(FOV_DEGREES / 2))
    viewpoint = Viewpoint(SIZE, focal, rng.uniform(2, 3.5), rng.uniform(0.03, 0.1))
    ground = Ground(viewpoint, np.full_like(DISTANCES, rng.uniform(-0.5, 0.5)), 0.0)
    stage = Stage(rng, ground, Assets())
    lay_track(stage, Plan([Way(np.zeros(len(ground.rows)), np.ones(len(ground.rows), bool))]))
    if person_metres:
        stage.place("people", 0.0, person_metres)
    return stage.finish(), ground


def safe_metres(detector: RailDetector, image: Image, ground: Ground) -> float:
    rows = detector(image).safe_area[:, 1]
    return float(np.interp(rows.min(), ground.rows, ground.distance)) if len(rows) else 0.0


def main(first: int, scenes: int, model: str) -> None:
    detector, one_look, rows = RailDetector(model=model), RailDetector(model=model, far_look=False), []
    for seed in range(first, first + scenes):
        clear = straight_track(seed)
        reach = safe_metres(detector, *clear)
        # The renderer's obstacles come round again at 134 m.
        person = float(np.clip(0.9 * reach, 10, 130))
        rows.append(
            [safe_metres(one_look, *clear), reach, safe_metres(detector, *straight_track(seed, person)) > person]
        )
    near, far, overrun = np.array(rows).T
    print(f"median safe distance: {np.median(near):.0f} m with one look, {np.median(far):.0f} m with two")
    print(f"90 m or more in {np.sum(far >= 90)} of {scenes}; a person near its end is overrun in {overrun.sum():.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=60_000, help="the first scene")
    parser.add_argument("--scenes", type=int, default=30)
    parser.add_argument("--model", default="", help="by default the shipped one")
    options = parser.parse_args()
    main(options.seed, options.scenes, options.model)
