"""How the columns of X differ between groups, and how they would change with the group."""

from typing import Any

import numpy as np
from scipy import sparse

from .arrays import dense, is_wide_and_sparse, row_slices
from .categories import Categories
from .data import GraphData
from .outliers import find_wide_fences, soften, usual_range
from .threads import sum_in_threads


def membership(codes: np.ndarray, n_groups: int) -> Any:
    """Ones for the members of each group, of shape (groups, nodes)."""
    known = np.flatnonzero(codes >= 0)
    return sparse.csc_array((np.ones(len(known)), (codes[known], known)), (n_groups, len(codes)))


def group_means(X: Any, groups: Categories) -> np.ndarray:
    """The mean row of each group; zeros for a group without nodes."""
    sums = dense(membership(groups.codes, len(groups.names)) @ X)
    return sums / np.maximum(groups.sizes, 1)[:, None]


def group_association(X: Any, groups: Categories, *, robust: bool = False) -> np.ndarray:
    """The correlation ratio of each column with the groups, and NaN for a constant column.

    It is 1 for a column that the group determines. For two groups it is the absolute Pearson
    correlation. Nodes of unknown group are left out. ``robust`` clips a few wild values.
    """
    sizes, is_sparse = groups.sizes, is_wide_and_sparse(X)
    fences = find_wide_fences(X) if robust else None

    def read(rows: Any) -> Any:
        part = (X[rows] if is_sparse else dense(X[rows])).astype(np.float64)
        return part if fences is None else soften(part, fences)

    origin = None if is_sparse else read([groups.known.argmax()])

    def totals(rows: slice) -> np.ndarray:
        part = read(rows)
        if origin is not None:
            part -= origin  # keeps the precision of a column far from zero
        members = membership(groups.codes[rows], len(sizes))
        return np.vstack([dense(members @ part), dense(members @ (part * part)).sum(axis=0)])

    stacked = sum_in_threads(totals, [slice(None)] if is_sparse else row_slices(*X.shape))
    sums, squares = stacked[:-1], stacked[-1]
    centre = sums.sum(axis=0) ** 2 / max(sizes.sum(), 1)
    between = (sums**2 / np.maximum(sizes, 1)[:, None]).sum(axis=0) - centre
    total = np.where(squares - centre > 1e-12 * squares, squares - centre, np.nan)
    return np.sqrt(np.clip(between / total, 0, 1))


def rank_columns(data: GraphData) -> tuple[np.ndarray, np.ndarray]:
    """The varying columns that are not copies of s, the most related first; and the copies."""
    return data.cache.get("ranked columns", lambda: _rank_columns(data))


def _rank_columns(data: GraphData) -> tuple[np.ndarray, np.ndarray]:
    if data.groups is None or not data.has_groups:
        return np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)
    strength = group_association(data.X, data.groups, robust=True)
    is_copy = strength > 1 - 1e-9
    others = np.flatnonzero(~is_copy & ~np.isnan(strength))
    return others[np.argsort(-strength[others], kind="stable")], np.flatnonzero(is_copy)


def follow_groups(
    X: Any, groups: Categories, after: np.ndarray, reflected: np.ndarray, copied: np.ndarray
) -> Any:
    """X with the columns changed for the nodes whose group is now ``after``.

    ``copied`` columns take the new group's value. ``reflected`` ones are mirrored about their
    mid-range (Eq. 16 of the FairEST paper) or, with more than two groups, move with the mean.
    Wild values count in neither.
    """
    columns = np.concatenate([reflected, copied])
    moved = np.flatnonzero(groups.codes != after)
    block = dense(X[:, columns])
    if len(groups.names) == 2:
        values = np.add(*usual_range(block)) - block[moved]
    else:
        means = group_means(soften(block, find_wide_fences(block)), groups)
        values = block[moved] + means[after[moved]] - means[groups.codes[moved]]
    codes, members = np.unique(groups.codes, return_index=True)
    donors = members[codes.searchsorted(after[moved])]  # one node of each new group
    values[:, len(reflected) :] = block[donors, len(reflected) :]
    if sparse.issparse(X):
        cells = moved.repeat(len(columns)), np.tile(columns, len(moved))
        old, new = (
            sparse.csr_array((each.ravel().astype(X.dtype), cells), shape=X.shape)
            for each in (block[moved], values)
        )
        return X - old + new
    X = np.array(X)
    X[np.ix_(moved, columns)] = values
    return X


def next_groups(groups: Categories) -> np.ndarray:
    """For each group's code, that of the next group with members, in a ring.

    The last entry is for the unknown code, -1, which stays unknown.
    """
    present = np.flatnonzero(groups.sizes)
    following = np.full(len(groups.names) + 1, -1)
    following[present] = np.roll(present, -1)
    return following
