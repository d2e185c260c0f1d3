"""Shapley values of any scoring function, from probes that follow a few orders of the players."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from tqdm import tqdm

from .._graph import Graph
from .._graph.arrays import dense
from .._graph.operators import count_edges_into
from .._graph.reference import Reference
from .._utils.seeds import private_generator
from ._probes import N_CROWD, N_PAIR, Probes, probe_graph

_USUAL_PROBES, _MOST_ORDERS = 64, 16  # for each node, by default
_VALUES_AT_ONCE = 2**23  # the probes' cells and links, in one graph
_VALUES_A_PROBE = 64  # what a network's layer holds beside those


class Shares(NamedTuple):
    """Each player's share in each node's probability, and in its log odds."""

    plain: np.ndarray
    in_odds: np.ndarray  # not finite where a probability is 0 or 1, as a forest's may be
    probabilities: np.ndarray  # of the explained class
    baseline: np.ndarray  # the reference's probability of each class

    def by_node(self) -> np.ndarray:
        """Those of the log odds, scaled so that each node's add up in probability."""
        with np.errstate(divide="ignore", invalid="ignore"):
            totals, tangents = (
                self.in_odds.sum(axis=1),
                self.probabilities * (1 - self.probabilities),
            )
            slopes = np.where(np.abs(totals) > 1e-6, self.plain.sum(axis=1) / totals, tangents)
            scaled = self.in_odds * slopes[:, None]
        return np.where(np.isfinite(scaled).all(axis=1, keepdims=True), scaled, self.plain)

    def on_one_scale(self) -> np.ndarray:
        """The same with one scale for all nodes, so that groups' means can be compared.

        A node's own scale depends on all its columns, which would make even a column that is alike
        in every group seem to favour one.
        """
        if not np.isfinite(self.in_odds).all():
            return self.plain
        spread, both = np.cov(self.in_odds.sum(axis=1), self.probabilities)[0]
        return self.in_odds * both / spread if spread > 1e-12 else self.plain


@dataclass(frozen=True, eq=False)
class Game:
    """The players are the reported columns and, last, the neighbours."""

    predict: Callable[[Graph], np.ndarray]  # the probability of each class
    graph: Graph
    reference: Reference
    player_of: np.ndarray  # for each column of X
    verbose: bool = False
    is_numeric: bool = False  # a regressor's one column stands in for the probabilities

    @property
    def n_players(self) -> int:
        return self.player_of.max() + 2

    def shapley_values(
        self, probabilities: np.ndarray, labels: np.ndarray, n_orders: int | None
    ) -> Shares:
        """``probabilities`` are the nodes' own, and ``labels`` the classes to explain."""
        n_orders = n_orders or min(_USUAL_PROBES // self._most_players, _MOST_ORDERS)
        # An order and its reverse are exact for players that interact in pairs.
        rng = private_generator()
        orders = np.array([rng.permutation(self.n_players) for _ in range(max(n_orders // 2, 1))])
        orders = np.vstack([orders, orders[:, ::-1]])
        plain, in_odds = np.empty((2, len(self.graph), self.n_players))
        for part in tqdm(
            self._parts(len(orders)), "reasons", unit="part", disable=not self.verbose
        ):
            plain[part], in_odds[part], baseline = self._play(
                part, orders, probabilities[part], labels[part]
            )
        return Shares(plain, in_odds, _probability(probabilities, labels), baseline)

    @cached_property
    def _most_players(self) -> int:
        """The columns that are not zero in the reference, and a few more. It is not the batch's."""
        return len(np.unique(self.player_of[self.reference["X"] != 0])) + 1 + self.n_players // 20

    def _differs(self, part: slice) -> np.ndarray:
        """Which players of these nodes are unlike the reference's. The others have no share."""
        data = self.graph.data
        cells = dense(data.X[self.graph.nodes[part]]) != self.reference["X"].astype(data.X.dtype)
        cells[:, [] if data.text is None else data.text.cells.columns] = True
        entries = np.ones(len(self.player_of)), (np.arange(len(self.player_of)), self.player_of)
        differs = cells @ sparse.csr_array(entries, (len(self.player_of), self.n_players)) > 0
        differs[:, -1] = True
        return differs

    def _parts(self, n_orders: int) -> list[slice]:
        """Each part copies the whole graph, so it is a few times as large where memory allows."""
        data = self.graph.data
        n_links, whole = count_edges_into(data.links, self.graph.nodes), data.X.size + data.A.nnz
        of_probe = data.X.size / data.n_nodes + n_links / 2 + _VALUES_A_PROBE
        sizes = n_orders * self._most_players * of_probe + self.n_players
        limit = max(_VALUES_AT_ONCE, min(4 * whole, whole + 3 * _VALUES_AT_ONCE))
        starts = [*np.flatnonzero(np.diff(sizes.cumsum() // limit, prepend=-1)), len(sizes)]
        return [*map(slice, starts[:-1], starts[1:])]

    def _play(
        self, part: slice, orders: np.ndarray, actual: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        nodes, numbers, places = np.nonzero(self._differs(part)[:, orders])
        probes = Probes(self.graph.nodes[part][nodes], numbers, places + 1, orders.argsort(axis=1))
        predicted = self.predict(probe_graph(self.graph, self.reference, self.player_of, probes))
        typical, (plainest, _), predicted = np.split(predicted, [N_CROWD, N_CROWD + N_PAIR])
        has_odds = typical.all() and not self.is_numeric
        baseline = softmax(np.log(typical).mean(axis=0)) if has_odds else typical.mean(axis=0)
        is_first = np.diff(nodes * len(orders) + numbers, prepend=-1) != 0
        cells, n_nodes = nodes * self.n_players + orders[numbers, places], len(labels)

        def shares(scale: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
            start, base = (
                scale(np.tile(each, (n_nodes, 1)), labels) for each in (plainest, baseline)
            )
            reached = scale(predicted, labels[nodes])
            gains = reached - np.where(is_first, start[nodes], np.roll(reached, 1))
            values = np.bincount(cells, gains / len(orders), n_nodes * self.n_players)
            values = values.reshape(n_nodes, -1)
            # What is left came through the links: real neighbours vary, and those of the pair do
            # not; and a step that edits the links by group acts on the real graph alone.
            values[:, -1] += scale(actual, labels) - base - values.sum(axis=1)
            return values

        with np.errstate(divide="ignore", invalid="ignore"):
            return shares(_probability), shares(_log_odds), baseline


def _probability(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return probabilities[np.arange(len(labels)), labels]


def _log_odds(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    is_other = labels[:, None] != np.arange(probabilities.shape[1])
    return np.log(_probability(probabilities, labels) / (probabilities * is_other).sum(axis=1))
