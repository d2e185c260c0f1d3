"""Triangles, which show small communities even where those are too blurred to be found."""

from typing import NamedTuple

import numpy as np

from .._utils.seeds import private_generator
from .data import Links
from .group_columns import membership

_MOST_PATHS = 1_000_000  # of two links; enough to see one triangle in a thousand


class Closure(NamedTuple):
    """How often two links that meet are closed by a third."""

    excess: float = 0.0  # beyond chance, as a share of such pairs; 0 where that may be noise
    times_chance: float = 1.0


def measure_closure(links: Links, groups: np.ndarray) -> Closure:
    """The closure of a sample of the paths of two links.

    Chance is a random graph with the same degrees, and as many links between any two groups.
    """
    A = (links.A + links.A.T if links.directed else links.A).astype(bool).astype(np.float32)
    n_links, codes = np.diff(A.indptr).astype(float), groups + 1
    order = private_generator().permutation(len(codes))
    rows = order[: max((A @ n_links)[order].cumsum().searchsorted(_MOST_PATHS), 1)]
    own = A[rows]
    paths = (own @ A).tocoo()
    is_path = rows[paths.row] != paths.col
    first, last, counts = rows[paths.row[is_path]], paths.col[is_path], paths.data[is_path]

    members = membership(codes, codes.max() + 1).T
    between = (members.T @ (A @ members)).toarray()
    # Each end's other links, as a share of all that its group has.
    stubs = np.maximum(n_links - 1, 0) / between.sum(axis=1).clip(1)[codes]
    chances = stubs[first] * stubs[last] * between[codes[first], codes[last]]
    expected, closed = counts @ chances.clip(max=1), float(paths.multiply(own).sum())
    # Each triangle is counted up to six times, which multiplies the variance.
    if closed - expected <= 2 * np.sqrt(6 * (expected + 1)):
        return Closure()
    return Closure((closed - expected) / counts.sum(dtype=float), closed / max(expected, 1))
