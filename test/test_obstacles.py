"""From an obstacle score to the cells that end a safe area."""

import numpy as np
import pytest

from perception_nodes.core.obstacles import FOOT_SHARE, Obstacles


@pytest.mark.parametrize("seed", range(10))
def test_a_blocked_cell_reaches_down_for_as_long_as_the_score_is_faint(seed):
    rng, threshold = np.random.default_rng(seed), 0.25
    score = rng.choice([0.0, 0.15, 0.9], (rng.integers(1, 130), 9), p=[0.03, 0.94, 0.03]).astype(np.float32)
    expected = score >= threshold
    for row in range(1, len(score)):
        expected[row] |= expected[row - 1] & (score[row] >= FOOT_SHARE * threshold)
    assert np.array_equal(Obstacles(threshold).update(score, 0.0), expected)
