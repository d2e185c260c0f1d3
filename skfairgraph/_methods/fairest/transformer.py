"""FairEST: train on a graph whose neighbourhoods are balanced between the groups."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from ..._graph import Graph
from ..._graph.categories import Categories
from ..._graph.data import GraphData, Links
from ..._graph.group_columns import follow_groups, rank_columns
from ..._utils.params import BOOLEAN, SEED, Rules, integer, real
from ..._utils.seeds import draw_seed
from ...base import GraphTransformer
from ...metrics._homophily import count_neighbours
from .rewiring import rewire_edges
from .sweep import sweep

_GROUP_SHARE_TOLERANCE = 0.005  # some slack, or no first flip would be allowed


@dataclass(frozen=True, eq=False)
class FairESTEdit:
    """What FairEST did to a graph."""

    flipped: np.ndarray  # for each node of the whole graph, whether it ended in another group
    reflected_columns: np.ndarray
    copied_columns: np.ndarray
    homophily: np.ndarray  # h_s at the start, and after each sweep that was kept


class FairESTTransformer(GraphTransformer):
    """Balance every neighbourhood between the groups, for training only.

    FairEST (*Revisiting the Role of Homophily in Fair Graph Representation Learning*, section
    5.2) visits the nodes in random order, and flips the groups of their neighbours until the
    groups are even. A flipped node's most group-related features are reflected about their
    mid-range. Sweeps repeat while the mean homophily h_s moves toward that of a balanced graph
    (0.5 for two groups); the first sweep that does not is undone.

    The result is the edited graph. The next step learns from it, and validates and predicts on
    its ``observed`` version. Its ``edit`` has the attributes ``flipped`` (a mask of the nodes),
    ``reflected_columns``, ``copied_columns`` and ``homophily``.

    Parameters
    ----------
    k : int, default=2
        How many columns to reflect: those most correlated with s. A column that is a copy of s
        follows s, and does not count. The least correlated column is never reflected, because
        that would leave nothing to learn from. With more than two groups, the columns move by
        the difference between the groups' means instead.
    max_iter : int, default=10
        The most sweeps.
    preserve_group_sizes : bool, default=False
        Balance toward the groups' own shares, and keep each share within half a point.
    rewire : float, default=0.0
        Before the sweeps, swap the ends of edges to remove this fraction of the homophily that
        is beyond chance. Every node keeps its degree.
    random_state : int, RandomState or None, default=None
        Fixes the edit. With an integer, the folds and candidates of a search share it.

    Attributes
    ----------
    reflected_columns_, copied_columns_ : ndarray of int
        The positions of the ``k`` columns, and of the copies of s.
    homophily_ : ndarray
        h_s of the fitted graph at the start, after any rewiring, and after each kept sweep.
    n_iter_ : int
        The number of sweeps that ran.

    Examples
    --------
    >>> from skfairgraph import FairESTTransformer
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(random_state=0)
    >>> edited = FairESTTransformer(random_state=0).fit_transform(G)
    >>> edited.edit.homophily[[0, -1]].round(1).tolist()
    [0.9, 0.5]
    """

    parameter_rules: ClassVar[Rules] = {
        "k": integer(0),
        "max_iter": integer(1),
        "preserve_group_sizes": BOOLEAN,
        "rewire": real(0, 1),
        "random_state": SEED,
    }

    def __init__(
        self,
        k: int = 2,
        *,
        max_iter: int = 10,
        preserve_group_sizes: bool = False,
        rewire: float = 0.0,
        random_state: Any = None,
    ) -> None:
        self.k = k
        self.max_iter = max_iter
        self.preserve_group_sizes = preserve_group_sizes
        self.rewire = rewire
        self.random_state = random_state

    def fit(self, G: Any, y: Any = None) -> Self:
        """Choose the columns and run the sweeps, on all nodes of G's whole graph.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            The graph.
        y : ignored

        Returns
        -------
        self
        """
        data = self.validate_graph(G, reset=True).data
        self.seed_ = draw_seed(self.random_state)
        ranked, copies = rank_columns(data)
        self.reflected_columns_, self.copied_columns_ = ranked[:-1][: self.k].copy(), copies.copy()
        self.homophily_ = self._balancing().of(data).homophily.copy()
        # The value at the start makes up for the sweep that was undone. A rewiring is no sweep.
        n_rewirings = int(self.rewire > 0 and data.groups is not None)
        self.n_iter_ = min(len(self.homophily_) - n_rewirings, self.max_iter)
        return self

    def _balancing(self) -> "_Balancing":
        return _Balancing(self.max_iter, self.preserve_group_sizes, self.rewire, self.seed_)

    def transform_graph(self, graph: Graph) -> Graph:
        if graph.observed.data.groups is None:
            return graph
        # Bound now, because the edit may be read after this estimator is fitted again.
        balancing = self._balancing()
        reflected, copied = self.reflected_columns_, self.copied_columns_

        def edit(data: GraphData) -> GraphData:
            assert data.groups is not None
            balanced = balancing.of(data)
            before, after = data.groups.codes, balanced.codes.astype(np.intp)
            return replace(
                data,
                X=follow_groups(data.X, data.groups, after, reflected, copied),
                links=balanced.rewired or data.links,
                groups=Categories(after, data.groups.names),
                edit=FairESTEdit(before != after, reflected, copied, balanced.homophily),
            )

        key = balancing, reflected.tobytes(), copied.tobytes()
        return graph.derive_for_training(lambda data: data.cache.get(key, lambda: edit(data)))


@dataclass(frozen=True, eq=False)
class _Balanced:
    """The groups after the sweeps, and the edges if they were rewired."""

    codes: np.ndarray
    rewired: Links | None  # not the given edges, which would count toward the size of a cache
    homophily: np.ndarray


@dataclass(frozen=True)
class _Balancing:
    """The settings that fix the sweeps, and so their key in a graph's cache."""

    max_iter: int
    preserve_group_sizes: bool
    rewire: float
    seed: int

    def of(self, data: GraphData) -> _Balanced:
        if data.groups is None:
            return _Balanced(np.empty(0), None, np.array([np.nan]))
        groups = data.groups
        return data.cache.get(self, lambda: self._run(data.links, groups))

    def _run(self, links: Links, groups: Categories) -> _Balanced:
        rng, sizes = np.random.default_rng(self.seed), groups.sizes
        codes = groups.codes.astype(np.int8 if len(sizes) < 128 else np.int16)  # small is faster
        history = [_mean_homophily(links.incoming, codes)]
        if self.rewire:
            links = rewire_edges(links, groups, self.rewire, rng)
            history.append(_mean_homophily(links.incoming, codes))
        weights = sizes if self.preserve_group_sizes else sizes > 0
        shares = weights / max(weights.sum(), 1)
        drift = _GROUP_SHARE_TOLERANCE if self.preserve_group_sizes else 1
        slack = np.full((2, len(sizes)), int(drift * sizes.sum()))
        target, incoming = shares @ shares, links.incoming  # the target is h_s by chance
        for _ in range(self.max_iter):
            trial, order = codes.copy(), rng.permutation(len(codes))
            sweep(incoming.indptr, incoming.indices, trial, order, shares, slack, rng)
            homophily = _mean_homophily(incoming, trial)
            if not abs(homophily - target) < abs(history[-1] - target):
                break
            codes = trial
            history.append(homophily)
        return _Balanced(codes, links if self.rewire else None, np.array(history))


def _mean_homophily(incoming: sparse.csr_array, codes: np.ndarray) -> float:
    alike, known = count_neighbours(incoming, codes)
    return float(np.mean(alike[known > 0] / known[known > 0])) if known.any() else np.nan
