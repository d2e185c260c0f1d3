"""Pairs of nodes without an edge, drawn exactly and without listing all pairs.

With the nodes in order of their group, a node's partners in any one kind of pair are a run of the
later nodes. So the pairs of a kind can be numbered, and numbers are drawn that no edge has.
"""

import numpy as np

from .categories import UNKNOWN
from .pair_groups import PairGroups


def uniform_non_edges(edges: np.ndarray, n_nodes: int, rng: np.random.Generator) -> np.ndarray:
    """As many non-edges as ``edges``, which lists each edge once, with its lower end first."""
    return _draw(edges, np.arange(1, n_nodes + 1), np.full(n_nodes, n_nodes), "pairs", rng)


def matched_non_edges(
    edges: np.ndarray, groups: PairGroups, rng: np.random.Generator
) -> np.ndarray:
    """As ``uniform_non_edges``, with as many in each group of pairs as the edges have."""
    n_groups = len(groups.nodes.names)
    codes = groups.nodes.codes % (n_groups + 1)  # which puts the unknown last
    order = np.argsort(codes, kind="stable")
    codes, later = codes[order], np.arange(1, len(order) + 1)
    bounds = codes.searchsorted(np.arange(n_groups + 2))  # where each group starts, and the end
    kinds, renumbered = groups.of(edges).codes, np.sort(np.argsort(order)[edges], axis=1)
    drawn = []
    for kind in np.unique(kinds):
        is_partner = np.triu(groups.by_ends == kind)  # for each group, a run of the later ones
        first = is_partner.argmax(axis=1)
        starts, stops = bounds[first], bounds[first + is_partner.sum(axis=1)]
        name = "of unknown group" if kind == UNKNOWN else f"of the group {groups.names[kind]!r}"
        runs = np.maximum(starts[codes], later), stops[codes]
        drawn.append(order[_draw(renumbered[kinds == kind], *runs, f"pairs {name}", rng)])
    return np.sort(np.concatenate(drawn), axis=1)


def _draw(
    edges: np.ndarray, starts: np.ndarray, stops: np.ndarray, name: str, rng: np.random.Generator
) -> np.ndarray:
    """Non-edges among the pairs (u, v) with ``starts[u] <= v < stops[u]``, as all edges are."""
    firsts = np.append(0, np.maximum(stops - starts, 0).cumsum())  # each node's first number
    n_free = firsts[-1] - len(edges)
    if n_free < len(edges):
        raise ValueError(
            f"The graph is too dense to sample non-edges from: {len(edges):,} of its "
            f"{firsts[-1]:,} {name} are edges, which leaves fewer without one. Choose the pairs "
            "yourself, and pass them to NodePairs(G, pairs)."
        )
    taken = np.sort(firsts[edges[:, 0]] + edges[:, 1] - starts[edges[:, 0]])
    numbers = np.sort(rng.choice(n_free, len(edges), replace=False, shuffle=False))
    # From a rank among the free numbers to the number itself, by skipping those that are taken.
    numbers += (taken - np.arange(len(taken))).searchsorted(numbers, side="right")
    lower = firsts.searchsorted(numbers, side="right") - 1
    return np.column_stack([lower, starts[lower] + numbers - firsts[lower]])
