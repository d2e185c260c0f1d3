"""Batches of nodes from random walks, as in GraphSAINT."""

from typing import Any

import numpy as np

from ..._utils.compiled import compiled


def walk_nodes(A: Any, n_roots: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """The distinct nodes that walks of ``length`` steps from random roots visit, in order."""
    roots = rng.choice(A.shape[0], min(n_roots, A.shape[0]), replace=False)
    return np.unique(_walk(A.indptr, A.indices, roots, rng.random((len(roots), length))))


@compiled()
def _walk(
    indptr: np.ndarray, indices: np.ndarray, roots: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    visited = np.empty((len(roots), draws.shape[1] + 1), dtype=np.int64)
    for walk, node in enumerate(roots):
        visited[walk, 0] = node
        for step, draw in enumerate(draws[walk]):
            degree = indptr[node + 1] - indptr[node]
            if degree:  # at a dead end the walk stays put
                node = indices[indptr[node] + int(draw * degree)]
            visited[walk, step + 1] = node
    return visited
