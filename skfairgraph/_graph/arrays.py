"""Small helpers for dense and sparse arrays, and for other libraries' forms of them."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .threads import sum_in_threads

CELLS_AT_ONCE = 2**20  # a temporary array of this size fits a CPU's cache
_LINE_BYTES = 128  # CPUs fetch cache lines of 64 bytes in pairs
_WIDE_COLUMNS, _WIDE_CELLS = 512, 2**22  # below either, a dense copy is cheap
_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "boolean", "empty"}


def from_foreign(value: Any) -> Any:
    """A tensor, a masked array or any data frame, in NumPy's, SciPy's or pandas' form.

    A masked entry becomes NaN. Anything else stays as it is.
    """
    if isinstance(value, np.ma.MaskedArray):
        if not np.ma.is_masked(value):
            return value.data
        return np.ma.filled(value if value.dtype.kind == "f" else value.astype(object), np.nan)
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series):
        return value
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported torch already
    if torch is not None and isinstance(value, torch.Tensor):
        return _from_tensor(value, torch)
    return value.to_pandas() if hasattr(type(value), "to_pandas") else value  # polars, Arrow, cuDF


def _from_tensor(value: Any, torch: Any) -> Any:
    value = value.detach().cpu()
    if value.is_floating_point() and value.element_size() < 4:
        value = value.float()
    if value.layout == torch.strided:
        return value.numpy()
    # Not coalesced, because that would add up repeated entries.
    entries = value.to_sparse_coo()
    return sparse.coo_array(
        (entries._values().numpy(), tuple(entries._indices().numpy())), shape=tuple(value.shape)
    )


def as_numbers(values: Any) -> np.ndarray:
    """An array or a data frame as an array of numbers, where it holds only those and blanks."""
    array = np.asarray(values)
    if array.dtype != object:
        return array
    flat = pd.Series(array.ravel())  # nullable columns end up here
    if pd.api.types.infer_dtype(flat) not in _NUMBER_KINDS:
        return array
    return flat.to_numpy(float, na_value=np.nan).reshape(array.shape)


def buffers(matrix: Any) -> list[np.ndarray]:
    """The arrays that hold a dense or CSR matrix."""
    return [matrix.data, matrix.indices, matrix.indptr] if sparse.issparse(matrix) else [matrix]


def freeze(matrix: Any) -> Any:
    """Make a dense or CSR matrix read-only, in place."""
    for buffer in buffers(matrix):
        buffer.flags.writeable = False
    return matrix


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def is_wide_and_sparse(X: Any) -> bool:
    n_nodes, n_features = X.shape
    return sparse.issparse(X) and n_features > _WIDE_COLUMNS and n_nodes * n_features > _WIDE_CELLS


def unit_columns(X: Any) -> Any:
    """X with each column divided by its length; a column of zeros stays as it is."""
    X = X.astype(np.float64)
    lengths = np.sqrt((X * X).sum(axis=0))
    return X / np.where(lengths > 0, lengths, 1)


def distinct(numbers: np.ndarray) -> np.ndarray:
    """As ``np.unique``, whose hash table is many times slower than a sort on millions of them."""
    ordered = np.sort(numbers)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def empty_aligned(shape: tuple[int, int]) -> np.ndarray:
    """A float32 array that starts where a cache line does, so that a row spans the fewest."""
    size = shape[0] * shape[1]
    memory = np.empty(size + _LINE_BYTES // 4, dtype=np.float32)
    return memory[-memory.ctypes.data % _LINE_BYTES // 4 :][:size].reshape(shape)


def row_slices(n_rows: int, width: int) -> Iterator[slice]:
    """Slices of the rows that keep temporary arrays small."""
    step = max(1, CELLS_AT_ONCE // width)
    return (slice(start, start + step) for start in range(0, n_rows, step))


class Moments(NamedTuple):
    """The mean and the standard deviation of each column."""

    mean: np.ndarray
    deviation: np.ndarray


def column_moments(X: Any, prepare: Callable[[Any], np.ndarray] = dense) -> Moments:
    """The mean and standard deviation of each column of ``prepare(X)``, some rows at a time."""
    return moments_of_rows(lambda rows: prepare(X[rows]), X.shape)


def moments_of_rows(read: Callable[[slice], np.ndarray], shape: tuple[int, int]) -> Moments:
    """The column moments of a table of this shape, which ``read`` makes some rows at a time."""
    first = read(slice(1))[0].astype(np.float64)

    def sums(rows: slice) -> np.ndarray:
        part = read(rows) - first  # so that constant columns come out exact
        return np.array([np.einsum("ij->j", part), np.einsum("ij,ij->j", part, part)])

    mean, square = sum_in_threads(sums, row_slices(*shape)) / shape[0]
    return Moments(first + mean, np.sqrt(np.maximum(square - mean**2, 0)))


def check_same_order(value: Any, ids: Any, name: str, other: str) -> None:
    """Refuse a pandas object whose index has the same nodes as ``ids`` in another order."""
    if ids is None or not isinstance(value, pd.Series | pd.DataFrame) or len(value) != len(ids):
        return
    ids = pd.Index(ids)
    if not value.index.equals(ids) and value.index.isin(ids).all() and ids.isin(value.index).all():
        raise ValueError(
            f"{name} and {other} have the same index in different orders, so their rows may not "
            f"belong together. Reorder {name} with .loc to pair them by index, or pass "
            f"{name}.to_numpy() to pair them by position."
        )


def plain_value(value: Any) -> Any:
    """A NumPy scalar as the Python one, which reads better in a message."""
    return value.item() if isinstance(value, np.generic) else value


def check_length(name: str, length: int, other: str, expected: int) -> None:
    if length != expected:
        raise ValueError(
            f"Found inconsistent numbers of samples: {name} has {length} and {other} has "
            f"{expected}. They need one entry for each, in the same order."
        )
