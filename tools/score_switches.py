"""Score the rail detector on rendered 720p frames that show a facing switch's blades within 30 m, or on far ones.

python tools/score_switches.py --seed 50000 --frames 300 --photos PHOTOS
"""

import argparse
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

from perception_nodes import RailDetector
from perception_nodes.core.arrays import Image, Size
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.tallies import Tallies
from perception_nodes.evaluation.outputs import output_of
from perception_nodes.rail import metrics
from perception_nodes.rail.data import synthetic
from perception_nodes.rail.data.forks import forks
from perception_nodes.rail.labels import Label

NEAR = (1280, 720), (0.0, 30.0)  # These are the picture's size, and the least and the most metres to the switch.
FAR = (1920, 1080), (22.0, 90.0)


def with_switch(seed: int, size: Size, metres: tuple[float, float], assets: Assets) -> tuple[Image, Label] | None:
    with patch.object(synthetic, "label_of", wraps=synthetic.label_of) as labelling:
        image, label = synthetic.render(seed, size, assets)
    ground, on_route = labelling.call_args.args[0].ground, [fork for fork in forks(label) if fork.on_route]
    if not on_route or not on_route[0].blades_in_view:
        return None
    return (
        (image, label) if metres[0] <= np.interp(on_route[0].row, ground.rows, ground.distance) <= metres[1] else None
    )


def frames(first: int, assets: Assets, size: Size, metres: tuple[float, float]) -> Iterator[tuple[Image, Label]]:
    for seed in count(first):
        # A small picture shows cheaply whether the large one is worth drawing.
        if with_switch(seed, (320, 180), metres, assets) and (found := with_switch(seed, size, metres, assets)):
            yield found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=50_000, help="the first scene")
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--photos", type=Path, help="as for `perception render`")
    parser.add_argument("--far", action="store_true", help="switches 22 to 90 m ahead, at 1080p")
    options = parser.parse_args()
    detector, totals = RailDetector(), Tallies()
    for image, label in islice(
        frames(options.seed, Assets(options.photos), *(FAR if options.far else NEAR)), options.frames
    ):
        for name, tally in metrics.score(output_of(detector(image)), label).items():
            totals[name] = totals.get(name, 0) + tally
    for name, value in metrics.summarise(totals).items():
        print(f"{name:<20}{value:.3f}")


if __name__ == "__main__":
    main()
