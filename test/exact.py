"""Detectors whose networks give exact maps, so that a test of a rule holds for any weights."""

import numpy as np

from perception_nodes.lanes.model.targets import targets
from perception_nodes.tasks import TASKS

from helpers import scene


class ExactBackend:
    def __init__(self, card):
        self.card, self.outputs = card, {}

    def __call__(self, image):
        return self.outputs


def with_exact_maps(detector):
    """Gives a function that detects in the maps that it is given. The picture only has to be a usable one."""
    backend = detector.backend = ExactBackend(detector.backend.card)
    cover_backend = detector._find_unseen._network = ExactBackend(detector._find_unseen._network.card)
    usable = scene(detector.task, size=TASKS[detector.task].offline().warps.size)[0]

    def detect(outputs, stamp=None, image=usable, covered=None, wet=False, **more):
        covered = np.zeros((32, 48), np.float32) if covered is None else covered.astype(np.float32)
        cover_backend.outputs = {"covered": np.array([covered, covered * wet])}
        backend.outputs = outputs
        return detector(image, stamp, **more)

    return detect


def lane_outputs(label):
    """What a perfect lane network would give for a label."""
    return as_lane_outputs(targets(label, np.ones(label.space.shape, bool)))


def as_lane_outputs(maps):
    scores = np.array([maps[name] for name in ("line", "ego", "blocked", "edge")], np.float32)
    return {"scores": scores, "vectors": maps["vectors"].astype(np.float32)}
