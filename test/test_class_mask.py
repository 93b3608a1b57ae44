"""Painting only the box around the tracks gives the mask that enlarging the whole map would."""

import cv2
import numpy as np
import pytest

from perception_nodes.rail.result import BACKGROUND, RAIL, TRACK_AREA, RailResult

ROWS, COLUMNS = 32, 56


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("size", [(1280, 720), (641, 479), (28, 16)])
def test_patches_of_track_anywhere(seed, size):
    rng, classes = np.random.default_rng(seed), np.full((ROWS, COLUMNS), BACKGROUND, np.uint8)
    for kind in [TRACK_AREA, RAIL][: seed % 3]:
        cv2.circle(classes, rng.integers((COLUMNS, ROWS)).tolist(), int(rng.integers(1, 9)), kind, -1)
    scores = np.float32([classes == kind for kind in (RAIL, TRACK_AREA, BACKGROUND)])
    # The network gives a map for each quarter of a cell.
    parts = np.stack([scores[:, row::2, column::2] for row in (0, 1) for column in (0, 1)], 1)

    mask = RailResult(*size, "ok", class_scores=parts, rows_above_bonnet=size[1]).mask()

    rail, track = (cv2.resize(share, size) for share in (scores[RAIL], 1 - scores[BACKGROUND]))
    expected = np.where(track < 0.5, BACKGROUND, np.where(rail > 0.5, RAIL, TRACK_AREA))
    is_tied = (np.abs(rail - 0.5) < 0.01) | (np.abs(track - 0.5) < 0.01)
    assert np.array_equal(mask[~is_tied], expected[~is_tied])
