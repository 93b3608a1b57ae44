"""Tracks as LabelMe shapes."""

from perception_nodes.core.arrays import Size
from perception_nodes.core.errors import PerceptionError
from perception_nodes.data.entries import Record
from perception_nodes.data.labelme import Flags, Shape, Vocabulary
from perception_nodes.data.labels import obstacle_space
from perception_nodes.rail.data.data_sets import track
from perception_nodes.rail.result import RailResult

EGO, OTHER = "ego rail", "rail"
SWITCHES = {"switch left": "left", "switch right": "right"}


def shapes_of(result: RailResult) -> list[Shape]:
    """Only a switch that was read gets its box."""
    rails = [Shape(EGO, rail) for rail in (result.left_rail, result.right_rail) if len(rail) >= 2]
    read = [switch for switch in result.switches if switch.direction != "unknown"]
    return rails + [Shape(f"switch {switch.direction}", switch.corners, True) for switch in read]


def _record(shapes: list[Shape], flags: Flags, size: Size) -> Record:
    pairs: dict[tuple[bool, int | None], list[Shape]] = {}
    for shape in shapes:
        if not shape.closed:
            pairs.setdefault((shape.label == EGO, None if shape.label == EGO else shape.group), []).append(shape)
    for (ego, _), rails in pairs.items():
        if len(rails) != 2:
            rule = f"two lines must be {EGO!r}" if ego else "the two rails of a track share a group id"
            raise PerceptionError(f"{rails[-1].place}: {rule}, but there are {len(rails)}")
    return {
        "tracks": [track(ego, first.points, second.points) for (ego, _), (first, second) in pairs.items()],
        "all_tracks": flags.get("all tracks", False) or not pairs,
        # Rails that were all drawn as plain rails must not teach that the train has no track.
        "ego_known": (True, None) in pairs or not pairs,
        "switches": [{"box": s.points, "direction": SWITCHES[s.label]} for s in shapes if s.label in SWITCHES],
        "space": obstacle_space(shapes, size),
    }


VOCABULARY = Vocabulary((EGO, OTHER), ("obstacle", *SWITCHES), _record, ("all tracks",))
