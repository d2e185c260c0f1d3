"""Fences around each column's usual values, so that a wild one cannot decide a column's scale."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .arrays import dense, is_wide_and_sparse

_SPREADS = 4  # from the median to a fence; 2.7 standard deviations of a normal column
_SAMPLED_ROWS = 4096  # enough to place a median within a few per cent of the spread
_MOST_WILD = 0.05  # more values than this share far out are part of a column's range


class Fences(NamedTuple):
    """The ends of each column's usual range. They are infinite for a constant column.

    ``tail`` is how far beyond a fence the values there typically lie.
    """

    low: np.ndarray
    high: np.ndarray
    tail: np.ndarray

    @property
    def reach(self) -> np.ndarray:
        """How far a softened value can lie beyond its fence."""
        return (self.high - self.low) / 2


def sample_rows(X: Any) -> np.ndarray:
    """Some rows of X, and always the same ones, as a dense array."""
    n_rows = X.shape[0]
    if n_rows <= _SAMPLED_ROWS:
        return dense(X)
    return dense(X[np.sort(np.random.default_rng(0).choice(n_rows, _SAMPLED_ROWS, replace=False))])


def medians_and_spreads(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median of each column, and its spread: the median distance from that.

    Distances of zero are left out, or a column that is mostly zeros would have no spread.
    """
    medians = np.sort(np.ascontiguousarray(sample.T))[:, (len(sample) - 1) // 2]
    return medians, _medians_of_positive(np.abs(sample - medians))


def find_fences(X: Any) -> Fences:
    """The fences of X's columns. Those of wide sparse X are about zero."""
    if is_wide_and_sparse(X):
        medians, distances = np.zeros(X.shape[1], np.float32), abs(X).astype(np.float32)
        spreads = _medians_of_positive(distances)
    else:
        sample = sample_rows(X)
        medians, spreads = medians_and_spreads(sample)
        distances = np.abs(sample - medians)
    radii = np.where(spreads > 0, _SPREADS * spreads, np.inf)
    if sparse.issparse(distances):
        distances.data -= radii[distances.indices]
    else:
        distances -= radii
    tail = np.maximum(radii, _medians_of_positive(distances))
    return Fences(medians - radii, medians + radii, tail)


def _medians_of_positive(X: Any) -> np.ndarray:
    """The median of each column's positive values, or 0. A sparse X must be float32."""
    if not sparse.issparse(X):
        columns = np.sort(np.maximum(X.T, 0, order="C"))
        last, n_positive = len(X) - 1, (columns > 0).sum(axis=1)
        return columns[np.arange(len(columns)), last - n_positive // 2]
    columns, values = X.indices[X.data > 0], X.data[X.data > 0]
    # Positive floats sort as their bits do, so one sort orders the entries by column and by size.
    keys = np.sort(columns.astype(np.int64) << 32 | values.view(np.int32))
    counts = np.bincount(columns, minlength=X.shape[1])
    places = counts.cumsum() - 1 - counts // 2
    medians = np.zeros(X.shape[1], dtype=np.float32)
    medians[counts > 0] = keys[places[counts > 0]].astype(np.int32).view(np.float32)
    return medians


def soften(X: Any, fences: Fences) -> Any:
    """X with the values beyond the fences pulled to within ``reach`` of them, in the same order.

    A typical one lands halfway, so a second cluster far from the first keeps its own detail.
    """
    if sparse.issparse(X):
        values = soften(X.data, Fences(*(each[X.indices] for each in fences)))
        return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
    softened = np.minimum(np.maximum(X, fences.low), fences.high)
    beyond = np.unravel_index(np.flatnonzero(softened != X), X.shape)
    excess, columns = (X[beyond] - softened[beyond]).astype(float), beyond[-1]
    softened[beyond] += fences.reach[columns] * excess / (fences.tail[columns] + np.abs(excess))
    return softened


def find_wide_fences(X: Any) -> Fences:
    """Fences that clip a few wild values, and leave a column that is merely skewed as it is."""
    if is_wide_and_sparse(X):
        return find_fences(X)
    sample = sample_rows(X)
    medians, spreads = medians_and_spreads(sample)
    # Twice as far out as the ordinary fences, or as all but the wildest values if that is further.
    bulk = np.quantile(np.abs(sample - medians), 1 - _MOST_WILD, axis=0, method="lower")
    radii = np.where(spreads > 0, 2 * np.maximum(_SPREADS * spreads, bulk), np.inf)
    return Fences(medians - radii, medians + radii, tail=np.full(len(radii), np.inf))


def usual_range(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each column, leaving out a few wild ones."""
    low, high, _ = find_wide_fences(X)
    is_usual = (low <= X) & (high >= X)
    return X.min(0, where=is_usual, initial=np.inf), X.max(0, where=is_usual, initial=-np.inf)
