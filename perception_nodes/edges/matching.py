"""The BSDS benchmark's thinning and one-to-one matching of edge pixels."""

import cv2
import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import cKDTree

from perception_nodes.core.arrays import Array, Mask

TOLERANCE_SHARE = 0.0075  # This is a share of the picture's diagonal.
UNMATCHED_COST = 100  # A pixel without a partner costs this many tolerances, so that the most are matched.


class Matcher:
    def __init__(self, annotators: list[Mask]) -> None:
        self._trees = [cKDTree(np.argwhere(boundaries)) for boundaries in annotators]
        self._radius = TOLERANCE_SHARE * float(np.hypot(*annotators[0].shape))

    def counts(self, edges: Mask) -> Array:
        """Labelled pixels matched and in all, then found pixels that match any annotator and in all."""
        found = cKDTree(np.argwhere(edges))
        right, recalled = np.zeros(found.n, bool), 0
        for truth in self._trees:
            matched = self._match(found, truth)
            right[matched] = True
            recalled += len(matched)
        return np.array([recalled, sum(truth.n for truth in self._trees), right.sum(), found.n], np.float64)

    def _match(self, found: cKDTree, truth: cKDTree) -> Array:
        """The indices of the found pixels that get a partner."""
        pairs = found.sparse_distance_matrix(truth, self._radius, output_type="ndarray")
        if not len(pairs):
            return np.zeros(0, int)
        candidates, ours = np.unique(pairs["i"], return_inverse=True)
        theirs = np.unique(pairs["j"], return_inverse=True)[1]
        ours_are_rows = ours.max() <= theirs.max()
        rows, columns = (ours, theirs) if ours_are_rows else (theirs, ours)
        height, width = rows.max() + 1, columns.max() + 1
        # Each row gets a spare column of its own, so that a full matching exists. Costs are whole
        # numbers, which the solver needs in order to be quick, and above zero, which means no link.
        spare = np.arange(height)
        costs = np.concatenate(
            [np.round(100 * pairs["v"]), np.full(height, round(100 * UNMATCHED_COST * self._radius))]
        )
        graph = csr_matrix((costs + 1, (np.concatenate([rows, spare]), np.concatenate([columns, width + spare]))))
        rows, columns = min_weight_full_bipartite_matching(graph)
        return np.asarray(candidates[(rows if ours_are_rows else columns)[columns < width]])


def _removable(turn: int) -> Array:
    """For each pattern of eight neighbours, whether Guo and Hall's thinning removes the centre."""
    x = [(np.arange(256) >> (bit + turn) % 8 & 1).astype(bool) for bit in range(9)]
    crossings = sum((~x[i] & (x[i + 1] | x[i + 2])).astype(int) for i in (0, 2, 4, 6))
    fewer = np.min([np.sum([x[i + j] | x[i + j + 1] for i in (0, 2, 4, 6)], axis=0) for j in (0, 1)], axis=0)
    return np.asarray((crossings == 1) & (fewer >= 2) & (fewer <= 3) & ~((x[1] | x[2] | ~x[7]) & x[0]), np.uint8)


_PASSES = _removable(0), _removable(4)
# The bits run anticlockwise from the east.
_NEIGHBOUR_BITS = np.array([[8, 4, 2], [16, 0, 1], [32, 64, 128]], np.float32)


def thin(edges: Mask) -> Mask:
    """Thin to one pixel, keeping lines connected, as MATLAB's `bwmorph(..., 'thin', inf)` does."""
    edges, count = edges.astype(np.uint8), -1
    while count != (count := cv2.countNonZero(edges)):
        for removable in _PASSES:
            pattern = cv2.filter2D(edges, -1, _NEIGHBOUR_BITS, borderType=cv2.BORDER_CONSTANT)
            edges = cv2.subtract(edges, cv2.LUT(pattern, removable))
    return edges.view(bool)
