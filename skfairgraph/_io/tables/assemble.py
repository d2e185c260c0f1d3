"""X, from the values of the feature columns."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.arguments import argument
from .encoder import ColumnEncoder, names_in_x

_MAX_VALUES = 2**30  # 8 GiB of X
_MAX_DENSE_CELLS = 2**24  # up to this X is always dense, which more estimators take
_MAX_DENSE_CELLS_LATER = 2**28  # up to this, a model that was fitted on a dense X gets one
_SPARSE_SHARE = 1 / 8  # a sparse value takes half as much space again, and is slower to use
_COLUMNS_AT_ONCE = 32  # writing several into rows at a time spares the CPU's cache


def assemble(recipe: ColumnEncoder, values: list[np.ndarray], *, is_new: bool) -> Any:
    """X, which is sparse if it is large and nearly all of it is indicators."""
    widths = [len(names_in_x(each)) for each in recipe.columns]
    n_rows, width = len(values[0]), sum(widths)
    is_large = n_rows * width > (_MAX_DENSE_CELLS_LATER if is_new else _MAX_DENSE_CELLS)
    is_sparse = is_large and len(values) < _SPARSE_SHARE * width and recipe.similarity is None
    is_sparse = is_sparse or (is_new and recipe.is_sparse)
    if n_rows * (len(values) if is_sparse else width) > _MAX_VALUES:
        raise ValueError(
            f"The encoded table would have {n_rows:,} rows and {width:,} columns; the limit is "
            f"{_MAX_VALUES:,} values. Leave out columns with {argument('drop')}."
        )

    # The numeric columns by their place in X, and the row and place of each indicator that is 1.
    numbers, rows, places = {}, [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    for start, column, each in zip(np.cumsum([0, *widths]), recipe.columns, values, strict=False):
        is_empty = np.isnan(each)
        filled = np.where(is_empty, column["fill"], each) if is_empty.any() else each
        if "levels" not in column:
            numbers[start] = filled
            if not column["empty"]:
                continue
            filled = np.where(is_empty, 1, -1)  # its indicator comes next
        rows.append(np.flatnonzero(filled >= 0).astype(np.int32))
        places.append((start + filled[rows[-1]]).astype(np.int32))
    ones = np.concatenate(rows), np.concatenate(places)
    return (_sparse if is_sparse else _dense)((n_rows, width), numbers, ones)


def _dense(shape: tuple[int, int], numbers: dict[int, np.ndarray], ones: Any) -> np.ndarray:
    X, places = np.zeros(shape), list(numbers)
    for first in range(0, len(places), _COLUMNS_AT_ONCE):
        some = places[first : first + _COLUMNS_AT_ONCE]
        X[:, some] = np.array([numbers[each] for each in some]).T
    X[ones] = 1
    return X


def _sparse(shape: tuple[int, int], numbers: dict[int, np.ndarray], ones: Any) -> Any:
    every_row = np.arange(shape[0], dtype=np.int32)
    rows = np.concatenate([ones[0], np.tile(every_row, len(numbers))])
    places = np.concatenate([ones[1], np.repeat(np.array(list(numbers), np.int32), shape[0])])
    X = sparse.csr_array(
        (np.concatenate([np.ones(len(ones[0])), *numbers.values()]), (rows, places)), shape
    )
    X.eliminate_zeros()
    return X
