"""Common neighbours, and the paths of three links between the two ends of a pair.

Nothing here counts the pair's own edge. So an edge that the graph has gets exactly the figures that
it would get if it were held out.
"""

from typing import Any

import numpy as np

from .._utils.compiled import compiled

# Paths of three links do not pass through a node with more neighbours than this. They would say
# little, and their number is quadratic in its degree.
HUB_DEGREE = 500
# Paths are weighted in whole numbers of this unit, so that taking some away again leaves no trace.
_UNIT = 2**16
_LEAST_WEIGHT = 1e-3  # is added before a logarithm; one path through hubs weighs about as much

N_PATH_COLUMNS = 13
_COMMON_COLUMN = 2  # the one that counts the common neighbours
_EDGES_LOOKED_AT = 1000  # these give a share to within two points


def path_columns(A: Any, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each pair, and whether it is an edge. ``A`` is symmetric, with sorted indices."""
    degrees = np.diff(A.indptr)
    # The work for the first end is shared by its pairs, and that for the second is its degree.
    first, second = ends.T
    is_turned = degrees[second] > np.maximum(degrees[first], HUB_DEGREE)
    first, second = np.where(is_turned, second, first), np.where(is_turned, first, second)
    weights = np.where(degrees > HUB_DEGREE, 0, _UNIT / np.sqrt(degrees.clip(1))).astype(np.int64)
    rarities, order = 1 / np.log(degrees.clip(2)), np.argsort(first, kind="stable")
    counts = _count_paths(A.indptr, A.indices, weights, rarities, first, second, order)
    is_edge, common, adamic_adar, allocation, n_paths, paths = counts.T
    own = degrees[first] - is_edge, degrees[second] - is_edge
    fewer, more = np.minimum(*own), np.maximum(*own)
    columns = [
        *map(np.log1p, (fewer, more, common, adamic_adar, n_paths)),
        *(np.log1p(each / _LEAST_WEIGHT) for each in (allocation, paths)),
        np.log1p(paths / np.sqrt(np.maximum(fewer * more, 1)) / _LEAST_WEIGHT),
        *(np.sqrt(common / np.maximum(each, 1)) for each in (fewer, more)),
        *(each > 0 for each in (fewer, common, n_paths)),
    ]
    return np.column_stack([each.astype(np.float32) for each in columns]), is_edge > 0


def share_in_triangles(A: Any, edges: np.ndarray) -> float:
    """About what share of the edges have ends with a common neighbour."""
    columns, _ = path_columns(A, edges[:: len(edges) // _EDGES_LOOKED_AT + 1])
    return np.count_nonzero(columns[:, _COMMON_COLUMN]) / max(len(columns), 1)


@compiled()
def _count_paths(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    rarities: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """A common neighbour counts by its rarity, and a path by its two inner nodes' weights."""
    # Of the current first end u: its neighbours, and the number and weight of its paths u - a - b.
    is_neighbour = np.zeros(len(weights), np.bool_)
    reached = np.zeros((len(weights), 2), np.int64)
    counts, u = np.zeros((len(order), 6), np.float32), -1
    for pair in order:
        if first[pair] != u:
            # The last first end's paths are taken away, and the new one's added.
            for node, sign in ((u, -1), (first[pair], 1)):
                if node < 0:
                    continue
                for a in indices[indptr[node] : indptr[node + 1]]:
                    is_neighbour[a] = sign > 0
                    if weights[a]:
                        for b in indices[indptr[a] : indptr[a + 1]]:
                            reached[b, 0] += sign
                            reached[b, 1] += sign * weights[a]
            u = first[pair]
        v = second[pair]
        own = weights[v] * is_neighbour[v]  # of the paths u - v - b, which use the pair's edge
        common, adamic_adar, allocation, n_paths, paths = 0, 0.0, 0.0, 0, 0
        for b in indices[indptr[v] : indptr[v + 1]]:
            if is_neighbour[b]:
                common += 1
                adamic_adar += rarities[b]
                allocation += 1 / (indptr[b + 1] - indptr[b])
            if b != u and weights[b]:
                n_paths += reached[b, 0] - (own > 0)
                paths += (reached[b, 1] - own) * weights[b]
        counts[pair, 0], counts[pair, 1], counts[pair, 2] = is_neighbour[v], common, adamic_adar
        counts[pair, 3], counts[pair, 4], counts[pair, 5] = allocation, n_paths, paths / _UNIT**2
    return counts
