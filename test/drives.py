"""Rendered drives with their true camera and their true place on the road.

`python test/drives.py` prints the figures for lane tracking and for the lane in metres.
"""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np

from perception_nodes import LaneDetector
from perception_nodes.core.camera import Lens, Mounting
from perception_nodes.core.polylines import x_at
from perception_nodes.data.synthetic.ground import DISTANCES, Ground
from perception_nodes.lanes.metres import measure

from helpers import scene


@dataclass
class Shot:
    image: np.ndarray
    label: object
    ground: Ground

    @property
    def lens(self):
        view = self.ground.viewpoint
        x, y = np.subtract(view.size, 1) / 2
        return Lens(np.array([[view.focal, 0, x], [0, view.focal, y], [0, 0, 1]]))

    def mounting(self, pitch_error=0.0, **more):
        view = self.ground.viewpoint
        return Mounting(camera_height=float(view.height), camera_pitch=view.pitch + pitch_error, **more)

    def lateral(self, line):
        """Metres right of the route, for a labelled line."""
        x, y = line[len(line) // 4]
        ground = self.ground
        return (x - np.interp(y, ground.rows, ground.column(0.0))) * np.interp(y, ground.rows, ground.pixel_width)

    def place(self):
        """The true lateral offset, heading, curvature and lane width; None without both lines of the lane."""
        near = (DISTANCES > 0.5) & (DISTANCES < 20)
        bend = 2 * np.polyfit(DISTANCES[near], self.ground.route[near], 2)[0]
        slope, start = np.polyfit(DISTANCES[:50], self.ground.route[:50], 1)
        lines = np.array([self.lateral(line) for line in self.label.lines]) + start
        left, right = lines[lines < 0].max(initial=-99), lines[lines >= 0].min(initial=99)
        return ((left + right) / 2, np.arctan(slope), -bend, right - left) if right - left < 5 else None


def shot(task, seed, time=0.0, size=(640, 360)):
    with patch.object(Ground, "__init__", autospec=True, side_effect=Ground.__init__) as made:
        image, label = scene(task, seed, size, time)
    return Shot(image, label, made.call_args[0][0])


def drive(seed, frames, rate=30):
    return [shot("lanes", seed, number / rate) for number in range(frames)]


def line_errors(shots, results):
    """Pixels by which each true line was missed on every sixth row: frame x line x row, NaN where it was not found."""
    rows, errors = np.arange(0, 360, 6.0), np.full((len(shots), 16, 60), np.nan)
    for found, each, result in zip(errors, shots, results, strict=True):
        for line in each.label.lines:
            apart = [x_at(lane.points, rows) - x_at(line, rows) for lane in result.lanes]
            apart = [x for x in apart if np.isfinite(x).any() and np.nanmean(np.abs(x)) < 15]
            if apart:  # lines are numbered by their place on the road, which a lane change leaves as it is
                found[round(each.lateral(line) / 2.5) % 16] = min(apart, key=lambda x: np.nanmean(np.abs(x)))
    return errors


def jitter(errors):
    return np.nanmean(np.abs(np.diff(errors, axis=0)))


def lane_errors(shots, results, pitch_error):
    """For each frame with metres, the errors in `Shot.place`'s numbers and in the pitch."""
    errors = []
    for each, result in zip(shots, results, strict=True):
        if (place := each.place()) and (lane := measure(result, each.lens, each.mounting(pitch_error))):
            # Astride a line, either lane is a right answer.
            other_lane = abs(place[0]) > place[3] / 2 - 0.3 and place[0] * lane.lateral_offset < 0
            offset = lane.lateral_offset + np.sign(place[0]) * place[3] * other_lane
            found = offset, lane.heading, lane.curvature, lane.lane_width, lane.mounting.camera_pitch
            errors.append(np.subtract(found, (*place, each.ground.viewpoint.pitch)))
    return np.abs(errors)


def main(seeds=range(20000, 20040), frames=30):
    drives = [drive(seed, frames) for seed in seeds]
    offsets = {}
    for name, rate in ("each frame alone", None), ("as sequences", 30):
        run = LaneDetector()
        results = [[run(each.image, rate and n / rate) for n, each in enumerate(shots)] for shots in drives]
        pairs = list(zip(drives, results, strict=True))
        lines = np.concatenate([line_errors(*pair) for pair in pairs], axis=1)
        changes = sum(np.abs(np.diff([len(result.lanes) for result in each])).sum() for each in results)
        print(f"{name}: error {np.nanmean(np.abs(lines)):.2f} px, jitter {jitter(lines):.2f} px, {changes} changes")
        errors = np.vstack([lane_errors(*pair, 0.02).reshape(-1, 5) for pair in pairs])
        print(f"  metres in {len(errors)} of {len(drives) * frames} frames: offset, heading, curvature, width, pitch")
        print("  mean", errors.mean(axis=0).round(4), "\n  95th", np.percentile(errors, 95, axis=0).round(4))
        lanes = [[measure(result, s.lens, s.mounting()) for s, result in zip(*pair, strict=True)] for pair in pairs]
        offsets[name] = np.array([[lane.lateral_offset if lane else np.nan for lane in each] for each in lanes])
    # A lag shows as a difference from the untracked offset that grows with the sideways speed.
    speed = np.gradient([[(each.place() or [np.nan])[0] for each in shots] for shots in drives], 1 / 30, axis=1)
    behind = offsets["each frame alone"] - offsets["as sequences"]
    used = (np.abs(behind) < 1) & (np.abs(speed) > 0.3) & (np.abs(speed) < 3)
    lag = (behind * speed)[used].sum() / (speed[used] ** 2).sum()
    print(f"lag {1000 * lag:.0f} ms, from {used.sum()} frames of lane changes")


if __name__ == "__main__":
    main()
