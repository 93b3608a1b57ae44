"""Scores of the ego rails, the three-class mask and the safe area."""

from typing import Any

import numpy as np

from perception_nodes.core.arrays import OBSTACLE, Mask
from perception_nodes.core.polylines import between, from_json, polygon_mask
from perception_nodes.data.tallies import (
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
from perception_nodes.rail.data.forks import Fork, forks
from perception_nodes.rail.labels import Label
from perception_nodes.rail.result import BACKGROUND, RAIL, TRACK_AREA

HEADLINES: tuple[str, ...] = ("ego_iou",)
MEANINGS = {
    "ego_iou": "IoU of the polygon between the ego rails, averaged over frames.",
    "reach": "Share of the true ego track's rows that the ego rails cover.",
    **SAFE_WAY_MEANINGS,
    "switch_right": "Share of frames whose nearest facing switch is read right, of those that show its blades.",
    "switch_wrong": "Share of those frames in which it is read wrong; the rest are unknown. Lower is better.",
    "switches_overrun": "Share of frames with a facing switch whose safe area takes the wrong route. Lower is better.",
    "rail_iou": "IoU of the mask's rails with rails 6 % of the gauge wide.",
    "track_iou": "IoU of the mask's track area.",
    "mask_miou": "Mean IoU of the mask's three classes, or of two where not all tracks are labelled.",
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
        **_switch_tallies(output.record["switches"], safe, label),
    }
    rail, track = label.shares()
    classes = BACKGROUND - (track >= 0.5).astype(np.uint8) - (rail >= 0.5)
    judged = (label.space != OBSTACLE) | (classes == BACKGROUND) if label.all_tracks else classes != BACKGROUND
    return tallies | {
        name: iou((output.maps["mask"] == c) & judged, (classes == c) & judged)
        for c, name in CLASS_NAMES.items()
        if label.all_tracks or c != BACKGROUND  # Where tracks may be unlabelled, no pixel is known to be background.
    }


def _switch_tallies(switches: list[dict[str, Any]], safe: Mask, label: Label) -> Tallies:
    """Judge the nearest facing switch whose blades are in view, and the safe area at all of them."""
    on_route = [fork for fork in forks(label) if fork.on_route]
    ego = label.corridor(label.ego) if label.ego else None
    # A safe area that strays from the ego track by a quarter of the gauge has taken the other route.
    strays = [
        (fork.branch.across(safe & (ego.coverage(label.size) == 0)).sum(axis=1) > fork.branch.widths / 4).any()
        for fork in on_route
        if ego
    ]
    tallies = {"switches_overrun": ratio(any(strays), bool(on_route))}
    if truth := _nearest_direction(on_route, label):
        said = switches[0]["direction"] if switches else "unknown"
        tallies["switch_right"] = ratio(said == truth)
        tallies["switch_wrong"] = ratio(said not in ("unknown", truth))
    return tallies


def _nearest_direction(on_route: list[Fork], label: Label) -> str | None:
    """The branches say which way a switch is set. Where they are not drawn, its box on the ego track may."""
    if on_route:
        return on_route[0].direction if on_route[0].blades_in_view else None
    boxes = [box for box in label.switch_boxes if label.ego and box.lies_on(label.ego)]
    nearest = max(boxes, key=lambda box: box.corners[1, 1], default=None)
    return nearest.direction if nearest and nearest.direction != "unknown" else None


def summarise(totals: Tallies) -> dict[str, float]:
    figures = quotients(totals)
    classes = [figures[name] for name in CLASS_NAMES.values() if name in figures]
    figures.pop("background_iou", None)
    return figures | ({"mask_miou": float(np.mean(classes))} if classes else {})
