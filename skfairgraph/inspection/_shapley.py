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

# By default a node gets about so many probes, in at most so many orders.
_USUAL_PROBES, _MOST_ORDERS = 64, 16
_VALUES_AT_ONCE = 2**23  # the probes' cells and links, in one graph
_VALUES_PER_PROBE = 64  # what a network's layer holds beside those


class Shares(NamedTuple):
    """Each player's share in each node's probability, and in its log odds."""

    in_probability: np.ndarray
    in_odds: np.ndarray  # not finite where a probability is 0 or 1, as a forest's may be
    probabilities: np.ndarray  # of the explained class
    baseline: np.ndarray  # the reference's probability of each class

    def by_node(self) -> np.ndarray:
        """The shares of the log odds, scaled so that each node's add up in probability."""
        with np.errstate(divide="ignore", invalid="ignore"):
            totals = self.in_odds.sum(axis=1)
            tangents = self.probabilities * (1 - self.probabilities)  # where the totals are zero
            slopes = np.where(
                np.abs(totals) > 1e-6, self.in_probability.sum(axis=1) / totals, tangents
            )
            scaled = self.in_odds * slopes[:, None]
        return np.where(np.isfinite(scaled).all(axis=1, keepdims=True), scaled, self.in_probability)

    def on_one_scale(self) -> np.ndarray:
        """The shares of the log odds on one scale for all nodes, so that groups can be compared.

        A node's own scale depends on all its columns, which would make even a column that is alike
        in every group seem to favour one.
        """
        if not np.isfinite(self.in_odds).all():
            return self.in_probability
        variance, covariance = np.cov(self.in_odds.sum(axis=1), self.probabilities)[0]
        return self.in_odds * covariance / variance if variance > 1e-12 else self.in_probability


@dataclass(frozen=True, eq=False)
class Game:
    """The game whose Shapley values are the reasons.

    Its players are the reported columns and, last, the neighbours.
    """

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
        in_probability, in_odds = np.empty((2, len(self.graph), self.n_players))
        for part in tqdm(
            self._parts(len(orders)), "reasons", unit="part", disable=not self.verbose
        ):
            in_probability[part], in_odds[part], baseline = self._play(
                part, orders, probabilities[part], labels[part]
            )
        return Shares(in_probability, in_odds, _probability(probabilities, labels), baseline)

    @cached_property
    def _most_players(self) -> int:
        """About how many players of a node differ from the reference's.

        It counts the reference's columns that are not zero, and a few more. It does not look at the
        explained nodes, so that a node's reasons do not depend on the others that come with it.
        """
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
        """The nodes to explain at once.

        Each part copies the whole graph, so where memory allows, its probes are a few times as
        large as that.
        """
        data = self.graph.data
        n_links, whole = count_edges_into(data.links, self.graph.nodes), data.X.size + data.A.nnz
        of_probe = data.X.size / data.n_nodes + n_links / 2 + _VALUES_PER_PROBE
        sizes = n_orders * self._most_players * of_probe + self.n_players
        limit = max(_VALUES_AT_ONCE, min(4 * whole, whole + 3 * _VALUES_AT_ONCE))
        starts = [*np.flatnonzero(np.diff(sizes.cumsum() // limit, prepend=-1)), len(sizes)]
        return [*map(slice, starts[:-1], starts[1:])]

    def _play(
        self, part: slice, orders: np.ndarray, actual: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """These nodes' shares in probability and in log odds, and the reference's probabilities."""
        nodes, order_numbers, places = np.nonzero(self._differs(part)[:, orders])
        probes = Probes(
            self.graph.nodes[part][nodes], order_numbers, places + 1, orders.argsort(axis=1)
        )
        predicted = self.predict(probe_graph(self.graph, self.reference, self.player_of, probes))
        typical, (of_pair, _), predicted = np.split(predicted, [N_CROWD, N_CROWD + N_PAIR])
        has_odds = typical.all() and not self.is_numeric
        baseline = softmax(np.log(typical).mean(axis=0)) if has_odds else typical.mean(axis=0)
        is_first = np.diff(nodes * len(orders) + order_numbers, prepend=-1) != 0
        cells, n_nodes = nodes * self.n_players + orders[order_numbers, places], len(labels)

        def shares(scale: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
            start, base = (
                scale(np.tile(each, (n_nodes, 1)), labels) for each in (of_pair, baseline)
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
