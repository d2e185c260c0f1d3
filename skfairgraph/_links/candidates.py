"""Whom to consider for a node, found without scoring all pairs.

The candidates are the nodes with the nearest features, those two and three links away, and the
best-linked nodes of all, which fill up the list of a node that has few of the others.
"""

from collections.abc import Iterator

import numba
import numpy as np

from .._utils.compiled import compiled
from .pair_features import PairFeatures
from .paths import HUB_DEGREE, share_in_triangles

_LEAF = 2048  # among so many nodes, the nearest features are found exactly
_POWER_STEPS = 4  # a rough direction of most spread splits the nodes as well as the exact one
# A list is filled up to these shares by the nodes that are alike, then by those two links away, and
# then by those three away. The second get most, as most new links close a triangle.
_UP_TO_ALIKE, _UP_TO_NEAR, _UP_TO_FAR = 0.2, 0.8, 0.92
_PAIRS_AT_ONCE = 2**19  # limits the memory, however many sources there are
_N_RELAYS = 5  # the nearest nodes two links away, whose neighbours are looked at
# Where hardly an edge is in a triangle, as between users and items, new links are three links away.
# The share of the near nodes and the relays move to these as the edges in triangles fall to none.
_ENOUGH_TRIANGLES, _LEAST_UP_TO_NEAR, _MOST_RELAYS = 0.2, 0.25, 30


class Candidates:
    """Finds ``size`` candidates for each of the ``sources``, which are distinct nodes."""

    def __init__(self, features: PairFeatures, sources: np.ndarray, size: int) -> None:
        self.features, self.sources = features, sources
        self.size = min(size, len(features.embeddings))
        self.alike = nearest_embeddings(features.embeddings, sources, int(_UP_TO_ALIKE * self.size))

    def by_kind(self, kinds: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The sources at ``rows``, each paired with ``size`` unlinked nodes of every kind.

        ``kinds`` numbers each node's from 0. The pairs come in blocks of whole lists.
        """
        popular = self._popular(kinds)
        closure = share_in_triangles(self.features.A, self.features.edges)
        up_to_near = np.interp(closure, [0, _ENOUGH_TRIANGLES], [_LEAST_UP_TO_NEAR, _UP_TO_NEAR])
        n_relays = int(np.interp(closure, [0, _ENOUGH_TRIANGLES], [_MOST_RELAYS, _N_RELAYS]))
        step = max(_PAIRS_AT_ONCE // (self.size * (kinds.max() + 1)), 1)
        for block in np.split(rows, range(step, len(rows), step)):
            yield self._pairs(block, kinds, popular, up_to_near, n_relays, with_edges=False)

    def for_training(self) -> np.ndarray:
        """All sources' pairs, with the edges that would be among them if they were held out."""
        rows, kinds = np.arange(len(self.sources)), np.zeros(len(self.features.embeddings), np.intp)
        # Every neighbour is also three links away, through its own edge, so there are no relays.
        return self._pairs(rows, kinds, self._popular(kinds), _UP_TO_NEAR, 0, with_edges=True)

    def _popular(self, kinds: np.ndarray) -> np.ndarray:
        """All nodes by kind, and within a kind from the best-linked."""
        return np.lexsort((-self.features.degrees, kinds))

    def _pairs(
        self,
        rows: np.ndarray,
        kinds: np.ndarray,
        popular: np.ndarray,
        up_to_near: float,
        n_relays: int,
        *,
        with_edges: bool,
    ) -> np.ndarray:
        A, lists = self.features.A, (self.sources[rows], self.alike[rows], popular, kinds)
        return _list_candidates(
            A.indptr, A.indices, *lists, self.size, up_to_near, n_relays, with_edges
        )


def nearest_embeddings(embeddings: np.ndarray, sources: np.ndarray, count: int) -> np.ndarray:
    """For each source, about the ``count`` nearest nodes. Spare places hold the source itself.

    The nodes are halved along their widest direction until few are left, and searched there.
    """
    nearest, places = np.repeat(sources[:, None], count, axis=1), np.full(len(embeddings), -1)
    places[sources] = np.arange(len(sources))
    cells = [np.arange(len(embeddings))] if count and np.ptp(embeddings, axis=0).any() else []
    while cells:
        cell = cells.pop()
        is_source = places[cell] >= 0
        if not is_source.any():
            continue
        points = embeddings[cell] - embeddings[cell].mean(axis=0)
        squares = np.einsum("ij,ij->i", points, points)
        if len(cell) > _LEAF:
            direction = points[squares.argmax()]
            for _ in range(_POWER_STEPS):
                direction = (points @ direction) @ points
                direction /= np.linalg.norm(direction) + 1e-30
            cells += np.array_split(cell[np.argsort(points @ direction, kind="stable")], 2)
            continue
        # The squared distances, less a constant for each source.
        distances, n_found = squares - 2 * points[is_source] @ points.T, min(count, len(cell))
        closest = np.argpartition(distances, n_found - 1, axis=1)[:, :n_found]
        nearest[places[cell[is_source]], :n_found] = cell[closest]
    return nearest


@compiled()
def _list_candidates(
    indptr: np.ndarray,
    indices: np.ndarray,
    sources: np.ndarray,
    alike: np.ndarray,
    popular: np.ndarray,
    kinds: np.ndarray,
    size: int,
    up_to_near: float,
    n_relays: int,
    with_edges: bool,
) -> np.ndarray:
    """Each source's pairs in turn. With ``with_edges``, the neighbours met are listed too."""
    degrees, sizes, n_pairs = np.diff(indptr), np.bincount(kinds), 0
    by_kind = np.split(popular, sizes.cumsum()[:-1])
    most = len(sources) * len(sizes) * size + with_edges * degrees[sources].sum()
    pairs = np.empty((most, 2), np.int64)
    # For each node, the last source that it was a neighbour of, and the last that listed it.
    linked, listed = np.full(len(degrees), -1), np.full(len(degrees), -1)
    scratch = np.zeros(len(degrees)), np.empty(len(degrees), np.int64)
    for row, source in enumerate(sources):
        neighbours = indices[indptr[source] : indptr[source + 1]].astype(np.int64)
        linked[neighbours], listed[source] = source, source
        near = _reach(indptr, indices, source, neighbours, *scratch)
        far = _reach(indptr, indices, source, near[:n_relays], *scratch)
        offers = [(alike[row], 1.0), (near, up_to_near), (far, _UP_TO_FAR)]
        offers += [(nodes[: size + len(neighbours) + 1], 1.0) for nodes in by_kind]
        n_listed = np.zeros(len(sizes), np.int64)
        for nodes, share in offers:
            for node in nodes:
                if n_listed[kinds[node]] < share * size and listed[node] != source:
                    listed[node] = source
                    n_listed[kinds[node]] += linked[node] != source
                    if with_edges or linked[node] != source:
                        pairs[n_pairs, 0], pairs[n_pairs, 1] = source, node
                        n_pairs += 1
    return pairs[:n_pairs]


@numba.njit
def _reach(
    indptr: np.ndarray,
    indices: np.ndarray,
    source: int,
    relays: np.ndarray,
    shares: np.ndarray,
    reached: np.ndarray,
) -> np.ndarray:
    """The relays' neighbours, by falling resource allocation: each relay shares 1 among its own.

    ``shares`` and ``reached`` are scratch space, and ``shares`` is all zeros before and after.
    """
    n_reached = 0
    for relay in relays:
        degree = indptr[relay + 1] - indptr[relay]
        # Of a hub's neighbours each source looks at another run, the shorter the larger the hub.
        length = min(degree, HUB_DEGREE**2 // degree)
        first = source * length % degree
        for place in range(first, first + length):
            node = indices[indptr[relay] + place - degree * (place >= degree)]
            if node != source:
                if not shares[node]:
                    reached[n_reached] = node
                    n_reached += 1
                shares[node] += 1 / degree
    nodes = reached[:n_reached]
    nodes = nodes[np.argsort(-shares[nodes], kind="mergesort")]
    shares[nodes] = 0
    return nodes
