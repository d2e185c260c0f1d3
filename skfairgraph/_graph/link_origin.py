"""Telling whether a graph's links were made from its columns, by joining the nearest rows."""

from typing import Any

import numpy as np

from .._utils.seeds import private_generator
from .arrays import column_moments, dense, is_wide_and_sparse, row_slices

# So many links are tested, and nearly all must pass. Where people link to those who live nearby and
# their columns vary smoothly with place, up to nine links in ten pass, and that must not count.
_N_LINKS, _MOST_FAILURES = 96, 1
_CLIQUE_OVERLAP = 0.8  # the Jaccard index of two ends' neighbours; an empirical choice


def links_follow_columns(X: Any, A: Any) -> bool:
    """Whether every link joins a row to one of its nearest, on raw or standardised columns."""
    if is_wide_and_sparse(X):
        return False
    rng, n_links = private_generator(), np.diff(A.indptr)
    firsts = rng.choice(np.flatnonzero(n_links), _N_LINKS)
    ends = np.array([firsts, A.indices[A.indptr[firsts] + rng.integers(n_links[firsts])]])
    if _are_cliques(A, ends):
        return False
    spreads = column_moments(X, lambda part: np.nan_to_num(dense(part))).deviation
    return any(_are_nearest(X, A, ends, each) for each in (1.0, np.where(spreads > 0, spreads, 1)))


def _are_nearest(X: Any, A: Any, ends: np.ndarray, units: Any) -> bool:
    """Whether nearly every link has an end that is also linked to all the rows that are nearer.

    Distances are between the rows of X, with each column divided by its ``units``.
    """
    centre = np.nan_to_num(dense(X[ends[0, :1]])).astype(float)

    def read(rows: Any) -> np.ndarray:
        return np.nan_to_num((dense(X[rows]) - centre) / units, copy=False)

    own, links = read(ends.ravel()), A[ends.ravel()].astype(bool)
    lengths = np.sum((own - read(ends[::-1].ravel())) ** 2, axis=1)  # of the links, squared
    sizes = np.sum(own**2, axis=1)
    slack, n_links = 1e-9 * (lengths + sizes)[:, None], np.diff(links.indptr)
    n_as_near, n_passed_over = np.zeros((2, len(own)))
    for rows in row_slices(X.shape[0], max(X.shape[1], len(own))):
        others = read(rows)
        beyond = (sizes - lengths)[:, None] - 2 * own @ others.T + np.sum(others**2, axis=1)
        n_as_near += (beyond <= slack).sum(axis=1)
        n_passed_over += ((beyond < -slack) & ~links[:, rows].toarray()).sum(axis=1)
        # The one row passed over is the end itself. A few rows may tie at the link's length, but
        # not a crowd, such as all that share some categories.
        is_chosen = (n_passed_over <= 1) & (n_as_near <= 2 * (n_links + 1))
        if np.sum(~is_chosen.reshape(2, -1).any(axis=0)) > _MOST_FAILURES:
            return False
    return True


def _are_cliques(A: Any, ends: np.ndarray) -> bool:
    """Whether linked nodes mostly have the same other links. Such rows came in clusters."""
    first, second = (A[each].astype(bool) for each in ends)
    n_shared, n_either = first.multiply(second).sum(axis=1), (first + second).sum(axis=1) - 2
    return bool(np.mean(n_shared >= _CLIQUE_OVERLAP * n_either) > 0.5)
