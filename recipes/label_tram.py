"""Model-label the ego track in the tram's frames, whose rails no earlier network of ours found.

    python recipes/label_tram.py DATA OUT

The camera is fixed and the line nearly straight, so a pair of parabolas is fitted to the thin lines in each frame.
Writes `tram.jsonl` to train on, and the last third by day and by night as `tram_day.jsonl` and `tram_night.jsonl`.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import differential_evolution

from perception_nodes.core.arrays import IGNORE, Array, Image
from perception_nodes.core.images import list_images, read_image
from perception_nodes.core.labels import write_labels
from perception_nodes.rail.labels import Label, Track

# In pixels, from the mean of all frames: the track's middle and gauge on the bottom row, the vanishing point, the bend.
USUAL = np.array([296.0, 84.0, 306.0, 213.0, 0.0])
LEEWAY = np.array([7.0, 3.0, 14.0, 5.0, 3.0])
ROWS = np.arange(367.0, 229.0, -2)


def rails(shape: Array) -> tuple[Array, Array]:
    """The left and the right rail's x on ROWS, for each column of `shape`."""
    middle, gauge, vanishing_x, horizon, bend = shape[..., None]
    scale = (ROWS - horizon) / (ROWS[0] - horizon)
    centre = vanishing_x + (middle - vanishing_x) * scale + bend * (1 - scale) ** 2 / scale
    return centre - gauge * scale / 2, centre + gauge * scale / 2


def label(image: Image) -> Label:
    light = np.log(image.astype(np.float32) + 20)
    lines = np.abs(cv2.GaussianBlur(light, (0, 0), 0.8) - cv2.GaussianBlur(light, (0, 0), 3, sigmaY=0.8)).sum(2)
    lines = cv2.GaussianBlur(lines, (0, 0), 1)
    lines = np.minimum(lines / (cv2.blur(lines, (41, 5)) + 0.01), 3)  # no single lamp or fence may decide

    def cost(shape: Array) -> Array:
        found = sum(lines[ROWS.astype(int), np.round(x).astype(int)].mean(-1) for x in rails(shape))
        return np.asarray(0.1 * (((shape.T - USUAL) / LEEWAY) ** 2).sum(-1) - found)

    bounds = np.column_stack([USUAL - 2 * LEEWAY, USUAL + 2 * LEEWAY])
    best = differential_evolution(cost, bounds, seed=0, tol=0.003, polish=False, vectorized=True, updating="deferred")
    track = Track(True, *(np.column_stack([x, ROWS]) for x in rails(best.x)))
    return Label(np.full(image.shape[:2], IGNORE, np.uint8), [track], False, all_branches=True)


def main(data: Path, out: Path) -> None:
    kept = []
    for time in ("day", "night"):
        images = [read_image(path) for path in list_images(data / "rail/tram") if path.name.startswith(time)]
        frames, cut = [(image, label(image)) for image in images], 2 * len(images) // 3
        kept += frames[:cut]
        write_labels(out / f"tram_{time}.jsonl", frames[cut:])
    write_labels(out / "tram.jsonl", kept)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    main(arguments.data, arguments.out)
