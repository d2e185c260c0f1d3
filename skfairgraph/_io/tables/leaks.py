"""Columns that give the label away."""

import math

import numpy as np
from scipy.stats import spearmanr

from ..._graph.categories import Categories
from ..._utils.arguments import argument
from .encoder import ColumnEncoder

# All four are empirical choices.
_GIVES_AWAY = 0.98  # an honest column seldom predicts this well alone
_MIN_LABELS = 30  # with fewer, a column could do so by chance
_MAX_LABELS = 4000  # of more, evenly spaced ones are taken, for speed
_ROWS_A_VALUE = 5  # of the smallest class. With fewer, predicting by value would overfit


def describe_leaks(
    recipe: ColumnEncoder, values: list[np.ndarray], labels: Categories
) -> list[str]:
    known, notes = np.flatnonzero(labels.known), []
    for column, each in zip(recipe.columns, values, strict=True):
        is_text, name = "levels" in column, column["name"]
        if recipe.task == "regression":
            strength = 0.0 if is_text else _rank_correlation(each[known], labels.codes[known])
            evidence = f"its order matches the label's with a correlation of {strength:.3f}"
        else:
            strength = _balanced_accuracy(each, known, labels.codes, is_text)
            evidence = f"alone it tells the classes apart {strength:.1%} of the time"
        if strength >= _GIVES_AWAY:
            notes.append(
                f"The column {name!r} gives the label away: {evidence}. If it is not known before "
                f"the decision, leave it out with {argument('drop', name)}."
            )
    return notes


def _rank_correlation(values: np.ndarray, labels: np.ndarray) -> float:
    """The size of Spearman's correlation, or zero where it cannot be measured."""
    rows = np.flatnonzero(~np.isnan(values))[:: len(values) // _MAX_LABELS + 1]
    if len(rows) < _MIN_LABELS or not (np.ptp(values[rows]) and np.ptp(labels[rows])):
        return 0.0
    return float(abs(spearmanr(values[rows], labels[rows]).statistic))


def _balanced_accuracy(
    values: np.ndarray, rows: np.ndarray, labels: np.ndarray, is_text: bool
) -> float:
    """The balanced accuracy of one column alone, or zero where it cannot be measured.

    A column with few values predicts by value. One with many tells apart each class that it can
    by a single threshold. ``rows`` are the labelled ones.
    """
    if len(rows) < _MIN_LABELS:
        return 0.0
    sample = rows[:: math.ceil(len(rows) / _MAX_LABELS)]
    distinct, codes = np.unique(values[sample], return_inverse=True)  # empty cells come last
    _, labels = np.unique(labels[sample], return_inverse=True)
    n_classes = labels.max() + 1
    if n_classes < 2:
        return 0.0
    counts = np.bincount(codes * n_classes + labels, minlength=len(distinct) * n_classes)
    shares = counts.reshape(-1, n_classes) / np.bincount(labels)
    if len(distinct) <= np.bincount(labels).min() / _ROWS_A_VALUE:
        return float(shares.max(axis=1).sum() / n_classes)
    if is_text:
        return 0.0
    # Each class's distribution function, from the class with the lowest values to the highest.
    # The best threshold between two neighbours lies where theirs are furthest apart.
    below = shares.cumsum(axis=0)
    below = below[:, np.argsort(-below.sum(axis=0))]
    return float((1 + (below[:, :-1] - below[:, 1:]).max(axis=0).sum()) / n_classes)
