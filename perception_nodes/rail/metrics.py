"""Scores of the ego rails, the three-class mask and the safe area."""

import numpy as np

from perception_nodes.core.arrays import Array
from perception_nodes.core.labels import OBSTACLE
from perception_nodes.core.polylines import between, from_json, polygon_mask
from perception_nodes.core.scoring import (
    SAFE_WAY_MEANINGS,
    Output,
    Tallies,
    iou,
    per_frame,
    quotients,
    ratio,
    safe_way_tallies,
    share,
)
from perception_nodes.rail.labels import Label
from perception_nodes.rail.result import BACKGROUND, RAIL, TRACK_AREA

HEADLINES = ("ego_iou",)
MEANINGS = {
    "ego_iou": "IoU of the polygon between the ego rails, averaged over frames.",
    "reach": "Share of the true ego track's rows that the ego rails cover.",
    **SAFE_WAY_MEANINGS,
    "switches_overrun": "Share of frames with a facing switch whose safe area passes it. Lower is better.",
    "rail_iou": "IoU of the mask's rails with rails 6 % of the gauge wide.",
    "track_iou": "IoU of the mask's track area.",
    "mask_miou": "Mean IoU of the mask's three classes.",
}
CLASS_NAMES = {RAIL: "rail_iou", TRACK_AREA: "track_iou", BACKGROUND: "background_iou"}


def score(output: Output, label: Label) -> Tallies:
    rails = between(from_json(output.record["left_rail"]), from_json(output.record["right_rail"]))
    found, safe, ego = polygon_mask(rails, label.size), output.safe_mask(label.size), label.ego
    truth = polygon_mask(between(ego.left, ego.right), label.size) if ego else np.zeros_like(found)
    tallies = {
        "ego_iou": per_frame(iou(found, truth)),
        "reach": per_frame(share((found & truth).max(axis=1), truth.max(axis=1))),
        **safe_way_tallies(safe, label.corridor(ego) if ego else None, label.space),
        "switches_overrun": _switches_overrun(safe.max(axis=1), label),
    }
    rail, track = label.shares()
    classes = BACKGROUND - (track >= 0.5).astype(np.uint8) - (rail >= 0.5)
    judged = (label.space != OBSTACLE) | (classes == BACKGROUND) if label.all_tracks else classes != BACKGROUND
    return tallies | {
        name: iou((output.maps["mask"] == c) & judged, (classes == c) & judged) for c, name in CLASS_NAMES.items()
    }


def _switches_overrun(safe_rows: Array, label: Label) -> Array:
    """Whether the safe area goes on to where the routes of a facing switch are a fifth of a gauge apart."""
    if not (branches := label.branches()):
        return ratio(0, 0)
    parted = [way.rows[label.apart(way) > 0.2].max(initial=-1) for way, _ in branches]
    return ratio(safe_rows[: int(max(parted)) + 1].any())


def summarise(totals: Tallies) -> dict[str, float]:
    figures = quotients(totals)
    classes = [figures[name] for name in CLASS_NAMES.values() if name in figures]
    figures.pop("background_iou", None)
    return figures | ({"mask_miou": float(np.mean(classes))} if classes else {})
