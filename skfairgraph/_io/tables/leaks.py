"""Columns that give the label away."""

import numpy as np

from ..._graph.categories import Categories
from ..._utils.arguments import argument
from .encoder import ColumnEncoder

_MIN_LABELS, _MAX_LABELS = 30, 4000
_GIVES_AWAY = 0.98  # an honest column seldom predicts this well alone


def describe_leaks(
    recipe: ColumnEncoder, values: list[np.ndarray], labels: Categories
) -> list[str]:
    known = np.flatnonzero(labels.known)
    return [
        f"The column {column['name']!r} gives the label away: alone it tells the classes apart "
        f"{strength:.1%} of the time. If it is not known before the decision, leave it out with "
        f"{argument('drop', column['name'])}."
        for column, each in zip(recipe.columns, values, strict=True)
        if (strength := leak_strength(each, known, labels.codes, "levels" in column))
    ]


def leak_strength(values: np.ndarray, rows: np.ndarray, labels: np.ndarray, is_text: bool) -> float:
    """The balanced accuracy of one column alone where it is suspiciously high, and else zero.

    A column with few values predicts by value. One with many tells apart each class that it can
    by a single threshold. ``rows`` are the labelled ones.
    """
    if len(rows) < _MIN_LABELS:
        return 0.0
    sample = rows[:: -(-len(rows) // _MAX_LABELS)]
    distinct, codes = np.unique(values[sample], return_inverse=True)  # empty cells come last
    _, labels = np.unique(labels[sample], return_inverse=True)
    n_classes = labels.max() + 1
    if n_classes < 2:
        return 0.0
    counts = np.bincount(codes * n_classes + labels, minlength=len(distinct) * n_classes)
    shares = counts.reshape(-1, n_classes) / np.bincount(labels)
    if len(distinct) <= np.bincount(labels).min() / 5:
        strength = shares.max(axis=1).sum() / n_classes
    elif is_text:
        return 0.0
    else:
        below = shares.cumsum(axis=0)[:, np.argsort(-shares.cumsum(axis=0).sum(axis=0))]
        strength = (1 + (below[:, :-1] - below[:, 1:]).max(axis=0).sum()) / n_classes
    return float(strength) if strength >= _GIVES_AWAY else 0.0
