"""Where the guard's code is rounded.

Training stands noise in for rounding. The noise blurs a fine difference between the groups, which
a boundary between two whole numbers can still cut through. So the boundaries are moved off it.
"""

import numpy as np

from ..._graph.categories import UNKNOWN
from ..._utils.seeds import private_generator

_SHIFTS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5]) / 10  # the smallest first
_TOLERANCE = 0.005  # of φ², which is about four points of AUC; less is not worth a shift
_MAX_NODES = 10_000  # these measure φ² to well within that
_MAX_LEVEL = 8  # the few values further out count as one


def choose_shifts(code: np.ndarray, group_codes: np.ndarray) -> np.ndarray:
    """For each column of the centred code, what to take off so that rounding shows least of s."""
    nodes = private_generator().permutation(np.flatnonzero(group_codes != UNKNOWN))[:_MAX_NODES]
    _, groups = np.unique(group_codes[nodes], return_inverse=True)
    leaks = np.array(
        [[_association(column - shift, groups) for shift in _SHIFTS] for column in code[nodes].T]
    )
    return _SHIFTS[(leaks <= leaks.min(axis=1, keepdims=True) + _TOLERANCE).argmax(axis=1)]


def _association(values: np.ndarray, groups: np.ndarray) -> float:
    """Pearson's φ² between the rounded values and the groups, less what chance would give."""
    levels = values.round().clip(-_MAX_LEVEL, _MAX_LEVEL).astype(int) + _MAX_LEVEL
    n_groups = groups.max() + 1
    cells = levels * n_groups + groups
    table = np.bincount(cells, minlength=(2 * _MAX_LEVEL + 1) * n_groups).reshape(-1, n_groups)
    table = table[table.any(axis=1)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(values)
    by_chance = (len(table) - 1) * (n_groups - 1)
    return float((((table - expected) ** 2 / expected).sum() - by_chance) / len(values))
