"""ODS and OIS, and the scores of the edge mask, the outlines and the safe area."""

import cv2
import numpy as np

from perception_nodes.core.arrays import IGNORE, NOT_SKY, OBSTACLE, SKY, Array, Mask
from perception_nodes.core.polylines import from_json, polygon_mask
from perception_nodes.data.tallies import (
    BOTH_SIDES_MEANINGS,
    Output,
    Tallies,
    false_stop,
    iou,
    per_frame,
    quotients,
    ratio,
    share,
)
from perception_nodes.edges.labels import Label
from perception_nodes.edges.matching import Matcher, thin
from perception_nodes.edges.thinning import suppress_non_maxima

HEADLINES: tuple[str, ...] = ("ods", "safe_coverage", "mask_recall", "nearness_order")
MEANINGS = {
    "ods": "Boundary F-measure of the strength map, at the best threshold for the set.",
    "ois": "Boundary F-measure at the best threshold for each frame.",
    "mask_f": "Boundary F-measure of the mask.",
    "mask_recall": "Share of the labelled edge pixels that the mask finds.",
    "marked": "Share of all pixels that the mask marks.",
    "safe_precision": "Share of the safe area that is sky.",
    "safe_coverage": "Share of the largest patch of sky that is in the safe area, averaged over frames.",
    **BOTH_SIDES_MEANINGS,
    "outline_iou": "IoU of what the obstacle outlines enclose with the labelled obstacles.",
    "nearness_order": "Share of pixel pairs whose depths differ by a quarter that nearness puts in the right order.",
}
DEPTH_PAIRS, MIN_DEPTH_RATIO = 20_000, 1.25
MAX_OVERLAP_SHARE = 0.005  # Labels are coarse along the skyline, so this share of a safe area may lie beyond it.
MIN_OPEN_SKY_SHARE = 0.05  # A smaller share of the picture is no way through, and missing it is no false stop.
THRESHOLDS = np.arange(1, 10) / 10


def f_measure(counts: Array) -> Array:
    """From `Matcher.counts`, along the last axis."""
    return _harmonic(*_recall_precision(counts))


def _recall_precision(counts: Array) -> tuple[Array, Array]:
    return counts[..., 0] / np.maximum(counts[..., 1], 1), counts[..., 2] / np.maximum(counts[..., 3], 1)


def _harmonic(recall: Array, precision: Array) -> Array:
    return np.asarray(2 * recall * precision / np.maximum(recall + precision, 1e-12))


def boundary_tallies(strength: Mask, matcher: Matcher, thresholds: Array = THRESHOLDS) -> Tallies:
    curve = np.array([matcher.counts(thin(strength >= 255 * threshold)) for threshold in thresholds])
    return {"curve": curve, "best": curve[f_measure(curve).argmax()]}


def score(output: Output, label: Label) -> Tallies:
    tallies: Tallies = {}
    if label.annotators:
        matcher, mask = Matcher(label.annotators), output.maps["mask"] > 0
        counts = matcher.counts(thin(mask))
        tallies |= {"mask_recall": counts[:2], "marked": ratio(mask.mean())}
        # Where only some objects are outlined, another edge is not a mistake.
        if not label.partial:
            tallies |= {"mask": counts, **boundary_tallies(suppress_non_maxima(output.maps["strength"]), matcher)}
    # A model without nearness gives none, or through a node an empty one.
    if label.depth is not None and np.size(output.maps.get("nearness", ())):
        tallies["nearness_order"] = per_frame(_ordered_pairs(output.maps["nearness"], label.depth))
    known = label.space != IGNORE
    if known.any():
        safe, sky = output.safe_mask(label.size), label.space == SKY
        coverage, solid = share(safe, _largest(sky)), known & ~sky
        tallies |= {"safe_precision": share(sky, safe & known), "safe_coverage": per_frame(coverage)}
        tallies["obstacles_overrun"] = ratio((safe & solid).sum() > MAX_OVERLAP_SHARE * safe.sum(), solid.any())
        tallies["false_stops"] = false_stop(coverage * (coverage[1] >= MIN_OPEN_SKY_SHARE * sky.size))
        if not (label.space == NOT_SKY).any():
            inside = np.zeros_like(known)
            for obstacle in output.record["obstacles"]:
                inside |= polygon_mask(from_json(obstacle["outline"]), label.size)
            tallies["outline_iou"] = iou(inside & known, label.space == OBSTACLE)
    return tallies


def _ordered_pairs(nearness: Mask, depth: Array) -> Array:
    """A tie counts as wrong."""
    nearness, depth = nearness[depth > 0], depth[depth > 0]
    near, far = np.random.default_rng(0).integers(len(depth) or 1, size=(2, DEPTH_PAIRS if len(depth) else 0))
    return share(nearness[near] > nearness[far], depth[far] >= MIN_DEPTH_RATIO * depth[near])


def _largest(mask: Mask) -> Mask:
    count, patches, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return np.asarray(patches == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()) if count > 1 else mask


def summarise(totals: Tallies) -> dict[str, float]:
    figures = {}
    if "curve" in totals:
        # Like the official scorer, look between the thresholds too.
        curve = totals["curve"]
        steps = np.linspace(0, len(curve) - 1, 100 * (len(curve) - 1) + 1)
        finer = (np.interp(steps, np.arange(len(curve)), values) for values in _recall_precision(curve))
        figures = {"ods": float(_harmonic(*finer).max()), "ois": float(f_measure(totals["best"]))}
    if "mask" in totals:
        figures["mask_f"] = float(f_measure(totals["mask"]))
    return figures | quotients(totals)
