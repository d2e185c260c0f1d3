"""The typical node of a fit, which explanations compare other nodes with. It is plain data."""

from typing import Any, TypedDict

import numpy as np
import pandas as pd
from scipy import sparse

from .arrays import dense
from .data import GraphData
from .operators import degrees
from .outliers import find_wide_fences

_MOST_CELLS, _FEWEST_ROWS = 2**19, 256  # of the rows that are averaged; every fit pays for them
# Among many columns, one that is nearly always zero is taken to be zero. A node then differs from
# the reference in few columns, and is quick to explain.
_MANY_COLUMNS, _RARE = 100, 0.05
_HEAVY_TAIL = 3.0  # standard deviation over mean deviation; 1.25 for a normal column
_LEAST_SHARED = 5  # text in fewer rows of a large table could point to a person


class Reference(TypedDict):
    X: np.ndarray  # the mean of each column
    text: dict[int, str]  # the commonest value of each column of text, by position
    degree: float  # the median


def typical_node(data: GraphData, rows: np.ndarray) -> Reference:
    n_rows = max(_MOST_CELLS * data.n_nodes // max(data.X.size, 1), _FEWEST_ROWS)
    rows = rows[:: -(-len(rows) // n_rows)]
    cells = {} if data.text is None else data.text.cells.iloc[rows]
    return {
        "X": _means(data.X[rows] if sparse.issparse(data.X) else data.X.take(rows, axis=0)),
        "text": {int(position): _usual(column) for position, column in cells.items()},
        "degree": float(np.median(degrees(data.links)[rows])),
    }


def _means(X: Any) -> np.ndarray:
    means, columns = np.zeros(X.shape[1]), np.arange(X.shape[1])
    if X.shape[1] > _MANY_COLUMNS:
        columns = np.flatnonzero((X != 0).sum(axis=0) > _RARE * X.shape[0])
        X = X[:, columns]
        if sparse.issparse(X):
            means[columns] = np.nan_to_num(X.sum(axis=0, dtype=float)) / X.shape[0]
            return means
    X = dense(X).astype(float)
    if np.isnan(X).any():
        X = pd.DataFrame(X).pipe(lambda frame: frame.fillna(frame.mean())).to_numpy()
    means[columns] = np.einsum("ij->j", X) / len(X)
    distances = np.abs(X - means[columns])
    variances = np.einsum("ij,ij->j", distances, distances) / len(X)
    is_wild = variances > (_HEAVY_TAIL * np.einsum("ij->j", distances) / len(X)) ** 2
    if is_wild.any():
        low, high, _ = find_wide_fences(X[:, is_wild])
        means[columns[is_wild]] = X[:, is_wild].clip(low, high).mean(axis=0)
    return means


def _usual(column: pd.Series) -> str:
    if column.dtype.kind in "mM":
        return str(column.mean())
    counts = column.value_counts()
    is_shared = len(counts) and counts.iloc[0] >= min(_LEAST_SHARED, len(column) / 20)
    return str(counts.index[0]) if is_shared else ""


def with_reference_text(column: pd.Series, text: str) -> pd.Series:
    """The column with the reference's value as a last row, of the column's own type."""
    if column.dtype.kind in "mM":
        return pd.concat([column, pd.Series([text]).astype(column.dtype)], ignore_index=True)
    value = next((each for each in column.unique() if str(each) == text), text)
    return pd.concat([column.astype(object), pd.Series([value], dtype=object)], ignore_index=True)
