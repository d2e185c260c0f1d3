"""The columns that carry the group, and how they change with it (Eq. 16 of the FairEST paper)."""

from typing import Any

import numpy as np
from scipy import sparse

from .._graph.arrays import dense
from .._graph.categories import Categories
from .._graph.data import GraphData
from .._graph.statistics import group_association, group_means


def choose_columns(data: GraphData) -> tuple[np.ndarray, np.ndarray]:
    """The other varying columns from most to least related to s, and the copies of s."""
    if data.groups is None:
        return np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)
    strength = group_association(data.X, data.groups)
    is_copy = strength > 1 - 1e-9
    others = np.flatnonzero(~is_copy & ~np.isnan(strength))
    return others[np.argsort(-strength[others], kind="stable")], np.flatnonzero(is_copy)


def follow_groups(
    X: Any, groups: Categories, after: np.ndarray, reflected: np.ndarray, copied: np.ndarray
) -> Any:
    """X with the columns changed for the nodes whose group is now ``after``."""
    columns, moved = np.concatenate([reflected, copied]), np.flatnonzero(groups.codes != after)
    block = dense(X[:, columns])
    means = group_means(block, groups)
    if len(groups.names) == 2:
        values = block.max(axis=0) + block.min(axis=0) - block[moved]
    else:
        values = block[moved] + means[after[moved]] - means[groups.codes[moved]]
    codes, members = np.unique(groups.codes, return_index=True)
    values[:, len(reflected) :] = block[members[codes.searchsorted(after[moved])], len(reflected) :]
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
