"""Column scaling, so that raw features work."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._graph.arrays import dense, is_wide_and_sparse, row_slices


class Moments(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray


def column_moments(X: Any, offset: Any = 0.0) -> Moments:
    """The mean and standard deviation of each column of ``X - offset``, rounded to float32."""
    first = _rounded(X[:1], offset)[0].astype(np.float64)
    sums = np.zeros((2, X.shape[1]))
    for rows in row_slices(*X.shape):
        part = _rounded(X[rows], offset) - first  # so that constant columns come out exact
        sums += np.einsum("ij->j", part), np.einsum("ij,ij->j", part, part)
    mean, square = sums / X.shape[0]
    return Moments(first + mean, np.sqrt(np.maximum(square - mean**2, 0)))


def _rounded(X: Any, offset: Any) -> np.ndarray:
    # Rounding comes before all else, so that float32 and float64 input train the same model.
    return (dense(X) - offset if np.any(offset) else dense(X)).astype(np.float32, copy=False)


def fit_scaling(X: Any) -> dict[str, np.ndarray]:
    """What ``scale`` needs, as plain arrays. Wide sparse X is not centred, and stays sparse."""
    if is_wide_and_sparse(X):
        peaks = np.zeros(X.shape[1], dtype=np.float32)
        np.maximum.at(peaks, X.indices, np.abs(X.data).astype(np.float32))
        return {"factor": 1 / np.where(peaks > 0, peaks, np.float32(1))}
    low, high = (dense(extreme).ravel() for extreme in (X.min(axis=0), X.max(axis=0)))
    # Rounding would wipe out a column, such as a time stamp, that varies little for its size.
    offset = np.where(np.abs(low) > 1e3 * (high - low), low, 0.0)
    mean, deviation = column_moments(X, offset)
    is_indicator = np.ones(X.shape[1], dtype=bool)
    for rows in row_slices(*X.shape):
        part = dense(X[rows])
        is_indicator &= ((part == low) | (part == high)).all(axis=0)
    # Standardising a rare indicator would let its few nodes outweigh everything else.
    width = (high - offset).astype(np.float32) - (low - offset).astype(np.float32)
    unit = np.where(is_indicator, width / 2, deviation)
    factor = 1 / np.where(unit > 0, unit, np.inf)
    return {
        "offset": offset,
        "mean": mean.astype(np.float32),
        "factor": factor.astype(np.float32),
        "deviation": (deviation * factor).astype(np.float32),
    }


def scale(X: Any, scaling: dict[str, np.ndarray]) -> Any:
    """X scaled, in float32."""
    if "mean" not in scaling:
        scaled = sparse.csr_array(X, dtype=np.float32, copy=True)
        scaled.data *= scaling["factor"][scaled.indices]
        return scaled
    scaled = np.empty(X.shape, dtype=np.float32)
    for rows in row_slices(*X.shape):
        scaled[rows] = (_rounded(X[rows], scaling["offset"]) - scaling["mean"]) * scaling["factor"]
    return scaled
