"""Rewiring toward balanced neighbourhoods, which keeps every node's degree."""

import numpy as np
from scipy import sparse

from ..._graph.adjacency import read_adjacency
from ..._graph.categories import Categories
from ..._graph.data import Links

_MAX_ROUNDS = 20  # ends the search where no swap is left that helps


def rewire_edges(
    links: Links, groups: Categories, fraction: float, rng: np.random.Generator
) -> Links:
    """Swap the targets of random pairs of edges, where that brings homophily toward chance.

    Two edges within different groups become two between them, or the other way round on a graph
    that has too few within. No swap makes a loop or an edge that exists already.
    """
    edges = sparse.coo_array(links.A if links.directed else sparse.triu(links.A))
    sources, targets = edges.row.astype(np.int64), edges.col.astype(np.int64)
    if not links.directed:
        # Either end of an undirected edge may be the one that is swapped.
        turn = rng.random(edges.nnz) < 0.5
        sources, targets = np.where(turn, targets, sources), np.where(turn, sources, targets)
    codes, n_nodes = groups.codes, edges.shape[0]
    known = np.flatnonzero((codes[sources] >= 0) & (codes[targets] >= 0))

    def within(some_sources: np.ndarray, some_targets: np.ndarray) -> np.ndarray:
        return (codes[some_sources] == codes[some_targets]).astype(int)

    def cells(some_sources: np.ndarray, some_targets: np.ndarray) -> np.ndarray:
        """A number for each pair of nodes, which is the same for two copies of an edge."""
        ends = np.array([some_sources, some_targets])
        return np.array([n_nodes, 1]) @ (ends if links.directed else np.sort(ends, axis=0))

    n_out, n_in = (
        np.bincount(codes[e[known]], minlength=len(groups.names)) for e in (sources, targets)
    )
    by_chance = n_out @ n_in / max(len(known), 1)
    to_remove = fraction * (within(sources[known], targets[known]).sum() - by_chance)
    direction = np.sign(to_remove)
    for _ in range(_MAX_ROUNDS):
        if direction * to_remove < 2:  # a swap changes two edges
            break
        pairs = rng.permutation(known)[: len(known) // 2 * 2].reshape(2, -1)
        starts, old, new = sources[pairs], targets[pairs], targets[pairs[::-1]]
        removed = (within(starts, old) - within(starts, new)).sum(axis=0)
        proposed = np.stack([cells(*ends) for ends in zip(starts, new, strict=True)])
        _, inverse, counts = np.unique(
            np.concatenate([proposed.ravel(), cells(sources, targets)]),
            return_inverse=True,
            return_counts=True,
        )
        is_new = counts[inverse[: proposed.size]].reshape(proposed.shape) == 1
        helps = (is_new & (starts != new)).all(axis=0) & (direction * removed > 0)
        # Only as many swaps are made as reach the goal.
        helps &= np.cumsum(direction * removed * helps) <= direction * to_remove
        targets[pairs[:, helps]] = new[:, helps]
        to_remove -= removed[helps].sum()
    rewired = sparse.coo_array((edges.data, (sources, targets)), shape=edges.shape)
    return Links(read_adjacency(rewired, n_nodes, None, links.directed), links.directed)
