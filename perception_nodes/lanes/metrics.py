"""TuSimple's and CULane's scores, and those of the mask and the safe area."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from perception_nodes.core.arrays import IGNORE, Array, Points, Size
from perception_nodes.core.polylines import from_json
from perception_nodes.data.tallies import SAFE_WAY_MEANINGS, Output, Tallies, iou, quotients, ratio, safe_way_tallies
from perception_nodes.lanes.labels import Label
from perception_nodes.lanes.result import line_mask

HEADLINES: tuple[str, ...] = ("accuracy",)
MEANINGS = {
    "accuracy": "TuSimple's accuracy: the share of right rows on each true line.",
    "fp": "TuSimple's share of found lines that match none. Lower is better.",
    "fn": "TuSimple's share of true lines that are missed. Lower is better.",
    "f1": "CULane's F1, with lines 30/1640 of the width wide, matched at an IoU above 0.5.",
    "mask_iou": "IoU of the mask with the true lines, drawn as wide.",
    **SAFE_WAY_MEANINGS,
}
TUSIMPLE_TOLERANCE = 20 / 1280  # This and the next are shares of the picture's width.
CULANE_WIDTH = 30 / 1640


def tusimple(found: list[Array], truth: list[Array], rows: Array, width: int) -> tuple[float, float, float]:
    """Accuracy, FP and FN of one frame. Each lane is an x for each row, negative where absent."""
    if len(found) > len(truth) + 2:
        return 0.0, 0.0, 1.0
    best = []
    for lane in truth:
        seen = lane >= 0
        slope = np.polyfit(rows[seen], lane[seen], 1)[0] if seen.sum() > 1 else 0.0
        tolerance = TUSIMPLE_TOLERANCE * width * np.hypot(1, slope)
        right = [np.where(seen, (x >= 0) & (np.abs(x - lane) < tolerance), x < 0).mean() for x in found]
        best.append(max(right, default=0.0))
    matched = sum(share >= 0.85 for share in best)
    missed = len(truth) - matched
    if len(truth) > 4:
        best.remove(min(best))
        missed = max(0, missed - 1)
    counted = max(1, min(4, len(truth)))
    return sum(best) / counted, (len(found) - matched) / max(1, len(found)), missed / counted


def culane_matches(found: list[Points], truth: list[Points], size: Size) -> int:
    """How many lines match one to one, drawn wide, at an IoU above a half."""
    if not found or not truth:
        return 0
    drawn = [[line_mask([line], size, CULANE_WIDTH).view(bool) for line in lines] for lines in (found, truth)]
    overlaps = np.array([[both / max(1, either) for both, either in (iou(a, b) for b in drawn[1])] for a in drawn[0]])
    return int((overlaps[linear_sum_assignment(overlaps, maximize=True)] > 0.5).sum())


def score(output: Output, label: Label) -> Tallies:
    lines = [from_json(lane["points"]) for lane in output.record["lanes"]]
    # A line wholly outside the labelled rows cannot be judged by them.
    found = [x for x in map(label.sample, lines) if (x >= 0).any() or not label.lines]
    accuracy, fp, fn = tusimple(found, [label.sample(line) for line in label.lines], label.rows, label.size[0])
    # Where the label cannot tell whose lane it is, as with one line only, the safe area is neither right nor wrong.
    safe = output.safe_mask(label.size) & (label.ego_way() != IGNORE)
    votes = int(bool(label.lines))
    return {
        "accuracy": ratio(accuracy * votes, votes),
        "fp": ratio(fp if votes else bool(lines)),
        "fn": ratio(fn * votes, votes),
        "f1": ratio(2 * culane_matches(lines, label.lines, label.size), len(lines) + len(label.lines)),
        "mask_iou": iou(output.maps["mask"] > 0, line_mask(label.lines, label.size) > 0),
        **safe_way_tallies(safe, label.corridor(), label.space),
    }


summarise = quotients
