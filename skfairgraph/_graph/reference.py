"""The typical node of a fit, which explanations compare other nodes with. It is plain data."""

from typing import Any, TypedDict

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.seeds import private_generator
from .arrays import dense
from .data import GraphData
from .operators import count_edges_into, degrees
from .outliers import find_wide_fences

N_BANDS = 16  # of each column's values, which typical neighbours are made from
_MOST_CELLS, _FEWEST_ROWS = 2**19, 256  # of the rows that are averaged; every fit pays for them
# Among many columns, one that is nearly always zero is taken to be zero. A node then differs from
# the reference in few columns, and is quick to explain.
_MANY_COLUMNS, _RARE = 100, 0.05
_HEAVY_TAIL = 3.0  # standard deviation over mean deviation; 1.25 for a normal column
_LEAST_SHARED = 5  # a value in fewer rows of a large table could point to a person


class Reference(TypedDict):
    X: np.ndarray  # the mean of each column
    columns: np.ndarray  # the positions of those that are not taken to be zero
    bands: np.ndarray  # (N_BANDS, columns): the means of equal parts of their sorted values
    codes: np.ndarray  # the same with medians, for columns of a few whole numbers, and else NaN
    text: dict[int, list[str]]  # by position, N_BANDS values in their shares, the commonest first
    degree: float  # the median, by weight
    n_links: int  # the median, by number


def typical_node(data: GraphData, rows: np.ndarray) -> Reference:
    """The reference for these nodes, from a sample of them where they are many."""
    n_rows = max(_MOST_CELLS * data.n_nodes // max(data.X.size, 1), _FEWEST_ROWS)
    if len(rows) > n_rows:
        rows = private_generator().choice(rows, n_rows, replace=False)
    X, columns = data.X[rows], np.arange(data.X.shape[1])
    if len(columns) > _MANY_COLUMNS:
        columns = np.flatnonzero((X != 0).sum(axis=0) > _RARE * len(rows))
        X = X[:, columns]
        if sparse.issparse(X):  # the mean stands for all rows, which need not be made dense
            X = np.nan_to_num(X.sum(axis=0, dtype=float))[None] / len(rows)
    values, means = _without_wild_values(X), np.zeros(data.X.shape[1])
    means[columns] = np.einsum("ij->j", values) / len(values)

    sample = private_generator().permutation(len(values))[:_FEWEST_ROWS]
    # Bands of a few rows each would be those rows, so they are all the mean.
    size = len(sample) // N_BANDS
    ordered, bands = np.sort(values[sample], axis=0), np.zeros((N_BANDS, len(columns)))
    if size >= _LEAST_SHARED:
        bands = ordered[: size * N_BANDS].reshape(N_BANDS, size, -1).mean(axis=1)
    medians = ordered[(np.arange(0.5, N_BANDS) * len(sample) / N_BANDS).astype(int)]
    n_distinct = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)
    is_code = (ordered % 1 == 0).all(axis=0) & (n_distinct <= len(sample) / _LEAST_SHARED)
    cells = {} if data.text is None else data.text.cells.iloc[rows]
    return {
        "X": means,
        "columns": columns,
        "bands": bands - bands.mean(axis=0) + means[columns],
        "codes": np.where(is_code, medians, np.nan),
        "text": {int(position): _usual_text(column) for position, column in cells.items()},
        "degree": float(np.median(degrees(data.links)[rows])),
        "n_links": int(np.median(count_edges_into(data.links, rows))),
    }


def _without_wild_values(X: Any) -> np.ndarray:
    """Dense X with its heavy-tailed columns clipped, and a column's mean in place of a blank."""
    X = dense(X).astype(float)
    if np.isnan(X).any():
        X = pd.DataFrame(X).pipe(lambda frame: frame.fillna(frame.mean())).to_numpy(copy=True)
    distances = np.abs(X - np.einsum("ij->j", X) / len(X))
    variances = np.einsum("ij,ij->j", distances, distances) / len(X)
    is_wild = variances > (_HEAVY_TAIL * np.einsum("ij->j", distances) / len(X)) ** 2
    if is_wild.any():
        low, high, _ = find_wide_fences(X[:, is_wild])
        X[:, is_wild] = X[:, is_wild].clip(low, high)
    return X


def _usual_text(column: pd.Series) -> list[str]:
    """N_BANDS of a column's values, in their shares and without rare ones; of dates, the mean."""
    if column.dtype.kind in "mM":
        return [str(column.mean())] * N_BANDS
    counts = column.value_counts()
    counts = counts[counts >= max(min(_LEAST_SHARED, len(column) / 20), 1)]
    if counts.empty:
        return [""] * N_BANDS
    places = counts.cumsum().searchsorted(np.arange(0.5, N_BANDS) / N_BANDS * counts.sum())
    return [str(counts.index[at]) for at in [0, *places[1:]]]


def with_reference_text(column: pd.Series, texts: list[str]) -> pd.Series:
    """The column with the reference's values as its last rows, of the column's own type."""
    if column.dtype.kind in "mM":
        return pd.concat([column, pd.Series(texts).astype(column.dtype)], ignore_index=True)
    values = {str(each): each for each in column.unique()}
    added = pd.Series([values.get(each, each) for each in texts], dtype=object)
    return pd.concat([column.astype(object), added], ignore_index=True)


def with_whole_codes(reference: Reference) -> Reference:
    """The reference with medians in place of means, in the columns of a few whole numbers.

    It is for a model that encodes such columns as categories, and would not know their mean.
    """
    codes, X = reference["codes"], reference["X"].copy()
    is_code = ~np.isnan(codes[0])
    X[reference["columns"][is_code]] = codes[N_BANDS // 2, is_code]
    return {**reference, "X": X, "bands": np.where(is_code, codes, reference["bands"])}
