"""CSBM-S, the FairEST paper's block model with set label and group homophily."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._graph import Graph
from .._utils.params import SEED, check_values, integer, real
from .._utils.seeds import make_generator

_RULES = {
    "n_nodes": integer(4),
    "h_y": real(0, 1),
    "h_s": real(0, 1),
    "degree": integer(1),
    "rho": real(-1, 1),
    "delta_y": real(0),
    "delta_s": real(0),
    "random_state": SEED,
}


def make_csbm_s(
    n_nodes: int = 10_000,
    *,
    h_y: float,
    h_s: float,
    degree: int = 100,
    rho: float = 0.1,
    delta_y: float = 0.5,
    delta_s: float = 0.25,
    random_state: Any = None,
) -> tuple[Graph, np.ndarray]:
    """A directed graph in which every node's neighbourhood has the same make-up.

    Classes and groups are balanced. The two features, ``x_y`` and ``x_s``, are Gaussians of
    unit variance whose means depend on the class and on the group.

    Parameters
    ----------
    n_nodes : int, default=10_000
        The number of nodes.
    h_y, h_s : float
        The shares of a node's neighbours with its class, and with its group, rounded to a
        whole number of neighbours.
    degree : int, default=100
        The number of edges into each node.
    rho : float, default=0.1
        The correlation of class and group.
    delta_y, delta_s : float, default=0.5 and 0.25
        The distances between the two means of ``x_y``, and of ``x_s``.
    random_state : int, RandomState or None, default=None
        Fixes the graph.

    Returns
    -------
    G : Graph
        The graph, with each node's group, 0 or 1, as s.
    y : ndarray of shape (n_nodes,)
        Each node's class, 0 or 1.

    Examples
    --------
    >>> from skfairgraph.datasets import make_csbm_s
    >>> from skfairgraph.metrics import edge_homophily
    >>> G, y = make_csbm_s(400, h_y=0.7, h_s=0.9, degree=10, random_state=0)
    >>> edge_homophily(G, y), edge_homophily(G)
    (0.7, 0.9)
    """
    check_values("make_csbm_s", _RULES, locals())
    rng = make_generator(random_state)
    # A node's cell is 2 * y + s, so that XOR with 2 is the other class, with 1 the other group.
    half, alike = n_nodes // 2, round(n_nodes // 2 * (1 + rho) / 2)
    sizes = [alike, half - alike, half - alike, n_nodes - 2 * half + alike]
    cells = rng.permutation(np.repeat(np.arange(4), sizes))
    y, s = np.divmod(cells, 2)
    members = [np.flatnonzero(cells == cell) for cell in range(4)]

    same_y, same_s = round(h_y * degree), round(h_s * degree)
    both = round(same_y * same_s / degree)
    wanted = [both, same_y - both, same_s - both, degree - same_y - same_s + both]
    sources = np.empty((n_nodes, degree), dtype=np.int32)
    for cell, targets in enumerate(members):
        if len(targets):
            sources[targets] = np.hstack(
                [
                    _draw_neighbours(rng, members[cell ^ change], len(targets), count, change == 0)
                    for change, count in enumerate(wanted)
                ]
            )
    incoming = sparse.csr_array(
        (np.ones(sources.size, np.float32), sources.ravel(), degree * np.arange(n_nodes + 1)),
        shape=(n_nodes, n_nodes),
    )
    X = pd.DataFrame(
        {"x_y": rng.normal((y - 0.5) * delta_y), "x_s": rng.normal((s - 0.5) * delta_s)}
    )
    return Graph(X, incoming.T, s, directed=True), y


def _draw_neighbours(
    rng: np.random.Generator, pool: np.ndarray, n_targets: int, count: int, own_pool: bool
) -> np.ndarray:
    """``count`` distinct nodes of the pool for each target; in its own pool, never itself."""
    available = len(pool) - own_pool
    if count > available:
        raise ValueError(
            f"Each node needs {count} neighbours of one class and group, which has only "
            f"{available} to offer. Raise n_nodes, lower degree, or move rho toward 0."
        )
    # Floyd's sampling without replacement, for all targets at once.
    chosen = np.empty((count, n_targets), dtype=np.int32)
    for step, top in enumerate(range(available - count, available)):
        draw = rng.integers(top + 1, size=n_targets, dtype=np.int32)
        chosen[step] = np.where((chosen[:step] == draw).any(axis=0), top, draw)
    if own_pool:
        chosen += chosen >= np.arange(n_targets)
    return pool[chosen.T]
