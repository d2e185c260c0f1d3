"""Ordering pairs so that every prefix keeps given shares of their groups, as MORAL does."""

import warnings
from typing import Any

import numpy as np

from .._graph.categories import UNKNOWN
from .._graph.pair_groups import PairGroups
from ..metrics._exposure import count_earlier, divergence_steps, read_shares

_MOST_MISSED = 0.25  # of a group's share


def shares_by_code(
    shares: Any, groups: PairGroups, edges: np.ndarray, *, by_node: bool = False
) -> np.ndarray:
    """A user's ``shares`` for each of the pairs' groups. ``"edges"`` stands for theirs."""
    names = groups.names.tolist()
    if isinstance(shares, str) and shares == "edges":
        sizes = groups.of(edges).sizes
        if not sizes.any():
            raise ValueError("shares='edges' needs an edge between nodes of known group.")
        if by_node and groups.level == "subgroup":
            sizes[groups.by_ends.diagonal()[:-1]] *= 2  # both ends are in that group's lists
        return sizes / sizes.sum()
    by_name = read_shares(shares)
    if others := [each for each in by_name if each not in names]:
        raise ValueError(
            f"shares names {others[0]!r}, and at this level the pairs' groups are {names!r:.300}."
        )
    return np.array([by_name.get(each, 0.0) for each in names])


def warn_of_missed_shares(
    groups: PairGroups, pairs: np.ndarray, shares: np.ndarray, k: int
) -> None:
    """Every list rounds its shares the same way, so many lists come no nearer than one does."""
    sizes = groups.of(pairs).sizes
    if groups.level != "mixed" or not sizes.any():  # by subgroup, they depend on who is served
        return
    smaller = shares.argmin()
    asked, got = shares[smaller], sizes[smaller] / sizes.sum()
    if abs(got - asked) > _MOST_MISSED * asked:
        warnings.warn(
            f"{got:.0%} of the recommendations are {groups.names[smaller]} groups, where shares "
            f"asks for {asked:.0%}. Each list keeps the shares as nearly as its {k} places and its "
            "candidates allow. A larger k comes nearer.",
            stacklevel=3,
        )


def order_by_score(lists: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The positions of the pairs, list by list, with each list's highest score first."""
    return np.lexsort((-scores, lists))


def order_by_shares(
    lists: np.ndarray, scores: np.ndarray, codes: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The positions, with each place going to the group that keeps the prefix nearest ``shares``.

    Within a group the higher score comes first. A pair of unknown group keeps the place that its
    score gives it, so that nobody is left out for not stating a group.
    """
    order = order_by_score(lists, scores)
    is_known = codes[order] != UNKNOWN
    known = order[is_known]
    n_earlier = count_earlier(lists[known] * len(shares) + codes[known])
    # A group's steps only grow, so sorting them all is the same as taking the least at each place.
    steps = divergence_steps(n_earlier, shares[codes[known]])
    order[is_known] = known[np.lexsort((steps, lists[known]))]
    return order
