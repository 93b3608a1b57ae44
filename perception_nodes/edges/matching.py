"""The BSDS benchmark's thinning and one-to-one matching of edge pixels."""

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_flow, min_weight_full_bipartite_matching
from scipy.spatial import cKDTree

from perception_nodes.core.arrays import Array, Mask

TOLERANCE_SHARE = 0.0075  # This is a share of the picture's diagonal.
UNMATCHED_COST = 100  # A pixel without a partner costs this many tolerances, so that the most are matched.


def _tree(pixels: Mask) -> cKDTree:
    """Without the balancing, which takes longer than our one query."""
    points = np.column_stack(np.divmod(np.flatnonzero(pixels), pixels.shape[1]))
    return cKDTree(points, balanced_tree=False, compact_nodes=False)


class Matcher:
    def __init__(self, annotators: list[Mask]) -> None:
        self._trees = [_tree(boundaries) for boundaries in annotators]
        self._radius = TOLERANCE_SHARE * float(np.hypot(*annotators[0].shape))

    def counts(self, edges: Mask) -> Array:
        """Labelled pixels matched and in all, then found pixels that match any annotator and in all."""
        found = _tree(edges)
        if len(self._trees) == 1:
            recalled = right = self._count_matches(found, self._trees[0])
        else:
            matched = np.concatenate([self._match(found, truth) for truth in self._trees])
            recalled, right = len(matched), len(np.unique(matched))
        return np.array([recalled, sum(truth.n for truth in self._trees), right, found.n], np.float64)

    def _count_matches(self, found: cKDTree, truth: cKDTree) -> int:
        """With one annotator it does not matter which pixels get a partner, and a flow counts them much sooner.

        It runs from a source to each found pixel, on to those in reach, and from each labelled pixel to a sink.
        """
        pairs = found.sparse_distance_matrix(truth, self._radius, output_type="ndarray")
        ours, theirs = np.arange(found.n), found.n + np.arange(truth.n)
        source, sink = found.n + truth.n, found.n + truth.n + 1
        starts = np.concatenate([np.full(found.n, source), pairs["i"], theirs])
        ends = np.concatenate([ours, theirs[pairs["j"]], np.full(truth.n, sink)])
        graph = csr_matrix((np.ones(len(starts), np.int32), (starts, ends)), (sink + 1, sink + 1))
        return int(maximum_flow(graph, source, sink, method="dinic").flow_value)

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
# These are the steps in rows and columns to the neighbours, whose bits run anticlockwise from the east.
_NEIGHBOURS = np.array([[0, 1], [-1, 1], [-1, 0], [-1, -1], [0, -1], [1, -1], [1, 0], [1, 1]])


def thin(edges: Mask) -> Mask:
    """Thin to one pixel, keeping lines connected, as MATLAB's `bwmorph(..., 'thin', inf)` does."""
    padded = np.pad(np.ascontiguousarray(edges, bool), 1)
    # Edges are few, so only their pixels are looked at.
    flat, places, count = padded.reshape(-1).view(np.uint8), np.flatnonzero(padded), -1
    steps = _NEIGHBOURS @ [padded.shape[1], 1]
    while count != (count := len(places)):
        for removable in _PASSES:
            pattern = np.bitwise_or.reduce([flat[places + step] << bit for bit, step in enumerate(steps)])
            removed = removable[pattern].view(bool)
            flat[places[removed]], places = 0, places[~removed]
    return padded[1:-1, 1:-1].copy()
