"""A in any form, as one canonical CSR array."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .arrays import as_numbers, check_same_order, freeze, from_foreign, plain_value

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # sources, targets, weights

_FORMS = "an adjacency matrix, a (2, E) edge index or an (E, 2) edge list"


def read_adjacency(A: Any, n_nodes: int, ids: np.ndarray | None, directed: bool) -> Any:
    """Check A, drop its loops, collapse its repeats and, unless directed, run edges both ways."""
    if A is None:
        return freeze(sparse.csr_array((n_nodes, n_nodes), dtype=np.float32))
    sources, targets, weights = _read_edges(from_foreign(A), n_nodes, ids)
    _check_weights(sources, targets, weights)
    weights = weights.astype(np.float32, copy=False)
    keep = (sources != targets) & (weights > 0)
    if not keep.all():
        sources, targets, weights = sources[keep], targets[keep], weights[keep]
    # Equal weights are filled in at the end, since booleans take a quarter of the memory till then.
    is_uniform = len(weights) > 0 and weights.min() == weights.max()
    values = np.ones(len(weights), dtype=bool) if is_uniform else weights
    matrix = _collapse_repeats(sources, targets, values, n_nodes)
    if not directed:
        matrix = matrix.maximum(matrix.T)
    matrix.sum_duplicates()
    if is_uniform:
        matrix.data = np.full(matrix.nnz, weights[0])
    return freeze(matrix)


def _read_edges(A: Any, n_nodes: int, ids: np.ndarray | None) -> Edges:
    if not sparse.issparse(A) and not isinstance(A, pd.DataFrame):
        A = as_numbers(A)
        if A.shape == (0,):
            A = A.reshape(0, 2)
    if A.shape == (2, 2) and not sparse.issparse(A) and not _names_its_ends(A, n_nodes):
        raise ValueError(
            f"A has the shape (2, 2), which could be {_FORMS}. Pass a SciPy sparse matrix, such "
            "as scipy.sparse.coo_array((weights, (sources, targets)), shape=(n_nodes, n_nodes))."
        )
    if A.shape == (n_nodes, n_nodes):
        return _matrix_edges(A, ids)
    if sparse.issparse(A) or A.ndim != 2 or 2 not in A.shape:
        raise ValueError(
            f"A has the shape {A.shape}, but X has {n_nodes} rows. A must be {_FORMS}; "
            f"as a matrix its shape is ({n_nodes}, {n_nodes})."
        )
    if isinstance(A, pd.DataFrame) and ids is not None:
        table = A if A.shape[1] == 2 else A.T
        sources, targets = (positions_of(table.iloc[:, end], ids, "A") for end in (0, 1))
    else:
        sources, targets = _check_positions(as_numbers(A.T if A.shape[1] == 2 else A), n_nodes)
    return sources, targets, np.broadcast_to(np.float32(1), len(sources))


def _names_its_ends(A: Any, n_nodes: int) -> bool:
    """Whether A is a table with a heading for each end of an edge, and cannot be a matrix."""
    return isinstance(A, pd.DataFrame) and n_nodes != 2 and isinstance(A.columns[0], str)


def _matrix_edges(A: Any, ids: np.ndarray | None) -> Edges:
    if isinstance(A, pd.DataFrame):
        check_same_order(A, ids, "A", "X")
        check_same_order(A.T, A.index, "A.T", "A")
        A = as_numbers(A)
    if A.dtype.kind not in "biuf":
        raise ValueError(f"The adjacency A must hold real numbers, but its dtype is {A.dtype}.")
    if sparse.issparse(A):
        entries = A.tocoo(copy=False)
        return entries.row, entries.col, entries.data
    sources, targets = A.nonzero()
    return sources, targets, A[sources, targets]


def positions_of(values: Any, ids: Any, name: str) -> np.ndarray:
    """The row of each id in ``values``; ``name`` says in an error where they came from."""
    index = pd.Index(ids)
    if not index.is_unique:
        repeated = plain_value(index[index.duplicated()][0])
        raise ValueError(f"{name} names nodes by id, but two nodes have the id {repeated!r}.")
    positions = index.get_indexer(values)
    if (positions < 0).any():
        unknown = plain_value(np.asarray(values)[positions < 0][0])
        raise ValueError(
            f"{name} has an edge at {unknown!r}, which is no node's id. Add that node, or drop "
            "its edges."
        )
    return positions


def _check_positions(ends: np.ndarray, n_nodes: int) -> np.ndarray:
    advice = "To name nodes by id, pass the edges as a data frame, and X as one indexed by id."
    if ends.dtype.kind not in "iuf":
        raise ValueError(f"A's edges must be row numbers of X, not {ends.dtype} values. {advice}")
    valid = (ends >= 0) & (ends < n_nodes)
    if ends.dtype.kind == "f":
        valid &= ends == np.floor(ends)
    if not valid.all():
        raise ValueError(
            f"A has an edge at {ends[~valid][0]}, but the rows of X are numbered 0 to "
            f"{n_nodes - 1}. {advice}"
        )
    return ends.astype(sparse.get_index_dtype(maxval=n_nodes), copy=False)


def _check_weights(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
    valid = (weights >= 0) & (weights <= np.finfo(np.float32).max)
    if not valid.all():
        at = valid.argmin()
        raise ValueError(
            f"The adjacency A has the weight {weights[at]} on the edge {sources[at]} → "
            f"{targets[at]}. Weights must be finite and not negative: correct it, or drop the edge."
        )


def _collapse_repeats(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_nodes: int
) -> Any:
    """A CSR array in which a repeated edge has its largest weight; SciPy would add them up."""
    index = sparse.get_index_dtype(maxval=max(n_nodes, 2 * len(weights)))
    ends = sources.astype(index, copy=False), targets.astype(index, copy=False)
    matrix = sparse.csr_array((weights, ends), shape=(n_nodes, n_nodes))
    if matrix.nnz == len(weights) or weights.dtype == bool:  # booleans add up to their maximum
        return matrix
    cells = sources.astype(np.int64) * n_nodes + targets
    order = np.argsort(cells)
    starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    matrix.data[:] = np.maximum.reduceat(weights[order], starts)
    return matrix
