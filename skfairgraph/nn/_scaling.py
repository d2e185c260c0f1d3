"""Column scaling, so that raw features work, whatever their units and their outliers."""

from typing import Any

import numpy as np
from scipy import sparse

from .._graph.arrays import column_moments, dense, empty_aligned, is_wide_and_sparse, row_slices
from .._graph.data import GraphData
from .._graph.outliers import Fences, find_fences, medians_and_spreads, sample_rows, soften
from .._graph.threads import run_in_threads

# Plain arrays, which a model file can hold. A value loses the "offset", is softened beyond the
# fences "low" and "high" into their "tail", loses the "mean", and is multiplied by the "factor".
# The "deviation" is that of the result. Wide sparse X has only the fences and the factor.
Scaling = dict[str, np.ndarray]

# Beyond this many spreads from zero, as with time stamps, float32 would lose a column's detail.
_FAR_FROM_ZERO = 1e3
# A new node may lie a few times further out than any seen, but no tail is a thousand ranges long.
_BEYOND_SEEN, _LONGEST_TAIL = 4, 1e3


def scaling_of(data: GraphData) -> Scaling:
    """The scaling of a whole graph's features, which is worked out once."""
    return data.cache.get("scaling", lambda: fit_scaling(data.X))


def fit_scaling(X: Any) -> Scaling:
    """What ``scale`` needs. Wide sparse X is not centred, and stays sparse."""
    if is_wide_and_sparse(X):
        fences, peaks = find_fences(X), np.zeros(X.shape[1], dtype=np.float32)
        np.maximum.at(peaks, X.indices, np.abs(soften(X.astype(np.float32), fences).data))
        return {**fences._asdict(), "factor": 1 / np.where(peaks > 0, peaks, np.float32(1))}
    sample = sample_rows(X)
    medians, spreads = medians_and_spreads(sample)
    offset = np.where(np.abs(medians) / _FAR_FROM_ZERO > spreads, medians, 0.0)
    fences = find_fences(_rounded(sample, offset))
    mean, deviation = column_moments(X, lambda part: soften(_rounded(part, offset), fences))
    # Standardising a rare indicator would let its few nodes outweigh everything else.
    ends, is_indicator = _ends_of_two_valued(X, sample)
    low, high = soften(_rounded(ends, offset), fences)
    unit = np.where(is_indicator, (high - low) / 2, deviation)
    factor = 1 / np.where(unit > 0, unit, np.inf)
    return {
        "offset": offset,
        **fences._asdict(),
        "mean": mean.astype(np.float32),
        "factor": factor.astype(np.float32),
        "deviation": (deviation * factor).astype(np.float32),
    }


def widened(scaling: Scaling, X: Any) -> Scaling:
    """The scaling of dense features, with the fences moved out to leave the tails of X whole."""
    X, low, high = _rounded(X, scaling["offset"]), scaling["low"], scaling["high"]
    longest = _LONGEST_TAIL * (high - low)
    below, above = (each.clip(0, longest) for each in (low - X.min(axis=0), X.max(axis=0) - high))
    low, high = low - _BEYOND_SEEN * below, high + _BEYOND_SEEN * above
    return {**scaling, "low": low, "high": high, "tail": (high - low) / 2}


def _ends_of_two_valued(X: Any, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest of each two-valued column, and which columns those are."""
    ends = np.stack([sample.min(axis=0), sample.max(axis=0)])
    is_two_valued = (sample == ends[:, None]).any(axis=0).all(axis=0)
    if len(sample) < X.shape[0] and is_two_valued.any():  # the sample has ruled out the others
        columns = np.flatnonzero(is_two_valued)
        ends = np.stack([dense(extreme).ravel() for extreme in (X.min(axis=0), X.max(axis=0))])
        for rows in row_slices(*X.shape):
            part = dense(X[rows][:, columns])
            is_two_valued[columns] &= (part == ends[:, None, columns]).any(axis=0).all(axis=0)
    return ends, is_two_valued


def _rounded(X: Any, offset: np.ndarray) -> np.ndarray:
    # Rounding comes before all else, so that float32 and float64 input train the same model.
    return (dense(X) - offset if offset.any() else dense(X)).astype(np.float32, copy=False)


def is_centred(scaling: Scaling) -> bool:
    """Whether the scaled features are dense."""
    return "mean" in scaling


def scale(X: Any, scaling: Scaling) -> Any:
    """X scaled, in float32."""
    fences = Fences(*(scaling[name] for name in Fences._fields))
    if not is_centred(scaling):
        scaled = soften(sparse.csr_array(X, dtype=np.float32), fences)
        scaled.data *= scaling["factor"][scaled.indices]
        return scaled
    scaled = empty_aligned(X.shape)

    def fill(rows: slice) -> None:
        softened = soften(_rounded(X[rows], scaling["offset"]), fences)
        softened -= scaling["mean"]
        np.multiply(softened, scaling["factor"], out=scaled[rows])

    run_in_threads(fill, row_slices(*X.shape))
    return scaled
