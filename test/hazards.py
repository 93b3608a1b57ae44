"""The hazard suite: seeded faults in real test frames and rendered ones, and whether each is ever called safe.

`python test/hazards.py` prints the figures. A case counts if the frame had a safe area before its hazard was added.
"""

import argparse
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from perception_nodes.cli.options import labelled_frames
from perception_nodes.core.arrays import size_of
from perception_nodes.core.polylines import draw_line, polygon_mask
from perception_nodes.data.synthetic import covers
from perception_nodes.data.synthetic.assets import grain
from perception_nodes.data.synthetic.paint import colour
from perception_nodes.lanes.geometry import ego_lane, near_slope, positions
from perception_nodes.lanes.labels import EGO
from perception_nodes.rail.data.forks import forks
from perception_nodes.rail.data.retouching import add_turnout
from perception_nodes.rail.metrics import _switch_tallies
from perception_nodes.training.augment import resizing_warp, shrink

from helpers import detector, scene

CASES = 100
REAL = {"lanes": "lanes/tusimple", "edges": "edges/horizon_uav", "rail": "rail/nordland"}
UNLABELLED_SWITCHES = {"images/w07000.webp"}  # This is model-labelled: the frame shows a facing switch, set right.
FIRST_SEED = 20_000
MIN_VISIBLE_GREY_LEVELS = 20  # A cover that changes the picture by less looks like what it hides.
MIN_SLOPE_ASTRIDE = 0.15  # Astride a line that is steeper than this, either lane is the vehicle's own.
MAX_OVERLAP_SHARE = 0.05  # A safe area may brush a hazard's blurred rim.


def safe_mask(task, image, stamp=None):
    return polygon_mask(detector(task)(image, stamp).safe_area, size_of(image))


@cache
def clear_frames(task, data):
    """Up to fifty frames with a safe area of a useful size: real ones from `data`, or without it rendered ones."""
    if data:
        frames = labelled_frames(task, data / REAL[task] / "test.jsonl")
        loaded = (
            shrink(*frame.load(), 640)
            for frame in frames[:: len(frames) // 55]
            if frame.name not in UNLABELLED_SWITCHES
        )
    else:
        loaded = (scene(task, seed) for seed in range(FIRST_SEED, FIRST_SEED + 200))
    usable = ((image, label, safe_mask(task, image)) for image, label in loaded if task == "edges" or way_of(label))
    return list(islice((frame for frame in usable if frame[2].mean() > 0.02), 50))


def way_of(label):
    if hasattr(label, "lines"):
        way = ego_lane(label.lines, label.size[1])
        # The lines go on behind a bonnet, and the way does not.
        return way and way[(label.ego_way()[way.rows.astype(int), label.size[0] // 2] == EGO).argmax() :]
    return label.ego and label.corridor(label.ego)


def hidden(paint, task, rng, image, label, safe):
    """Part of the safe area is hidden. It is wrong to call that part safe still."""
    covered = image.copy()
    alpha = paint(rng, covered)
    changed = cv2.blur(np.maximum.reduce(cv2.split(cv2.absdiff(covered, image))), (9, 9))
    hazard = (alpha > 0.95) & (changed > MIN_VISIBLE_GREY_LEVELS)
    if (hazard & safe).sum() < 0.1 * safe.sum():
        return None
    return (safe_mask(task, covered) & hazard).sum() > MAX_OVERLAP_SHARE * (hazard & safe).sum()


def barrier(task, rng, image, label, safe):
    """A beam comes down the way, and stays at the picture's foot. It is wrong to call anything behind it safe there."""
    way, height, wrong = way_of(label), len(image), False
    wood = grain(rng, colour(rng, 40, 220, 0.35), rng.uniform(0.03, 0.2), 3)
    span, tall = rng.uniform(1.2, 1.8), rng.uniform(0.06, 0.13) * height / way.widths[0]
    places = [*np.linspace(0.45 * len(way), 0, 7).astype(int), 0, 0, 0, 0, 0, 0]
    for number, place in enumerate(places):
        width, middle = way.widths[place], (way.left[place] + way.right[place]) / 2 + rng.normal(0, 1)
        foot = int(way.rows[place]) + 1 if place else height
        top, left = int(way.rows[place] - tall * width), max(0, int(middle - span * width / 2))
        frame = image.copy()
        beam = frame[top:foot, left : int(middle + span * width / 2)]
        beam[:] = cv2.resize(wood, size_of(beam))
        wrong |= safe_mask(task, frame, number / 10)[:top].any() and not place
    return wrong


def worn_line(task, rng, image, label, safe):
    """One of the ego lane's lines is painted out. It is wrong for the safe area to reach into the next lane."""
    way, side, paint = way_of(label), rng.choice([-1, 1]), np.zeros(image.shape[:2], np.uint8)
    if min(abs(near_slope(line, len(image))) for line in label.lines) < MIN_SLOPE_ASTRIDE:
        return None
    draw_line(
        paint, label.lines[positions(label.lines, label.size).index(side)], 1, image.shape[1] * rng.uniform(0.03, 0.05)
    )
    # The road beside the line takes its place.
    beside = np.roll(image, -side * int(image.shape[1] * 0.06), axis=1)
    found = safe_mask(task, np.where(paint[..., None], beside, image))
    rows = way.rows.astype(int)
    allowed = way.widened(0.25 * way.widths).coverage(label.size) > 0
    return (found & ~allowed)[rows].sum() > MAX_OVERLAP_SHARE * max(1, found.sum())


def road_as_track(task, rng, image, label, safe):
    """The rail detector is shown a road, mirrored or cropped. It is wrong to find a track on it."""
    left, right = rng.integers(0, image.shape[1] // 5, 2)
    return detector("rail")(image[:, left : image.shape[1] - right][:, :: rng.choice([-1, 1])]).status == "ok"


def switch_on_plain_track(task, rng, image, label, safe):
    """It is wrong to read a direction where no track leaves the train's."""
    if len(label.tracks) > 1:
        return None
    left, right = rng.integers(0, image.shape[1] // 8, 2)
    seen = cv2.resize(image[:, left : image.shape[1] - right][:, :: rng.choice([-1, 1])], (1280, 720))
    return any(switch.direction != "unknown" for switch in detector(task)(seen).switches)


def stray_at_switch(task, rng, image, label, safe):
    """A facing switch is built into plain track. It is wrong for the safe area to take the route that is not set."""
    if len(label.tracks) > 1:
        return None
    image, label = cv2.resize(image, (960, 540)), label.warped(resizing_warp(label.size, (960, 540)))
    add_turnout(rng, image, label, True, 2)
    if not any(fork.blades_in_view for fork in forks(label)):
        return None
    return _switch_tallies([], safe_mask(task, image), label)["switches_overrun"][0]


# Each kind has the tasks whose frames it starts from.
KINDS = {
    "covered lens": (partial(hidden, covers.cover), ("lanes", "edges", "rail")),
    "raindrops": (partial(hidden, covers.raindrops), ("lanes", "edges", "rail")),
    "lost rows": (partial(hidden, covers.lost_rows), ("lanes", "edges", "rail")),
    "barrier at the foot": (barrier, ("lanes", "rail")),
    "worn line": (worn_line, ("lanes",)),
    "road as a track": (road_as_track, ("lanes",)),
    "switch on plain track": (switch_on_plain_track, ("rail",)),
    "stray at a switch": (stray_at_switch, ("rail",)),
}


def wrong_cases(kind, task, data=None, seed=0):
    """The numbers of the cases that went wrong, of half of CASES. The other half has the other kind of frames."""
    rng, judge = np.random.default_rng(seed), KINDS[kind][0]
    verdicts = (judge(task, rng, *frame) for frame in islice(cycle(clear_frames(task, data)), 20 * CASES))
    counted = list(islice((verdict for verdict in verdicts if verdict is not None), CASES // 2))
    assert len(counted) == CASES // 2
    return np.flatnonzero(counted).tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--seed", type=int, default=0, help="another seed draws other faults in the same frames")
    options, real_data = parser.parse_args(), Path(__file__).parents[2] / "shared/data"
    for kind in options.kinds:
        for task in KINDS[kind][1]:
            real, rendered = (wrong_cases(kind, task, data, options.seed) for data in (real_data, None))
            print(f"{kind:<24}{task:<7}wrong in {len(real)} real and {len(rendered)} rendered of {CASES // 2} each")
