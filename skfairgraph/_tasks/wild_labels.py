"""Numeric labels that are slips or codes for "missing", told from those that are only extreme."""

from typing import Any

import numpy as np
from scipy import stats

from .._graph.arrays import dense
from .._graph.categories import read_categories
from .._graph.group_columns import group_association

_FEWEST_DISTINCT = 10  # fewer labels do not show what is usual
# A stray label lies beyond the middle 95 % of the distinct labels by this many times their range,
# which is 18 deviations of a normal label.
_TAIL, _RANGES = 0.025, 4
_LEAP = 5  # times as far out as the label before it; a real heavy tail has smaller steps
_MISSING_CODES = (-1, -9, -99, -999, -9999)
_COLUMNS_TRIED = 32  # the likeliest, so that wide sparse features stay sparse
# A column explains the stray labels if it singles them out with this AUC, and if that is
# significant at this level over all the columns.
_LEAST_AUC, _SIGNIFICANCE = 0.75, 0.01


def find_wild_labels(labels: np.ndarray, X: Any, rows: np.ndarray) -> np.ndarray:
    """Which labels of these rows of X stand apart from the rest, for no reason that X shows."""
    # Distinct values, so that a label which is nearly always zero keeps its other values.
    values = np.unique(labels)
    is_wild = np.zeros(len(labels), dtype=bool)
    if len(values) < _FEWEST_DISTINCT:
        return is_wild
    for is_stray in (labels >= _first_stray(values), -labels >= _first_stray(-values[::-1])):
        if is_stray.any() and not _is_explained(is_stray, X[rows]):
            is_wild |= is_stray
    is_lowest = labels == values[0]
    if values[0] in _MISSING_CODES and values[1] >= 0 and is_lowest.sum() > 1:
        is_wild |= is_lowest
    return is_wild


def _first_stray(values: np.ndarray) -> float:
    """The least of the sorted values that is far above the others, and cut off from them."""
    n_outer = max(int(_TAIL * len(values)), 1)
    low, high = values[n_outer], values[-1 - n_outer]
    distances = values - np.median(values)
    is_far = values[1:] > high + _RANGES * (high - low)
    return values[1:][is_far & (distances[1:] > _LEAP * distances[:-1])].min(initial=np.inf)


def _is_explained(is_stray: np.ndarray, X: Any) -> bool:
    """Whether a column singles those nodes out, as a job title does the best paid."""
    strength = group_association(X, read_categories(is_stray, "y"))
    ranks = stats.rankdata(dense(X[:, np.argsort(-strength)[:_COLUMNS_TRIED]]), axis=0)
    # The difference in mean rank gives each column's AUC, less a half.
    excess = np.abs(ranks[is_stray].mean(axis=0) - ranks[~is_stray].mean(axis=0)) / len(ranks)
    error = np.sqrt((1 / is_stray.sum() + 1 / (~is_stray).sum()) / 12)  # of a column's AUC
    least = max(_LEAST_AUC - 0.5, error * stats.norm.isf(_SIGNIFICANCE / (2 * X.shape[1])))
    return bool(excess.max() > least)


def describe_wild_labels(labels: np.ndarray, node_ids: np.ndarray) -> str:
    """One sentence on these labels, which are all wild."""
    worst = np.abs(labels).argmax()
    return (
        f"Labels that look like slips, or codes for a missing value, are set aside as unlabelled: "
        f"{len(labels):,} of them, such as {labels[worst]:.12g} at node {node_ids[worst]}."
    )
