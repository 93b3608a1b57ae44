import json
from functools import cache

import numpy as np

from perception_nodes.data.synthetic.assets import Assets
from perception_nodes.tasks import TASKS

# Scenes in daylight with a large safe area.
CLEAR_SEED = {"lanes": 4, "edges": 1, "rail": 1}


def scene(task, seed=None, size=(640, 360), time=0.0):
    return TASKS[task].offline().render(CLEAR_SEED[task] if seed is None else seed, size, Assets(), time)


@cache
def detector(task):
    return TASKS[task].detector()


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def is_simple(polygon):
    """Whether no two edges meet, other than neighbours at their shared corner."""
    a, b = np.asarray(polygon), np.roll(polygon, -1, axis=0)
    if len(np.unique(a, axis=0)) < len(a):
        return False

    def side(p, q, r):
        u, v = q - p, r - p
        return np.sign(np.round(u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0], 6))

    p, q, r, s = a[:, None], b[:, None], a[None], b[None]
    boxes_meet = ((np.minimum(p, q) <= np.maximum(r, s)) & (np.minimum(r, s) <= np.maximum(p, q))).all(axis=2)
    meet = (side(p, q, r) * side(p, q, s) <= 0) & (side(r, s, p) * side(r, s, q) <= 0) & boxes_meet
    apart = np.abs(np.subtract.outer(np.arange(len(a)), np.arange(len(a))))
    return not (meet & (apart > 1) & (apart < len(a) - 1)).any()
