"""Trying a model on frames that have no labels, with the teacher's safe area for the truth."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from perception_nodes.core.arrays import GROUND, OBSTACLE, Image, Mask, size_of
from perception_nodes.core.polylines import polygon_mask
from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.data.synthetic.intrusions import stand_something
from perception_nodes.data.tallies import MIN_USEFUL_COVERAGE
from perception_nodes.io.progress import progress
from perception_nodes.tasks import AnyDetector

PASTED = 300  # About this many obstacles are tried; with few, chance would decide whether overruns rise.
MIN_WAY_SHARE = 0.04  # Obstacles are pasted where the way has at least this share of the picture's width.
OVERRUN_SHARE = 0.02  # A safe area that covers more of an obstacle overruns it.
STANDING_MARGIN_SHARE = 0.015  # The teacher's outlines are uncertain by this share of the picture's width.


@dataclass
class Counts:
    frames: int = 0
    empty: int = 0  # These frames have no safe area.
    clear: int = 0  # The teacher finds a safe area in these.
    false_stops: int = 0  # The model's covers less than half of that.
    stops: int = 0  # These frames have a false stop, or no safe area.
    pasted: int = 0
    pasted_overrun: int = 0
    real_overrun: int = 0  # In these frames the safe area lies on something that the teacher sees standing.


def save_case(path: Path, image: Image, clear: Mask, standing: Mask) -> None:
    margin = 2 * round(STANDING_MARGIN_SHARE * image.shape[1] / 2) + 1
    core = cv2.erode(standing.view(np.uint8), np.ones((margin, margin), np.uint8)).view(bool)
    np.savez(path, image=image, clear=clear, standing=core & ~clear)


def try_model(detector: AnyDetector, cases: list[Path], assets: Assets, way_metres: float) -> Counts:
    """Every model meets the same pasted obstacles."""
    counts, rng = Counts(), np.random.default_rng(0)

    def safe_in(image: Image) -> Mask:
        return polygon_mask(detector(image).safe_area, size_of(image))

    for path in progress(cases, len(cases), "trying"):
        with np.load(path) as case:
            image, clear, standing = case["image"], case["clear"], case["standing"]
        safe, widths = safe_in(image), clear.sum(1)
        counts.frames += 1
        counts.empty += not safe.any()
        counts.real_overrun += bool((safe & standing).any())
        is_false_stop = bool(clear.any() and safe[clear].mean() < MIN_USEFUL_COVERAGE)
        counts.clear += bool(clear.any())
        counts.false_stops += is_false_stop
        counts.stops += is_false_stop or not safe.any()
        rows = np.flatnonzero(widths >= MIN_WAY_SHARE * image.shape[1])
        for row in rng.choice(rows, math.ceil(PASTED / len(cases))) if len(rows) else []:
            obstructed, space = image.copy(), np.full(clear.shape, GROUND, np.uint8)
            foot = float(np.quantile(np.flatnonzero(clear[row]), rng.uniform(0.2, 0.8))), float(row)
            stand_something(rng, assets, obstructed, space, foot, widths[row] / way_metres)
            if (obstacle := space == OBSTACLE).any():
                counts.pasted += 1
                counts.pasted_overrun += bool(safe_in(obstructed)[obstacle].mean() > OVERRUN_SHARE)
    return counts
