"""A general-purpose synthetic graph on which a plain GNN is unfair."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._graph import Graph
from .._utils.params import BOOLEAN, SEED, check_values, integer, real
from .._utils.seeds import make_generator

_RULES = {
    "n_nodes": integer(20),
    "n_features": integer(2),
    "n_classes": integer(2),
    "n_groups": integer(2),
    "degree": real(0),
    "label_pull": real(0, 1),
    "group_pull": real(0, 1),
    "base_rate_gap": real(0, 1),
    "label_signal": real(0),
    "group_signal": real(0),
    "include_s": BOOLEAN,
    "random_state": SEED,
}


def make_biased_graph(
    n_nodes: int = 2000,
    *,
    n_features: int = 8,
    n_classes: int = 2,
    n_groups: int = 2,
    degree: float = 10,
    label_pull: float = 0.3,
    group_pull: float = 0.7,
    base_rate_gap: float = 0.2,
    label_signal: float = 1.5,
    group_signal: float = 1.5,
    include_s: bool = False,
    random_state: Any = None,
) -> tuple[Graph, np.ndarray]:
    """An undirected graph whose labels, features and edges all lean on the group.

    The first half of the columns carries the class and the second half the group, in Gaussian
    noise of unit variance. Graphs with the same settings come from one population, so a model
    fitted on one can predict on another.

    Parameters
    ----------
    n_nodes : int, default=2000
        The number of nodes.
    n_features : int, default=8
        The number of Gaussian columns.
    n_classes, n_groups : int, default=2
        The numbers of classes and of groups. Groups are equally likely.
    degree : float, default=10
        The mean number of neighbours, before repeated edges collapse.
    label_pull, group_pull : float, default=0.3 and 0.7
        The chances that an edge is bound to stay within a class, and within a group. Zero
        gives no homophily.
    base_rate_gap : float, default=0.2
        How much more often a class occurs in a group that it favours than in another.
    label_signal, group_signal : float, default=1.5
        The distances between the mean features of two classes, and of two groups.
    include_s : bool, default=False
        Add the group as a last column, ``s``.
    random_state : int, RandomState or None, default=None
        Fixes the graph.

    Returns
    -------
    G : Graph
        The graph, with each node's group as s.
    y : ndarray of shape (n_nodes,)
        Each node's class, from 0.

    Examples
    --------
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(500, n_classes=3, n_groups=3, random_state=0)
    >>> G.shape, sorted(set(y.tolist()))
    ((500, 8), [0, 1, 2])
    """
    check_values("make_biased_graph", _RULES, locals())
    rng = make_generator(random_state)
    s = rng.permutation(np.arange(n_nodes) % n_groups)
    by_group = rng.random(n_nodes) < base_rate_gap
    y = np.where(by_group, s % n_classes, rng.integers(n_classes, size=n_nodes))

    X = rng.standard_normal((n_nodes, n_features), dtype=np.float32)
    middle = (n_features + 1) // 2
    X[:, :middle] += _means(n_classes, middle, label_signal)[y]
    X[:, middle:] += _means(n_groups, n_features - middle, group_signal)[s]
    table = pd.DataFrame(X, columns=[f"x{column}" for column in range(n_features)], copy=False)
    if include_s:
        table["s"] = s.astype(np.float32)

    # An edge is free, or stays within a class, a group or both.
    pools = [np.zeros_like(y), y, s, y * n_groups + s]
    shares = np.outer([1 - group_pull, group_pull], [1 - label_pull, label_pull]).ravel()
    counts = rng.multinomial(round(n_nodes * degree / 2), shares)
    ends = np.hstack([_edges_within(rng, *each) for each in zip(pools, counts, strict=True)])
    A = sparse.coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(n_nodes, n_nodes))
    return Graph(table, A, s), y


def _means(n_kinds: int, n_columns: int, distance: float) -> np.ndarray:
    """A mean for each kind: column j favours kind j modulo their number."""
    favoured = np.arange(n_columns) % n_kinds == np.arange(n_kinds)[:, None]
    return (favoured * distance / np.sqrt((favoured[0] != favoured[1]).sum())).astype(np.float32)


def _edges_within(rng: np.random.Generator, pools: np.ndarray, n_edges: int) -> np.ndarray:
    """Random edges whose two ends are in the same pool."""
    members, sizes = np.argsort(pools, kind="stable").astype(np.int32), np.bincount(pools)
    sources = rng.integers(len(pools), size=n_edges, dtype=np.int32)
    pool, starts = pools[sources], sizes.cumsum() - sizes
    return np.stack([sources, members[starts[pool] + rng.integers(sizes[pool])]])
