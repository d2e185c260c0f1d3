"""Edges from features."""

from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.utils import check_array

from .._utils.params import check_values, integer, real
from .arrays import from_foreign

_ROWS_AT_ONCE = 1024  # the tree returns Python lists, which take much memory for each link
_PROBES = 256  # rows from which the number of links is estimated, before any is made


def similarity_graph(X: Any, threshold: float, *, max_edges: int = 50_000_000) -> Any:
    """Link each row to those that are nearly as similar to it as its most similar row is.

    Similarity is 1 / (1 + Euclidean distance). Row i is linked to every j whose similarity
    exceeds ``threshold`` times the best that i has to another row, and links run both ways.
    Columns are used as they are, so scale them first if their units differ.

    Parameters
    ----------
    X : array-like of shape (n_nodes, n_features)
        Dense features.
    threshold : float in (0, 1)
        Higher gives fewer edges.
    max_edges : int, default=50_000_000
        Refuse a graph with more links than this, before it fills the memory.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_nodes, n_nodes)
        Symmetric, of ones, without loops.

    Examples
    --------
    >>> from skfairgraph.datasets import similarity_graph
    >>> similarity_graph([[0.0], [0.1], [5.0], [5.1]], 0.9).indices.tolist()
    [1, 0, 3, 2]
    """
    rules = {"threshold": real(0, 1, ends="()"), "max_edges": integer(1)}
    check_values("similarity_graph", rules, {"threshold": threshold, "max_edges": max_edges})
    X = check_array(from_foreign(X), dtype=np.float64, order="C", ensure_min_samples=2)
    n_nodes, tree = len(X), KDTree(X, leafsize=32)

    probes = X[np.linspace(0, n_nodes - 1, min(n_nodes, _PROBES), dtype=int)]
    in_radius = tree.query_ball_point(
        probes, _floor_and_radius(tree, probes, threshold)[1], return_length=True
    )
    _check_size(int((in_radius.mean() - 1) * n_nodes), max_edges)

    parts, n_links = [], 0
    for start in range(0, n_nodes, _ROWS_AT_ONCE):
        parts.append(_links_from(tree, start, threshold))
        n_links += parts[-1].nnz
        _check_size(n_links, max_edges)
    A = sparse.vstack(parts, format="csr")
    return A.maximum(A.T)


def _floor_and_radius(
    tree: KDTree, rows: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """The similarity that each row's links must exceed, and a radius that holds them all."""
    nearest = tree.query(rows, k=2, workers=-1)[0][:, 1]
    floor = threshold * (1 / (1 + nearest))
    # A little wide, so that the formula settles ties and the radius's rounding does not.
    return floor, (1 / floor - 1) * (1 + 1e-9) + 1e-9


def _links_from(tree: KDTree, start: int, threshold: float) -> Any:
    rows = tree.data[start : start + _ROWS_AT_ONCE]
    floor, radius = _floor_and_radius(tree, rows, threshold)
    in_radius = tree.query_ball_point(rows, radius, workers=-1, return_sorted=False)
    sources = np.repeat(np.arange(len(rows), dtype=np.int32), [len(each) for each in in_radius])
    targets = np.fromiter(chain.from_iterable(in_radius), dtype=np.int32, count=len(sources))
    squares = np.zeros(len(sources))
    for own, other in zip(rows.T, tree.data.T, strict=True):
        squares += (own[sources] - other[targets]) ** 2
    keep = (1 / (1 + np.sqrt(squares)) > floor[sources]) & (sources + start != targets)
    ones = np.ones(keep.sum(), dtype=np.float32)
    return sparse.csr_array((ones, (sources[keep], targets[keep])), shape=(len(rows), tree.n))


def _check_size(n_links: int, max_edges: int) -> None:
    if n_links > max_edges:
        raise ValueError(
            f"The similarity graph would have about {n_links:,} links or more, and max_edges is "
            f"{max_edges:,}. Raise threshold, or drop repeated rows of X."
        )
