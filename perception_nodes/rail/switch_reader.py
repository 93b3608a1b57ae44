"""Reading which way a facing switch is set, from the full-resolution picture."""

import numpy as np

from perception_nodes.core.arrays import Array, Image
from perception_nodes.core.backends import NetworkType, open_backend
from perception_nodes.core.corridor import Corridor
from perception_nodes.core.settings import ModelSettings
from perception_nodes.rail.switch_patches import CLASSES, MIN_GAUGE_PIXELS, cut_patch

SWITCHES = "switches"  # The classifier's model files name this as their task.
LOOK_GAUGES = (1.25, 1.0, 1.6, 0.78, 2.0, 0.6)  # The maps tend to place the toe too far, so the first look is nearer.
NO_BLADES = CLASSES.index("none")
MAX_NO_BLADES_PROBABILITY = 0.02


class SwitchReader:
    def __init__(self, settings: ModelSettings) -> None:
        self.classifier = open_backend(SWITCHES, settings, self.network_type)

    @staticmethod
    def network_type() -> NetworkType:
        from perception_nodes.rail.model.switch_network import Network

        return Network

    def read(self, image: Image, track: Corridor, gauge: float, nearest: float) -> Array:
        """The probabilities of left, right and no blades, for a toe at which the track is `gauge` pixels wide.

        The toe's place is only roughly known, so this looks farther and nearer too, until blades are in the patch.
        No look goes beyond `nearest` times the gauge, where it could find the previous switch's blades.
        """
        if gauge < MIN_GAUGE_PIXELS:
            return np.zeros(len(CLASSES))
        readings, size = [], self.classifier.card.preprocessing.size
        for scale in dict.fromkeys(min(look, nearest) for look in LOOK_GAUGES):
            readings.append(self.classifier(cut_patch(image, track, gauge * scale, size))["direction"])
            if readings[-1][NO_BLADES] < MAX_NO_BLADES_PROBABILITY:
                break
        return min(readings, key=lambda reading: reading[NO_BLADES])
