"""The matrices by which nodes aggregate their neighbours, a few rows at a time."""

from typing import Any

import numpy as np
from scipy import sparse

from .data import Links

_MIN_NEIGHBOURS = 5  # in a sample; with fewer, a mean over them is mostly noise


def operator_rows(
    links: Links,
    operator: str,
    rows: np.ndarray,
    sample: tuple[int, np.random.Generator] | None = None,
) -> Any:
    """Some rows of an aggregation matrix, as a CSR array with a column for every node.

    ``"mean"`` averages the neighbours, ``"sum"`` adds them to the node itself, and ``"gcn"`` is
    that sum with symmetric degree normalisation. With ``sample=(budget, generator)`` about
    ``budget`` edges are kept, reweighted so that the matrix keeps its expectation.
    """
    incoming = links.incoming
    matrix = incoming[rows] if sample is None else _sampled_rows(incoming, rows, *sample)
    if operator == "mean":
        matrix.data /= degrees(links)[rows].repeat(np.diff(matrix.indptr))
        return matrix
    matrix = _with_loops(matrix, rows)
    if operator == "gcn":
        factors = _gcn_factors(links)
        matrix.data *= factors[rows].repeat(np.diff(matrix.indptr)) * factors.take(matrix.indices)
    return matrix


def new_operator_rows(links: Links, operator: str, incoming: Any) -> tuple[Any, np.ndarray]:
    """As ``operator_rows``, for new nodes with these edges into them.

    The new nodes have no columns in the matrix, so the weights of their self-loops come second.
    """
    matrix, counts = incoming.astype(np.float32), np.diff(incoming.indptr)
    totals = matrix.sum(axis=1)
    if operator == "mean":
        matrix.data /= totals.repeat(counts)
        return matrix, np.zeros_like(totals)
    if operator == "gcn":
        matrix.data *= ((totals + 1) ** -0.5).repeat(counts) * _gcn_factors(links)[matrix.indices]
        return matrix, 1 / (totals + 1)
    return matrix, np.ones_like(totals)


def _gcn_factors(links: Links) -> np.ndarray:
    return links.cache.get("gcn factors", lambda: (degrees(links) + 1) ** -0.5)


def degrees(links: Links) -> np.ndarray:
    """The total weight of the edges into each node."""
    return links.cache.get("degrees", lambda: links.incoming.sum(axis=1))


def count_edges_into(links: Links, rows: np.ndarray) -> np.ndarray:
    indptr = links.incoming.indptr
    return indptr[rows + 1] - indptr[rows]


def _with_loops(matrix: Any, rows: np.ndarray) -> Any:
    indptr = np.arange(len(rows) + 1, dtype=matrix.indptr.dtype)
    arrays = np.ones(len(rows), matrix.dtype), rows.astype(matrix.indices.dtype), indptr
    return matrix + sparse.csr_array(arrays, shape=matrix.shape)


def _sampled_rows(incoming: Any, rows: np.ndarray, budget: int, rng: np.random.Generator) -> Any:
    starts = incoming.indptr[rows]
    counts = incoming.indptr[rows + 1] - starts
    kept = np.minimum(counts, max(_MIN_NEIGHBOURS, budget // len(rows)))
    indptr = np.concatenate([[0], kept.cumsum()]).astype(starts.dtype)
    # Evenly spaced entries from a random start: no repeats, and each is equally likely.
    stride = (counts / np.maximum(kept, 1)).repeat(kept)
    steps = np.arange(indptr[-1]) + (rng.random(len(rows)) * (1 - 1e-6) - indptr[:-1]).repeat(kept)
    entries = starts.repeat(kept) + (steps * stride).astype(np.intp)
    weights = incoming.data[entries] * stride.astype(np.float32)
    return sparse.csr_array(
        (weights, incoming.indices[entries], indptr), shape=(len(rows), incoming.shape[1])
    )


def compact(matrix: Any, rows: np.ndarray) -> tuple[Any, np.ndarray]:
    """The matrix with only the columns that it uses or that are in ``rows``, and those columns."""
    n_nodes = matrix.shape[1]
    if 50 * (matrix.nnz + len(rows)) < n_nodes:  # sorting a few beats a mask of all nodes
        used, places = np.unique(np.concatenate([matrix.indices, rows]), return_inverse=True)
        indices = places[: matrix.nnz].astype(matrix.indices.dtype)
    else:
        is_used = np.zeros(n_nodes, dtype=bool)
        is_used[matrix.indices] = is_used[rows] = True
        used = np.flatnonzero(is_used)
        position = np.empty(n_nodes, dtype=matrix.indices.dtype)
        position[used] = np.arange(len(used))
        indices = position[matrix.indices]
    shape = matrix.shape[0], len(used)
    return sparse.csr_array((matrix.data, indices, matrix.indptr), shape), used
