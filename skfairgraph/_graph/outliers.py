"""Fences around each column's usual values, so that a wild one cannot decide a column's scale."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .arrays import dense, is_wide_and_sparse

_SPREADS = 4  # from the median to a fence; 2.7 standard deviations of a normal column
_SAMPLED_ROWS = 4096  # enough to place a median within a few per cent of the spread


class Fences(NamedTuple):
    """The ends of each column's usual range. They are infinite for a constant column."""

    low: np.ndarray
    high: np.ndarray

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
    columns, n_rows = np.sort(np.ascontiguousarray(sample.T)), len(sample)
    medians = columns[:, (n_rows - 1) // 2]
    distances = np.sort(np.abs(columns - medians[:, None]))
    n_zeros = np.minimum((distances == 0).sum(axis=1), n_rows - 1)
    places = n_zeros + (n_rows - 1 - n_zeros) // 2
    return medians, distances[np.arange(len(columns)), places]


def find_fences(X: Any) -> Fences:
    """The fences of X's columns. Those of wide sparse X are about zero."""
    if is_wide_and_sparse(X):
        medians, spreads = np.zeros(X.shape[1], np.float32), _spreads_about_zero(X)
    else:
        medians, spreads = medians_and_spreads(sample_rows(X))
    distances = np.where(spreads > 0, _SPREADS * spreads, np.inf)
    return Fences(medians - distances, medians + distances)


def _spreads_about_zero(X: Any) -> np.ndarray:
    sizes = np.abs(X.data).astype(np.float32)
    columns, sizes = X.indices[sizes > 0], sizes[sizes > 0]
    # Positive floats sort as their bits do, so one sort orders the entries by column and by size.
    keys = np.sort(columns.astype(np.int64) << 32 | sizes.view(np.int32))
    counts = np.bincount(columns, minlength=X.shape[1])
    places = counts.cumsum() - counts + (counts - 1) // 2
    spreads = np.zeros(X.shape[1], dtype=np.float32)
    spreads[counts > 0] = keys[places[counts > 0]].astype(np.int32).view(np.float32)
    return spreads


def soften(X: Any, fences: Fences) -> Any:
    """X with the values beyond the fences pulled to within ``reach`` of them, in the same order."""
    if sparse.issparse(X):
        values = soften(X.data, Fences(fences.low[X.indices], fences.high[X.indices]))
        return sparse.csr_array((values, X.indices, X.indptr), shape=X.shape)
    softened = np.minimum(np.maximum(X, fences.low), fences.high)
    beyond = np.unravel_index(np.flatnonzero(softened != X), X.shape)
    excess, reach = (X[beyond] - softened[beyond]).astype(float), fences.reach[beyond[-1]]
    softened[beyond] += excess / (1 + np.abs(excess) / reach)
    return softened


def usual_range(X: np.ndarray, fences: Fences) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each column, leaving out those beyond ``reach``."""
    is_usual = (fences.low - fences.reach <= X) & (fences.high + fences.reach >= X)
    return X.min(0, where=is_usual, initial=np.inf), X.max(0, where=is_usual, initial=-np.inf)
