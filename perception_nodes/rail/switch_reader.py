"""Reading which way a facing switch is set, from the full-resolution picture."""

import math
from dataclasses import replace

import numpy as np

from perception_nodes.core.arrays import Array, Image, Size, size_of
from perception_nodes.core.backends import NetworkType, open_backend
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.polylines import rescale
from perception_nodes.core.settings import ModelSettings
from perception_nodes.rail.result import Switch
from perception_nodes.rail.routing import Sighting
from perception_nodes.rail.switch_patches import CLASSES, MIN_GAUGE_PIXELS, cut_patch
from perception_nodes.rail.tracking import Evidence

SWITCHES = "switches"  # The classifier's model files name this as their task.
LOOK_GAUGES = (1.25, 1.0, 1.6, 0.78, 2.0)  # The maps tend to place the toe too far, so the first look is nearer.
NO_BLADES = CLASSES.index("none")
MAX_NO_BLADES_PROBABILITY = 0.02
BOX_GAUGES = np.array([[-0.75, -0.5], [0.75, 0.125]])  # These are two corners of a switch's box, from its toe.


class SwitchReader:
    def __init__(self, settings: ModelSettings, model: str, min_confidence: float) -> None:
        self.classifier = open_backend(SWITCHES, replace(settings, model=model), self.network_type)
        self._min_confidence = min_confidence

    @staticmethod
    def network_type() -> NetworkType:
        from perception_nodes.rail.model.switch_network import Network

        return Network

    def read(self, sighting: Sighting, image: Image, grid: Size, evidence: Evidence) -> Switch:
        """The switch as this frame and the earlier ones show it."""
        size = size_of(image)
        gauge, probabilities = sighting.gauge * size[0] / grid[0], np.zeros(len(CLASSES))
        if gauge >= MIN_GAUGE_PIXELS:
            left, right = (rescale(side, grid, size) for side in sighting.track.sides)
            track = Corridor(left[:, 1], left[:, 0], right[:, 0])
            probabilities = self._classify(image, track, gauge, sighting.nearest_gauge / sighting.gauge)
        odds = evidence.weigh(gauge, sighting.passed, probabilities)
        confidence = 1 / (1 + math.exp(-abs(odds)))

        toe = rescale(np.array(sighting.toe), grid, size)
        x0, y0, x1, y1, x, y = np.clip([*(toe + gauge * BOX_GAUGES), toe], 0, np.subtract(size, 1)).ravel().tolist()
        if confidence < self._min_confidence:
            return Switch((x0, y0, x1, y1), "unknown", 0.0, (x, y))
        return Switch((x0, y0, x1, y1), "right" if odds > 0 else "left", confidence, (x, y))

    def _classify(self, image: Image, track: Corridor, gauge: float, nearest: float) -> Array:
        """The toe's place is only roughly known, so look farther and nearer too, until blades are in the patch.

        No look goes beyond `nearest` times the gauge, where it could find the previous switch's blades.
        """
        readings, size = [], self.classifier.card.preprocessing.size
        for scale in dict.fromkeys(min(look, nearest) for look in LOOK_GAUGES):
            readings.append(self.classifier(cut_patch(image, track, gauge * scale, size))["direction"])
            if readings[-1][NO_BLADES] < MAX_NO_BLADES_PROBABILITY:
                break
        return min(readings, key=lambda reading: reading[NO_BLADES])
