"""DPAH: directed preferential attachment with homophily."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._graph import Graph
from .._utils.compiled import compiled
from .._utils.params import BOOLEAN, SEED, check_values, integer, real
from .._utils.seeds import make_generator

_RULES = {
    "n_nodes": integer(4),
    "h_majority": real(0, 1),
    "h_minority": real(0, 1),
    "minority_share": real(0, 0.5, ends="(]"),
    "degree": real(0),
    "activity_exponent": real(1, ends="()"),
    "include_s": BOOLEAN,
    "directed": BOOLEAN,
    "random_state": SEED,
}
_MAX_FAILURES = 1_000_000  # draws in a row that add no edge, after which the graph counts as full


def make_dpah(
    n_nodes: int = 1000,
    *,
    h_majority: float,
    h_minority: float,
    minority_share: float = 0.3,
    degree: float = 29.97,
    activity_exponent: float = 2.5,
    include_s: bool = False,
    directed: bool = True,
    random_state: Any = None,
) -> tuple[Graph, np.ndarray]:
    """A scale-free graph with a majority (s = 0) and a minority (s = 1).

    The edges follow the DPAH model of Espín-Noboa, Wagner, Strohmaier and Karimi (2022), and the
    defaults are those of the Graphair reproduction. The label is income: high (1) for 90 % of
    the majority and 10 % of the minority. The one feature is ``education``: good (1) for 70 %
    and 30 %. Both depend on the group alone, so a fair model can do no better than a constant.

    Parameters
    ----------
    n_nodes : int, default=1000
        The number of nodes.
    h_majority, h_minority : float
        How strongly a node of each group prefers to link to its own; 0.5 is neutral.
    minority_share : float, default=0.3
        The minority's share of the nodes.
    degree : float, default=29.97
        Edges for each node. The default is a density of 0.03 at 1,000 nodes.
    activity_exponent : float, default=2.5
        The exponent of the power law of how often a node links.
    include_s : bool, default=False
        Add the group as a second column, ``s``.
    directed : bool, default=True
        If false, edges run both ways, which merges reciprocal ones.
    random_state : int, RandomState or None, default=None
        Fixes the graph.

    Returns
    -------
    G : Graph
        The graph, with each node's group as s.
    y : ndarray of shape (n_nodes,)
        Each node's income: 1 for high, and 0 for low.

    Examples
    --------
    >>> from skfairgraph.datasets import make_dpah
    >>> make_dpah(h_majority=0.8, h_minority=0.8, random_state=0)[0]
    Graph(1,000 nodes, 1 features, 29,970 directed edges, 2 groups)
    """
    check_values("make_dpah", _RULES, locals())
    if degree > n_nodes - 1:
        raise ValueError(f"degree={degree} is more than {n_nodes} nodes can have. Lower it.")
    rng = make_generator(random_state)
    s = rng.permutation(np.arange(n_nodes) >= round(n_nodes * (1 - minority_share))).astype(int)
    activity = np.cumsum(rng.zipf(activity_exponent, n_nodes), dtype=float)
    liking = np.array([[h_majority, 1 - h_majority], [1 - h_minority, h_minority]], dtype=float)
    n_edges = round(n_nodes * degree)
    ends = _grow(s, activity / activity[-1], liking, n_edges, rng)
    if ends.shape[1] < n_edges:
        warnings.warn(
            f"Only {ends.shape[1]:,} of {n_edges:,} edges could be placed. Lower degree.",
            stacklevel=2,
        )
    A = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(n_nodes, n_nodes))
    X = pd.DataFrame({"education": rng.random(n_nodes) < np.where(s, 0.3, 0.7)})
    income = (rng.random(n_nodes) < np.where(s, 0.1, 0.9)).astype(int)
    return Graph(X.assign(s=s) if include_s else X, A, s, directed=directed), income


@compiled()
def _grow(
    s: np.ndarray, activity: np.ndarray, liking: np.ndarray, n_edges: int, rng: np.random.Generator
) -> np.ndarray:
    """Add edges one at a time, and return their ends in the shape (2, n_edges).

    ``activity`` is the cumulative distribution of the sources. A target is drawn from a group's
    urn, which holds each eligible node once for each of its tickets: its in-degree, plus one.
    """
    n_nodes = len(s)
    urns, filled = np.empty((2, n_nodes + n_edges), dtype=np.int32), np.zeros(2, dtype=np.int64)
    tickets, is_active = np.ones(n_nodes, dtype=np.int64), np.zeros(n_nodes, dtype=np.bool_)
    is_eligible = np.ones(n_nodes, dtype=np.bool_)
    ends, n_failures = np.empty((2, n_edges), dtype=np.int64), 0
    placed = {np.int64(-1)}  # the edges so far, and a dummy from which numba infers the type

    def put(node: Any, copies: Any) -> None:
        urns[s[node], filled[s[node]] : filled[s[node]] + copies] = node
        filled[s[node]] += copies

    for node in range(n_nodes):
        put(node, 1)
    while len(placed) <= n_edges and n_failures < _MAX_FAILURES:
        source = np.searchsorted(activity, rng.random(), side="right")
        own, n_failures = s[source], n_failures + 1
        others = filled[own] - is_eligible[source] * tickets[source]
        same, other = liking[own, own] * others, liking[own, 1 - own] * filled[1 - own]
        if same + other == 0:
            continue
        group, target = own if rng.random() * (same + other) < same else 1 - own, source
        while target == source:
            target = np.int64(urns[group, int(rng.random() * filled[group])])
        if source * n_nodes + target in placed:
            continue
        ends[0, len(placed) - 1], ends[1, len(placed) - 1] = source, target
        placed.add(source * n_nodes + target)
        tickets[target] += 1
        put(target, 1)
        is_active[source], n_failures = True, 0
        if not is_eligible[source]:
            is_eligible[source] = True
            put(source, tickets[source])
        # In DPAH, once there are over n / 100 edges, only nodes that link can be linked to.
        if len(placed) - 2 == n_nodes // 100:
            filled[:], is_eligible = 0, is_active.copy()
            for active in np.flatnonzero(is_active):
                put(active, tickets[active])
    return ends[:, : len(placed) - 1]
