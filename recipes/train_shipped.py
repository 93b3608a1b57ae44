"""Train one of the shipped models, from the folder that prepare_data.py fills.

python recipes/train_shipped.py lanes PREPARED lanes.onnx --device cuda --steps 8000
"""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from perception_nodes.core.labels import read_labels
from perception_nodes.rail.switch_reader import SWITCHES
from perception_nodes.tasks import TASKS
from perception_nodes.training.loop import Schedule
from perception_nodes.training.run import Data, starting_point, train

ROADS = "BDD100K, GTSDB, KITTI Road and Udacity, model-labelled"
DRIVES = "RailVision and Rail-Detection drives, model-labelled"
PHOTOS = ["BSDS500", "CamVid", "horizon UAV", "PLD-UAV", ROADS]  # the renderer's textures and cut-outs


@dataclass(frozen=True)
class Recipe:
    shares: dict[str, float]  # by label file
    rendered: float
    batch: int
    rate: float
    credits: list[str]

    def data(self, task: str, folder: Path) -> Data:
        kind = TASKS["rail" if task == SWITCHES else task].offline().label_type
        sets = [read_labels(folder / f"{name}.jsonl", kind) for name in self.shares]
        credits = [*self.credits, *PHOTOS]
        return Data(sets, self.rendered, list(self.shares.values()), folder / "assets", credits)


RECIPES = {
    "lanes": Recipe(
        {"tusimple": 19, "roads": 30, "culane": 5, "streets": 6, "no_lanes": 6},
        *(0.34, 32, 3e-3),
        ["TuSimple", "CULane", "Nordland"],
    ),
    "edges": Recipe(
        {"bsds500": 36, "camvid": 13, "horizon_uav": 8, "wires": 4, "others": 24},
        *(0.15, 24, 4e-3),
        ["TuSimple", "Nordland", DRIVES],
    ),
    "rail": Recipe(
        {"nordland": 19, "winter": 6, "drives": 15, "no_track": 7},
        *(0.53, 32, 3e-3),
        ["Nordland with L4R_NLB labels", DRIVES],
    ),
    SWITCHES: Recipe({"drives": 9, "winter": 1}, 0.6, 96, 3e-3, ["Nordland", DRIVES]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=RECIPES)
    parser.add_argument("prepared", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--start", default="imagenet", help="as for `perception train`")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    task, recipe = options.task, RECIPES[options.task]
    network, card = starting_point(task, options.start)
    schedule = Schedule(0, options.steps, recipe.batch, recipe.rate, (os.cpu_count() or 1) // 2, options.device)
    train(network, card, recipe.data(task, options.prepared), schedule, options.out)


if __name__ == "__main__":
    main()
