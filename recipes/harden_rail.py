"""Find the training frames that a rail model gets wrong, and fine-tune it on them once more.

    python recipes/harden_rail.py DATA PREPARED taught.onnx rail.onnx

PREPARED is the folder that teach_rail.py has worked in.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from label_track import drive_frames
from teach_rail import CREDITS, SHARES, Frames, rendered_roads

from perception_nodes import RailDetector
from perception_nodes.core.arrays import IGNORE, Image
from perception_nodes.core.images import resize
from perception_nodes.core.labels import read_labels, write_labels
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.rail.labels import Label, Track
from perception_nodes.rail.look import RailMaps
from perception_nodes.teacher.adaptation import make_careful
from perception_nodes.training.loop import Schedule
from perception_nodes.training.run import Data, load_model, train

HARD_SHARES = {"hard_roads": 11, "hard_track": 9}
RENDERED_SHARE = 0.38
ROAD_NUMBERS = range(1000, 3400)
MIN_TRACK_SCORE, MIN_TRACK_CELLS = 0.03, 100  # A road is hard if so many cells score this much for track.
MIN_OBSTACLE_SCORE = 0.12  # A clear track is hard if it scores this much anywhere.
# These are all frames of the stretches that label_track.py gives to training. Their track is clear throughout.
STRETCHES: dict[str, Iterable[int]] = {
    "station": range(200, 690),
    "suburban": [*range(329, 600), *range(660, 724), *range(747, 900)],
}
CAUTION = 0.4  # This is added to the logit of `blocked`. It was chosen on validation frames, against overruns.


def maps_of(detector: RailDetector, image: Image) -> RailMaps:
    return RailMaps.of(detector.backend(resize(image, detector.backend.card.preprocessing.size)))


def hard_roads(detector: RailDetector, assets: Assets) -> Frames:
    for image, label in rendered_roads(assets, ROAD_NUMBERS):
        if np.count_nonzero(maps_of(detector, image).reachable > MIN_TRACK_SCORE) >= MIN_TRACK_CELLS:
            yield image, label


def hard_track(detector: RailDetector, data: Path) -> Frames:
    """The rails are the model's own. Training takes an unlabelled track bed for clear."""
    for image in (resize(each, (640, 360)) for each in drive_frames(data, STRETCHES)):
        result = detector(image)
        if result.limit.cause == "obstacle" and not result.switches:
            track = Track(True, result.left_rail, result.right_rail)
            label = Label(np.full(image.shape[:2], IGNORE, np.uint8), [track], all_tracks=False, all_branches=True)
            if result.safe_area.size == 0 or result.safe_area[:, 1].min() > np.percentile(track.left[:, 1], 25):
                yield image, label


def main(data: Path, prepared: Path, start: Path, out: Path, steps: int) -> None:
    folder = prepared / "taught"
    # The bed check would hide the very faults that are looked for.
    detector = RailDetector(model=start, obstacle_threshold=MIN_OBSTACLE_SCORE, bed_check=False)
    write_labels(folder / "hard_roads.jsonl", hard_roads(detector, Assets(folder / "scenery")), ".jpg")
    write_labels(folder / "hard_track.jsonl", hard_track(detector, data))
    shares = SHARES | HARD_SHARES
    sets = [read_labels(folder / f"{name}.jsonl", Label) for name in shares]
    lessons = Data(sets, RENDERED_SHARE, list(shares.values()), folder / "scenery", CREDITS)
    schedule = Schedule(0, steps, 16, 2.5e-4, 0, "cpu", fine_tuning=True)
    train(*load_model("rail", start), lessons, schedule, folder / "hardened.onnx")
    make_careful("rail", folder / "hardened.onnx", CAUTION, out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("data", "prepared", "start", "out"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--steps", type=int, default=2400)
    options = parser.parse_args()
    main(options.data, options.prepared, options.start, options.out, options.steps)
