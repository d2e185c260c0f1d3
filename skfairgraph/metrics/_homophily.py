"""How often linked nodes share a value."""

from typing import Any

import numpy as np

from .._graph import as_graph
from .._graph.arrays import check_length, row_slices
from .._graph.categories import UNKNOWN, read_categories
from .._graph.threads import run_in_threads
from ._confusion import ratio


def count_neighbours(incoming: Any, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each node with a known code: its neighbours with that code, and with any known code."""
    codes = codes.astype(np.min_scalar_type(-int(codes.max()) - 2))  # small: it is copied per edge
    counts = np.zeros((2, len(codes)), dtype=np.int32)
    is_unknown = codes == UNKNOWN
    has_unknown = is_unknown.any()

    def count(rows: slice) -> None:
        indptr = incoming.indptr[rows.start : rows.stop + 1]
        degrees, (alike, known) = np.diff(indptr), counts[:, rows]
        linked = degrees > 0
        starts = indptr[:-1][linked] - indptr[0]
        theirs = codes.take(incoming.indices[indptr[0] : indptr[-1]])
        is_alike = theirs == codes[rows].repeat(degrees)
        alike[linked], known[:] = np.add.reduceat(is_alike, starts, dtype=np.int32), degrees
        if has_unknown:
            known[linked] -= np.add.reduceat(theirs == UNKNOWN, starts, dtype=np.int32)

    run_in_threads(count, row_slices(len(codes), 1 + incoming.nnz // len(codes)))
    counts[:, is_unknown] = 0
    return counts[0], counts[1]


def _count_selected(G: Any, values: Any) -> tuple[np.ndarray, np.ndarray]:
    graph = as_graph(G)
    data = graph.data
    if values is None:
        if data.groups is None:
            raise ValueError("G has no groups. Pass values, or build the graph with s.")
        codes = data.groups.codes
    else:
        codes = read_categories(values, "values").codes
        if len(codes) == len(graph):
            selected, codes = codes, np.full(data.n_nodes, UNKNOWN)
            codes[graph.nodes] = selected
        elif len(codes) != data.n_nodes:
            check_length("values", len(codes), "G", len(graph))
    alike, known = count_neighbours(data.links.incoming, codes)
    return alike[graph.nodes], known[graph.nodes]


def node_homophily(G: Any, values: Any = None) -> np.ndarray:
    """The share of each node's neighbours that have its value.

    Neighbours are those that the node aggregates from, in the whole graph. Each counts once,
    whatever the weight of its edge; those with an unknown value do not count.

    Parameters
    ----------
    G : Graph or (X, A, s) tuple
        The nodes to measure.
    values : array-like, default=None
        One for each selected node, or for each node of the whole graph. By default, s.

    Returns
    -------
    ndarray of shape (n_nodes,)
        NaN for a node without neighbours or without a value.

    Examples
    --------
    >>> from skfairgraph import Graph
    >>> from skfairgraph.metrics import node_homophily
    >>> G = Graph([[0]] * 4, [(0, 1), (1, 2), (2, 3)], list("aabb"))
    >>> node_homophily(G).tolist()
    [1.0, 0.5, 0.5, 1.0]
    """
    return ratio(*_count_selected(G, values))


def edge_homophily(G: Any, values: Any = None) -> float:
    """The share of the edges into the selected nodes whose two ends have the same value.

    Parameters
    ----------
    G : Graph or (X, A, s) tuple
        The nodes to measure.
    values : array-like, default=None
        As for :func:`node_homophily`.

    Returns
    -------
    float
        NaN where no edge has two known ends.

    Examples
    --------
    >>> from skfairgraph import Graph
    >>> from skfairgraph.metrics import edge_homophily
    >>> edge_homophily(Graph([[0]] * 3, [(0, 1), (1, 0), (1, 2)], list("aab")))
    0.5
    """
    alike, known = _count_selected(G, values)
    return float(ratio(alike.sum(), known.sum()))
