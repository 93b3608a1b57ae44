"""Detectors whose networks give exact maps, so that a test of a rule holds for any weights."""

from helpers import scene


class ExactBackend:
    def __init__(self, card):
        self.card, self.outputs = card, {}

    def __call__(self, image):
        return self.outputs


def with_exact_maps(detector):
    """Gives a function that detects in the maps that it is given. The picture only has to be a usable one."""
    backend = detector.backend = ExactBackend(detector.backend.card)
    usable = scene(detector.task, size=backend.card.preprocessing.size)[0]

    def detect(outputs, stamp=None, image=usable, **more):
        backend.outputs = outputs
        return detector(image, stamp, **more)

    return detect
