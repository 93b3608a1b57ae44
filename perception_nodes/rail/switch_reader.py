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
MIN_PROBABILITY_AT_TOE = 0.75
DOUBTFUL_PROBABILITIES = 0.8, 0.99  # A direction that is this probable is checked on two more patches.
CHECK_SCALES = 0.93, 1.07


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
        size = self.classifier.card.preprocessing.size

        def look(scale: float) -> Array:
            return self.classifier(cut_patch(image, track, gauge * scale, size))["direction"]

        readings: dict[float, Array] = {}
        for scale in dict.fromkeys(min(each, nearest) for each in LOOK_GAUGES):
            # The toe's own patch reaches as far, so blades would show plainly in it too. Guard rails can pass for
            # them in a farther patch, which leaves out their square ends.
            if scale < 1 and 1 in readings and readings[1][:NO_BLADES].max() < MIN_PROBABILITY_AT_TOE:
                continue
            readings[scale] = look(scale)
            if readings[scale][NO_BLADES] < MAX_NO_BLADES_PROBABILITY:
                break
        scale, best = min(readings.items(), key=lambda item: item[1][NO_BLADES])
        if not DOUBTFUL_PROBABILITIES[0] < best[:NO_BLADES].max() < DOUBTFUL_PROBABILITIES[1]:
            return best
        # A true reading holds when the patch is cut a little differently, and a wrong one seldom does.
        again = (look(min(scale * change, nearest)) for change in CHECK_SCALES)
        return np.asarray(np.mean([best, *(each for each in again if each[NO_BLADES] < 0.5)], axis=0))
