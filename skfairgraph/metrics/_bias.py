"""EDITS's measures of the bias in a graph, before any model."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import wasserstein_distance

from .._graph import Graph, as_graph
from .._graph.arrays import unit_columns
from .._graph.operators import operator_rows


def attribute_bias(G: Any) -> float:
    """The Wasserstein distance between the groups' features, as a mean over the columns.

    Each column is first divided by its length over the whole graph. The result depends on the
    columns' offsets and on the number of nodes, so compare versions of one graph. With several
    groups it is that of the most distant two.

    Parameters
    ----------
    G : Graph or (X, A, s) tuple
        The nodes to measure.

    Returns
    -------
    float

    Examples
    --------
    >>> from skfairgraph.metrics import attribute_bias
    >>> attribute_bias(([[0], [0], [3], [4]], None, list("aabb")))
    0.7
    """
    graph = as_graph(G)
    return _distance(unit_columns(graph.data.X), graph)


def structural_bias(G: Any, *, as_published: bool = False) -> float:
    """:func:`attribute_bias` after propagation: of P X + 0.9 P² X, for a lazy GCN step P.

    Parameters
    ----------
    G : Graph or (X, A, s) tuple
        The nodes to measure.
    as_published : bool, default=False
        Measure 1.9 P X, as the authors' code does and their figures show.

    Returns
    -------
    float

    Examples
    --------
    >>> from skfairgraph.metrics import structural_bias
    >>> round(structural_bias(([[0], [0], [3], [4]], None, list("aabb"))), 2)
    1.33
    """
    graph = as_graph(G)
    step = operator_rows(graph.data.links, "gcn", graph.whole.nodes)
    X = unit_columns(graph.data.X)
    once = (X + step @ X) / 2
    return _distance(once + 0.9 * (once if as_published else (once + step @ once) / 2), graph)


def _distance(X: np.ndarray, graph: Graph) -> float:
    groups = graph.groups
    if groups is None:
        raise ValueError("G has no groups to compare. Pass a Graph(X, A, s) or an (X, A, s) tuple.")
    parts = [X[graph.nodes[groups.codes == code]].T for code in np.flatnonzero(groups.sizes)]
    distances = (
        np.mean([wasserstein_distance(*columns) for columns in zip(first, second, strict=True)])
        for first, second in combinations(parts, 2)
    )
    return float(max(distances, default=np.nan))
