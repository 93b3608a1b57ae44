"""Rail labels: the two rails of each track."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from perception_nodes.core.arrays import IGNORE, Image, Mask, Points, size_of
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import draw_line, from_json, to_json, x_at
from perception_nodes.data import labels
from perception_nodes.data.entries import Record
from perception_nodes.data.labels import near_to_far, read_map
from perception_nodes.data.warp import AffineWarp
from perception_nodes.rail.data import data_sets, labelme
from perception_nodes.rail.result import BACKGROUND, MIRRORED, RAIL

RAIL_WIDTH_GAUGES = 0.06
MASK_TALLIES = ("rail_iou", "track_iou", "background_iou")  # They do not depend on the route.


@dataclass(frozen=True)
class Track:
    ego: bool
    left: Points  # Both rails run from near to far.
    right: Points


@dataclass(frozen=True)
class SwitchBox:
    """A box around the blades of a facing switch."""

    corners: Points  # These are its top left and its bottom right.
    direction: str

    @classmethod
    def around(cls, points: Points, direction: str) -> SwitchBox:
        if direction not in MIRRORED or len(points) < 2:
            raise ValueError(f"a switch needs a box, and one of the directions {', '.join(MIRRORED)}")
        return cls(np.array([points.min(axis=0), points.max(axis=0)]), direction)

    def lies_on(self, track: Track) -> bool:
        x, y = self.corners.mean(axis=0, keepdims=True).T
        return bool(x_at(track.left, y) < x < x_at(track.right, y))


@dataclass
class Label(labels.Label):
    tracks: list[Track]
    all_tracks: bool = True  # Otherwise other tracks may be unlabelled.
    ego_known: bool = True  # Otherwise the ego track may be any of the tracks, or missing from them.
    classes: Mask | None = None  # This is the three-class mask, where it was labelled apart from the rails.
    all_branches: bool = False  # Other tracks may be missing, but none that leaves the ego track is.
    switch_boxes: list[SwitchBox] = field(default_factory=list)

    @property
    def switches_known(self) -> bool:
        return self.ego_known and (self.all_tracks or self.all_branches)

    def judges(self, tally: str) -> bool:
        return self.ego_known or tally in MASK_TALLIES

    vocabulary, data_set = labelme.VOCABULARY, staticmethod(data_sets.read)

    @classmethod
    def parse(cls, record: Record, folder: Path, space: Mask) -> Label:
        tracks = [Track(bool(t["ego"]), _rail(t["left"]), _rail(t["right"])) for t in record["tracks"]]
        if sum(track.ego for track in tracks) > 1:
            raise ValueError("more than one track is marked ego")
        classes = read_map(folder, record["track_mask"], size_of(space)) if "track_mask" in record else None
        if classes is not None and classes.max() > BACKGROUND:
            raise ValueError("track_mask holds values other than 0, 1 and 2")
        known = bool(record.get("all_tracks", True)), bool(record.get("ego_known", True))
        boxes = [SwitchBox.around(from_json(s["box"]), s["direction"]) for s in record.get("switches", [])]
        return cls(space, tracks, *known, classes, bool(record.get("all_branches", False)), boxes)

    def record(self) -> Record:
        tracks = [{"ego": t.ego, "left": to_json(t.left), "right": to_json(t.right)} for t in self.tracks]
        record = {"tracks": tracks, "all_tracks": self.all_tracks, "ego_known": self.ego_known}
        record |= {"all_branches": True} if self.all_branches else {}
        if self.switch_boxes:
            record["switches"] = [{"box": to_json(s.corners), "direction": s.direction} for s in self.switch_boxes]
        return record if self.classes is None else {**record, "track_mask": self.classes}

    def warped(self, warp: AffineWarp) -> Label:
        order = -1 if warp.mirrored else 1
        tracks = [Track(t.ego, *(warp.points(t.left), warp.points(t.right))[::order]) for t in self.tracks]
        classes = None if self.classes is None else warp.classes(self.classes, BACKGROUND)
        boxes = [
            SwitchBox.around(warp.points(box.corners), MIRRORED[box.direction] if warp.mirrored else box.direction)
            for box in self.switch_boxes
        ]
        return replace(self, space=warp.classes(self.space, IGNORE), tracks=tracks, classes=classes, switch_boxes=boxes)

    def draw(self, canvas: Image) -> None:
        if self.classes is not None:
            canvas[self.classes == RAIL] = 255
        for track in self.tracks:
            for rail in (track.left, track.right):
                draw_line(canvas, rail, (255, 255, 255), self.size[0] / 500)

    @property
    def ego(self) -> Track | None:
        return next((track for track in self.tracks if track.ego), None)

    def corridor(self, track: Track) -> Corridor:
        return Corridor.of(track.left, track.right, self.size[1])

    def shares(self) -> tuple[Mask, Mask]:
        """The share of each pixel that is rail, and that is rail or lies between a track's rails."""
        if self.classes is not None:
            return (self.classes == RAIL).astype(np.float32), (self.classes != BACKGROUND).astype(np.float32)
        rails, tracks = np.zeros((2, *self.space.shape), np.float32)
        for way in map(self.corridor, self.tracks):
            np.maximum(tracks, way.coverage(self.size), out=tracks)
            half = np.maximum(way.widths * RAIL_WIDTH_GAUGES, self.size[0] / 448) / 2
            for x in (way.left, way.right):
                np.maximum(rails, Corridor(way.rows, x - half, x + half).coverage(self.size), out=rails)
        return rails, np.maximum(rails, tracks)


def _rail(points: object) -> Points:
    rail = from_json(points)
    if len(rail) < 2:
        raise ValueError("a rail needs at least two points")
    return near_to_far(rail)
