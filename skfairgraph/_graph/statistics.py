"""How the columns of X differ between groups."""

from typing import Any

import numpy as np
from scipy import sparse

from .arrays import dense, row_slices
from .categories import Categories


def _membership(codes: np.ndarray, n_groups: int) -> Any:
    known = np.flatnonzero(codes >= 0)
    return sparse.csc_array((np.ones(len(known)), (codes[known], known)), (n_groups, len(codes)))


def group_means(X: Any, groups: Categories) -> np.ndarray:
    """The mean row of each group; zeros for a group without nodes."""
    sums = dense(_membership(groups.codes, len(groups.names)) @ X)
    return sums / np.maximum(groups.sizes, 1)[:, None]


def group_association(X: Any, groups: Categories) -> np.ndarray:
    """The correlation ratio of each column with the groups, and NaN for a constant column.

    It is 1 for a column that the group determines. For two groups it is the absolute Pearson
    correlation. Nodes of unknown group are left out.
    """
    sizes, is_sparse = groups.sizes, sparse.issparse(X)
    sums, squares = np.zeros((len(sizes), X.shape[1])), np.zeros(X.shape[1])
    for rows in [slice(None)] if is_sparse else row_slices(*X.shape):
        part = X[rows].astype(np.float64)
        if not is_sparse:
            part -= X[groups.known.argmax()]  # keeps the precision of a column far from zero
        membership = _membership(groups.codes[rows], len(sizes))
        sums += dense(membership @ part)
        squares += dense(membership @ (part * part)).sum(axis=0)
    centre = sums.sum(axis=0) ** 2 / max(sizes.sum(), 1)
    between = (sums**2 / np.maximum(sizes, 1)[:, None]).sum(axis=0) - centre
    total = np.where(squares - centre > 1e-12 * squares, squares - centre, np.nan)
    return np.sqrt(np.clip(between / total, 0, 1))
