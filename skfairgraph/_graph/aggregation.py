"""The one aggregation of neighbours' features: for a few nodes, or for all."""

from collections.abc import Callable
from operator import matmul
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .arrays import row_slices
from .data import Links
from .operators import compact, count_edges_into, operator_rows

# A training batch samples the neighbours of a layer that would have more edges than this.
MAX_EXACT_EDGES = 250_000
SAMPLED_EDGES = 50_000
MAX_SPARSE_ENTRIES = 2**28  # 2 GiB in float32


class Hop(NamedTuple):
    """One aggregation, from its source nodes to its target nodes."""

    matrix: Any  # CSR, of shape (n_targets, n_sources)
    targets: np.ndarray  # their positions among the sources
    is_sampled: bool


def neighbourhood(
    links: Links,
    operator: str,
    rows: np.ndarray,
    n_hops: int,
    rng: np.random.Generator | None = None,
) -> tuple[list[Hop], np.ndarray]:
    """The hops that lead to these nodes, the farthest first, and the nodes that they start from.

    ``operator`` is as for ``operator_rows``. With a generator, large hops are sampled.
    """
    hops: list[Hop] = []
    for _ in range(n_hops):
        sample = None
        if rng is not None and count_edges_into(links, rows).sum() > MAX_EXACT_EDGES:
            sample = SAMPLED_EDGES, rng
        matrix, sources = compact(operator_rows(links, operator, rows, sample), rows)
        hops.insert(0, Hop(matrix, sources.searchsorted(rows), sample is not None))
        rows = sources
    return hops, rows


def aggregate(matrices: list[Any], X: Any, multiply: Callable[[Any, Any], Any] = matmul) -> Any:
    """X after each of the aggregation matrices in turn."""
    if sparse.issparse(X):
        check_fill_in(matrices, X)
    for matrix in matrices:
        X = multiply(matrix, X)
    return X


def aggregate_all(
    links: Links, operator: str, X: np.ndarray, multiply: Callable[[Any, Any], Any]
) -> np.ndarray:
    """Dense X after one aggregation, whose matrix is made a few rows at a time."""
    result, nodes = np.empty_like(X), np.arange(len(X))
    for rows in row_slices(len(X), max(1 + links.A.nnz // len(X), X.shape[1])):
        result[rows] = aggregate([operator_rows(links, operator, nodes[rows])], X, multiply)
    return result


def with_own_label_columns(aggregated: Any, own: Any, n_columns: int) -> Any:
    """Aggregated rows with their last columns as they were. Averaged, these would leak labels."""
    parts = [aggregated[:, :-n_columns], own[:, -n_columns:]]
    return sparse.hstack(parts, "csr") if sparse.issparse(own) else np.hstack(parts)


def check_fill_in(matrices: list[Any], X: Any) -> None:
    """Refuse to aggregate sparse X where a hub would hand most columns to most nodes."""
    counts = np.diff(X.indptr).astype(float)
    for matrix in matrices:
        counts = np.minimum(matrix.astype(bool) @ counts, X.shape[1])
        if counts.sum() > MAX_SPARSE_ENTRIES:
            raise ValueError(
                f"Averaged over neighbours, this sparse X could have {counts.sum():,.0f} entries, "
                f"and the limit is {MAX_SPARSE_ENTRIES:,}. Reduce its {X.shape[1]:,} columns "
                "first, with OnFeatures(TruncatedSVD(...))."
            )
