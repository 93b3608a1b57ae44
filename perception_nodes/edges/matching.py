"""The BSDS benchmark's thinning and one-to-one matching of edge pixels."""

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import breadth_first_order, maximum_flow, min_weight_full_bipartite_matching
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
        matched = np.concatenate([self._match(found, truth) for truth in self._trees])
        labelled = sum(truth.n for truth in self._trees)
        return np.array([len(matched), labelled, len(np.unique(matched)), found.n], np.float64)

    def _match(self, found: cKDTree, truth: cKDTree) -> Array:
        """The indices of the found pixels that get a partner. As many as possible do, and then the nearest."""
        pairs = found.sparse_distance_matrix(truth, self._radius, output_type="ndarray")
        matched, contested = _most_partners(pairs, found.n, truth.n)
        # With one annotator it does not matter which pixels get a partner.
        if len(self._trees) == 1 or not len(open_pairs := pairs[contested[pairs["i"]]]):
            return matched
        return np.concatenate([matched[~contested[matched]], _nearest_partners(open_pairs, self._radius)])


def _most_partners(pairs: Array, found: int, labelled: int) -> tuple[Array, Mask]:
    """The found pixels of one largest matching, and whether some other largest matching leaves each one out.

    A flow runs from a source to each found pixel, on to those in reach, and from each labelled pixel to a sink. The
    contested pixels are those that the source still reaches afterwards (Dulmage and Mendelsohn, 1958).
    """
    ours, theirs = np.arange(found), found + np.arange(labelled)
    source, sink = found + labelled, found + labelled + 1
    starts = np.concatenate([np.full(found, source), pairs["i"], theirs])
    ends = np.concatenate([ours, theirs[pairs["j"]], np.full(labelled, sink)])
    graph = csr_matrix((np.ones(len(starts), np.int32), (starts, ends)), (sink + 1, sink + 1))
    flow, contested = maximum_flow(graph, source, sink, method="dinic").flow, np.zeros(sink + 1, bool)
    contested[breadth_first_order(graph - flow, source, return_predecessors=False)] = True
    return np.flatnonzero(flow[[source]].toarray()), contested[:found]


def _nearest_partners(pairs: Array, radius: float) -> Array:
    """The found pixels that serve all the labelled ones at the least distance in all."""
    candidates, columns = np.unique(pairs["i"], return_inverse=True)
    labelled, rows = np.unique(pairs["j"], return_inverse=True)
    # The solver first looks for any full matching, which a spare column for each row makes quick. Costs are whole
    # numbers, which it also needs in order to be quick, and above zero, which means no link.
    spare = np.arange(len(labelled))
    costs = np.round(100 * np.concatenate([pairs["v"], np.full(len(spare), UNMATCHED_COST * radius)])) + 1
    graph = csr_matrix((costs, (np.concatenate([rows, spare]), np.concatenate([columns, len(candidates) + spare]))))
    chosen = min_weight_full_bipartite_matching(graph)[1]
    return np.asarray(candidates[chosen[chosen < len(candidates)]])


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
