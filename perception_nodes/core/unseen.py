"""Finding the parts of a picture that show nothing: a covered lens, raindrops, and rows that were lost."""

from dataclasses import dataclass

import cv2
import numpy as np

from perception_nodes.core.arrays import Array, Image, Mask, Size, size_of
from perception_nodes.core.backends import OnnxBackend
from perception_nodes.core.images import resize
from perception_nodes.core.limit import Limit
from perception_nodes.core.model_file import default_model
from perception_nodes.core.polylines import rescale

COVERS = "covers"  # The cover network's model file names this as its task.
# A patch is covered as far as it scores the first, if enough of its cells score the second. That finds a cover's rim,
# and passes over a speck.
MIN_COVER_SCORE, SURE_COVER_SCORE, MIN_SURE_CELLS = 0.15, 0.45, 6
FAINT_DROP_SCORE, SURE_DROP_SCORE, MIN_WET_SCORE = 0.2, 0.7, 0.05
MIN_BLAMED_SHARE = 0.05
MAX_WET_SHARE = 0.1  # Where drops hide more of the picture, some are missed, since they pass for shadows.
MARGIN_CELLS = 2
MAX_BONNET_SHARE = 1 / 3  # This is a share of the picture's height.
DASHBOARD_RIM_SHARE = 0.05  # A dashboard is curved, so this share of the rows shows both it and the road.
MAX_DARK_GREY_LEVELS = 20
# Drivers and decoders fill what they did not receive with black, mid-grey, or the green of zeroed YUV.
FILL_COLOURS = np.array([[0, 0, 0], [128, 128, 128], [0, 135, 0]], np.uint8)
FILL_TOLERANCE_GREY_LEVELS = 1


@dataclass(frozen=True)
class Unseen:
    """Nothing that is found in these parts of a picture counts, and none of them is safe."""

    covered: Mask
    wet_share: float  # Raindrops hide this share of the picture.
    lost_rows: Array  # This has a flag for each row of the network's input.
    dark_foot_share: float = 0.0
    may_be_wet: bool = False  # There is a faint sign of a drop, which is all that one shows against a white sky.

    def on(self, grid: Size) -> Mask:
        """Whether each cell of a grid over the picture is unseen."""
        unseen = (
            cv2.resize(self.covered.astype(np.float32), grid) > 0.5
            if self.covered.any()
            else np.zeros(grid[::-1], bool)
        )
        unseen[np.flatnonzero(self.lost_rows) * grid[1] // len(self.lost_rows)] = True
        foot = unseen[self._dark_foot_row(grid) :]
        foot |= foot.any()
        return unseen

    def in_the_way(self, grid: Size) -> Mask:
        """The cells that end a safe area. A cover's fringe is hard to place, so they have a margin.

        At night a dashboard shows nothing either. So a way may begin beyond a dark foot, as it does beyond any bonnet.
        """
        if self.wet_share > MAX_WET_SHARE:
            return np.ones(grid[::-1], bool)
        unseen = self.on(grid)
        if self.dark_foot_share:
            unseen[self._dark_foot_row(grid) - int(DASHBOARD_RIM_SHARE * grid[1]) :] = False
        return cv2.dilate(unseen.view(np.uint8), np.ones((2 * MARGIN_CELLS + 1,) * 2, np.uint8)).view(bool)

    def _dark_foot_row(self, grid: Size) -> int:
        return int(grid[1] * (1 - self.dark_foot_share))

    def limit(self, size: Size) -> Limit | None:
        """Where so much of a picture is unseen that this, and not the scene, is the likely reason for an empty area."""
        unseen = self.on(grid := size_of(self.covered))
        cells = np.argwhere(unseen)[:, ::-1]
        return Limit.amid("unseen", rescale(cells, grid, size)) if unseen.mean() >= MIN_BLAMED_SHARE else None


class UnseenFinder:
    """It is the same for every task, model file and back end."""

    def __init__(self) -> None:
        self._network = OnnxBackend(default_model(COVERS), COVERS, "", threads=1)

    def __call__(self, image: Image) -> Unseen:
        score, drops = self._network(resize(image, self._network.card.preprocessing.size))["covered"]
        drop_cells = np.count_nonzero(drops >= SURE_DROP_SCORE)
        is_wet = drop_cells >= MIN_SURE_CELLS
        # Drops come in numbers, so on a wet lens the suspicion of another is enough.
        covered = score >= MIN_WET_SCORE if is_wet else _sure_patches(score)
        wet_share = float(is_wet * drop_cells / drops.size)
        may_be_wet = bool(np.count_nonzero(drops >= FAINT_DROP_SCORE) >= MIN_SURE_CELLS)
        return Unseen(covered, wet_share, _lost_rows(image), _dark_foot_share(image), may_be_wet)


def _sure_patches(score: Mask) -> Mask:
    count, patches = cv2.connectedComponents((score >= MIN_COVER_SCORE).view(np.uint8))
    numbers = patches.astype(int)
    return np.asarray((np.bincount(numbers[score >= SURE_COVER_SCORE], minlength=count) >= MIN_SURE_CELLS)[numbers])


def _lost_rows(image: Image) -> Array:
    # Only the few rows that begin with a fill colour are worth reading to their end.
    rows, fills = np.nonzero(np.abs(image[:, :1].astype(int) - FILL_COLOURS).max(axis=2) <= FILL_TOLERANCE_GREY_LEVELS)
    lost = np.zeros(len(image), bool)
    if len(rows):
        errors = np.abs(image[rows, ::8] - FILL_COLOURS[fills, None].astype(np.int16)).max(axis=(1, 2))
        lost[rows] = errors <= FILL_TOLERANCE_GREY_LEVELS
    return lost


def _dark_foot_share(image: Image) -> float:
    """The share of the picture's height that is dark from its foot up, if a bonnet can be that high."""
    _, width, _ = image.shape
    blue, green, red = image[::-1, width // 4 : 3 * width // 4 : 16].transpose(2, 1, 0)
    lit = np.maximum(np.maximum(blue, green), red).mean(axis=0) > MAX_DARK_GREY_LEVELS
    share = float(lit.argmax() / len(lit))
    return share if share <= MAX_BONNET_SHARE else 0.0
