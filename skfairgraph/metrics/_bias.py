"""EDITS's measures of the bias in a graph, before any model."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import wasserstein_distance

from .._graph import Graph, as_graph
from .._graph.aggregation import aggregate, check_fill_in
from .._graph.arrays import dense, is_wide_and_sparse, unit_columns
from .._graph.operators import operator_rows

_CELLS_PER_BLOCK = 2**24  # 128 MiB, if all are filled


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
    graph.data.refuse_words("attribute_bias")
    return _distance(_column_blocks(graph.data.X), graph)


def structural_bias(G: Any, *, as_published: bool = False) -> float:
    """The :func:`attribute_bias` of the features after they are propagated over the links.

    It measures P X + 0.9 P² X, where P averages a node's features with the result of a GCN step.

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
    graph.data.refuse_words("structural_bias")
    step = operator_rows(graph.data.links, "gcn", graph.whole.nodes)
    if is_wide_and_sparse(graph.data.X):
        check_fill_in([step] * (1 if as_published else 2), graph.data.X)

    def propagate(X: Any) -> Any:
        once = (X + aggregate([step], X)) / 2
        return once + 0.9 * (once if as_published else (once + aggregate([step], once)) / 2)

    return _distance(map(propagate, _column_blocks(graph.data.X)), graph)


def _column_blocks(X: Any) -> Iterator[Any]:
    """X's columns at unit length, some at a time. Those of wide sparse X stay sparse."""
    step, is_sparse = max(1, _CELLS_PER_BLOCK // X.shape[0]), is_wide_and_sparse(X)
    for start in range(0, X.shape[1], step):
        block = X[:, start : start + step]
        yield unit_columns(block).tocsr() if is_sparse else unit_columns(dense(block))


def _distance(blocks: Iterable[Any], graph: Graph) -> float:
    groups = graph.groups
    if groups is None:
        raise ValueError("G has no groups to compare. Pass a Graph(X, A, s) or an (X, A, s) tuple.")
    members = [graph.nodes[groups.codes == code] for code in np.flatnonzero(groups.sizes)]
    if len(members) < 2:
        return np.nan
    distances = [
        [
            wasserstein_distance(first, second, first_counts, second_counts)
            for (first, first_counts), (second, second_counts) in combinations(column, 2)
        ]
        for block in blocks
        for column in zip(*(_distributions(block[rows]) for rows in members), strict=True)
    ]
    return float(np.mean(distances, axis=0).max())


def _distributions(X: Any) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """The values of each column, and how often each occurs where that is not once."""
    if not sparse.issparse(X):
        yield from ((column, None) for column in X.T)
        return
    X = X.tocsc()
    for stored in np.split(X.data, X.indptr[1:-1]):
        yield np.append(stored, 0), np.append(np.ones(len(stored)), X.shape[0] - len(stored))
