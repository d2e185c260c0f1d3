"""X in any form, as a read-only float array or CSR array."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from .arrays import as_numbers, freeze, from_foreign, is_wide_and_sparse
from .text_columns import TextColumns, split_text


def read_features(X: Any) -> tuple[Any, TextColumns | None]:
    """Check X, and copy it so that the caller cannot change the graph afterwards."""
    X = from_foreign(X)
    if not isinstance(X, pd.DataFrame):
        return _read_numbers(X), None
    numbers, cells, word_columns = split_text(X)
    features = _read_numbers(numbers)
    is_kept = len(cells.columns) and (word_columns or not sparse.issparse(features))
    return features, TextColumns(cells, features, word_columns) if is_kept else None


def _read_numbers(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        X = _without_sparse_columns(X)
    # A copy of a memory map, as from astype, is of the same class and has no file. Writes to
    # a map in the mode "c" never reach its file.
    on_disk = isinstance(X, np.memmap) and X.filename is not None and X.mode != "c"
    X = check_array(
        X,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        order=None if on_disk or sparse.issparse(X) else "C",
        copy=not on_disk,
        ensure_all_finite="allow-nan",
        input_name="X",
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        X.sum_duplicates()
        return freeze(X)
    return freeze(X.view())


def _without_sparse_columns(X: pd.DataFrame) -> Any:
    """A frame that has pandas' sparse columns, as a sparse matrix if it is wide and else dense."""
    if not any(isinstance(dtype, pd.SparseDtype) for dtype in X.dtypes):
        return X
    rows, values = zip(*(_entries(column) for _, column in X.items()), strict=True)
    starts = np.cumsum([0, *map(len, rows)])
    matrix = sparse.csc_array((np.concatenate(values), np.concatenate(rows), starts), X.shape)
    return matrix if is_wide_and_sparse(matrix) else matrix.toarray()


def _entries(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The rows in which a column is not zero, and its values there."""
    values = as_numbers(column).astype(float)
    rows = np.flatnonzero(values)
    return rows, values[rows]


def column_names(X: Any) -> np.ndarray | None:
    """A pandas frame's column names, as text. Its default ones, 0, 1, …, are no names."""
    if not isinstance(X, pd.DataFrame) or X.columns.tolist() == list(range(X.shape[1])):
        return None
    return freeze(np.array([str(name) for name in X.columns], dtype=object))


def row_ids(X: Any) -> np.ndarray | None:
    return freeze(X.index.to_numpy(copy=True)) if isinstance(X, pd.DataFrame) else None
