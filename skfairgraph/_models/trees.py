"""scikit-learn's boosted trees on a node's columns and its neighbours', kept as plain arrays."""

from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from .._tasks.base import Nodes
from .._utils.compiled import compiled
from .._utils.params import POSITIVE, SEED, Rules, integer
from .._utils.seeds import draw_seed
from .table import TableClassifier, most_related_columns

_MAX_COLUMNS = 128  # a tree's time grows with them, and few of more would ever be split on
# Stopping early holds out a tenth of the labels, which for fewer than this is mostly noise. They
# get a fixed, small number of rounds.
_LABELS_TO_STOP_EARLY, _FEW_ROUNDS = 1000, 50
_COLUMNS_PER_SPLIT = 32  # of more, a split looks at a random part, which overfits less
_GRID = 2.0**-12  # in standard deviations; far above float32's rounding, and below any use
_BLOCK = 256  # rows, which stay in the CPU's cache
_FIELDS = ("column", "threshold", "left", "right", "value")


class GraphTreesClassifier(TableClassifier):
    """Boosted trees on a node's columns, its neighbours' means and its degree.

    scikit-learn's ``HistGradientBoostingClassifier`` grows them, and they are kept as plain arrays,
    so that a saved model opens after any upgrade. It aims at accuracy alone, and is one of the
    candidates of :class:`FairGNNClassifierCV`.

    Parameters
    ----------
    hops : int, default=2
        Each hop adds a block of columns: the neighbours' means of the block before. At 0 the edges
        are not read, and there is no degree.
    max_leaf_nodes : int, default=8
        The most leaves of a tree.
    min_samples_leaf : int, default=20
        The fewest training nodes in a leaf. It is lowered to a tenth of them all, if that is less.
    learning_rate : float, default=0.1
        The weight of each tree.
    max_iter : int, default=300
        The most rounds of boosting. It stops earlier once a held-out tenth of the nodes no longer
        gains. With fewer than 1,000 labels nothing is held out, and it runs at most 50 rounds.
    random_state : int, RandomState or None, default=None
        Fixes the fit.

    Attributes
    ----------
    trees_ : dict of ndarray
        Each node's ``column``, ``threshold``, ``left`` and ``right`` child, and ``value``, by
        round, class and node. A leaf is its own child.
    baseline_ : ndarray
        The logits that the trees add to.
    n_iter_ : int
        The number of rounds that were run.

    Examples
    --------
    >>> from skfairgraph import GraphTreesClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(random_state=0)
    >>> model = GraphTreesClassifier(random_state=0).fit(G[:1000], y[:1000])
    >>> model.score(G[1000:], y[1000:]) > 0.75
    True
    """

    parameter_rules: ClassVar[Rules] = {
        "max_leaf_nodes": integer(2),
        "min_samples_leaf": integer(1),
        "learning_rate": POSITIVE,
        "max_iter": integer(1),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        hops: int = 2,
        max_leaf_nodes: int = 8,
        min_samples_leaf: int = 20,
        learning_rate: float = 0.1,
        max_iter: int = 300,
        random_state: Any = None,
    ) -> None:
        self.hops = hops
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit_table(self, table: np.ndarray, nodes: Nodes) -> None:
        columns = most_related_columns(table, nodes.labels, _MAX_COLUMNS)
        sizes = np.bincount(nodes.labels)
        # The held-out tenth is stratified, so it needs room for every class.
        stops_early = len(nodes) >= max(_LABELS_TO_STOP_EARLY, 10 * len(sizes)) and sizes.min() > 1
        is_small = len(nodes) < _LABELS_TO_STOP_EARLY
        booster = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_iter=min(self.max_iter, _FEW_ROUNDS) if is_small else self.max_iter,
            max_leaf_nodes=self.max_leaf_nodes,
            min_samples_leaf=max(1, min(self.min_samples_leaf, len(nodes) // 10)),
            l2_regularization=1.0,
            max_features=min(1.0, _COLUMNS_PER_SPLIT / len(columns)),
            n_iter_no_change=15,
            early_stopping=bool(stops_early),
            random_state=draw_seed(self.random_state) % 2**32,
        )
        # Equal means of neighbours differ by rounding, which depends on the order of the rows. So
        # they are put on a grid, and every threshold between its lines.
        gridded = _means_of_discrete_columns(table, self.hops)
        table[:, gridded] = np.round(table[:, gridded] / _GRID) * _GRID
        booster.fit(table[:, columns], nodes.labels, nodes.weights if nodes.is_weighted else None)
        self.baseline_, self.trees_ = export_trees(booster, columns)
        thresholds, is_mean = self.trees_["threshold"], np.isin(self.trees_["column"], gridded)
        thresholds[is_mean] = (np.floor(thresholds[is_mean] / _GRID) + 0.5) * _GRID
        self.n_iter_ = booster.n_iter_

    def _logits(self, table: np.ndarray) -> np.ndarray:
        _check_trees(self.trees_, table.shape[1])
        return self.baseline_ + _sum_of_leaves(table, *(self.trees_[name] for name in _FIELDS))


def _means_of_discrete_columns(table: np.ndarray, hops: int) -> np.ndarray:
    """The positions of the neighbours' means of the columns whose values mostly repeat."""
    n_own = (table.shape[1] - bool(hops)) // (hops + 1)
    ordered = np.sort(table[:: 1 + len(table) // _BLOCK, :n_own], axis=0)
    own = np.flatnonzero(np.count_nonzero(np.diff(ordered, axis=0), axis=0) < len(ordered) / 4)
    return (own + n_own * np.arange(1, hops + 1)[:, None]).ravel()


def export_trees(booster: Any, columns: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A fitted booster's first logits and its trees, from private names that a test guards."""
    rounds = [[tree.nodes for tree in trees] for trees in booster._predictors]
    size = max(len(tree) for trees in rounds for tree in trees)
    nodes = np.zeros((len(rounds), len(rounds[0]), size), rounds[0][0].dtype)
    nodes["is_leaf"] = True
    for number, trees in enumerate(rounds):
        for label, tree in enumerate(trees):
            nodes[number, label, : len(tree)] = tree
    is_leaf, own = nodes["is_leaf"].astype(bool), np.arange(size)
    return booster._baseline_prediction.ravel(), {
        "column": columns[nodes["feature_idx"] * ~is_leaf].astype(np.int32),
        "threshold": nodes["num_threshold"].copy(),
        "left": np.where(is_leaf, own, nodes["left"]).astype(np.int32),
        "right": np.where(is_leaf, own, nodes["right"]).astype(np.int32),
        "value": nodes["value"].copy(),
    }


def _check_trees(trees: dict[str, np.ndarray], n_columns: int) -> None:
    """Compiled code checks no index, and the trees may come from a file."""
    column, children = trees["column"], np.array([trees["left"], trees["right"]])
    if not (
        all(trees[name].shape == column.shape for name in _FIELDS)
        and ((column >= 0) & (column < n_columns)).all()
        and ((children >= np.arange(column.shape[2])) & (children < column.shape[2])).all()
    ):
        raise ValueError(
            "The fitted trees do not match the parameters. If those changed, fit again."
        )


@compiled()
def _sum_of_leaves(
    table: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    # A block of rows goes down a tree level by level, since a branch for each row is slower.
    n_rounds, n_logits, _ = column.shape
    logits = np.zeros((len(table), n_logits))
    for start in range(0, len(table), _BLOCK):
        rows = table[start : start + _BLOCK]
        nodes = np.empty(len(rows), np.uint32)
        for tree in range(n_rounds):
            for label in range(n_logits):
                columns, thresholds = column[tree, label], threshold[tree, label]
                lefts, rights = left[tree, label], right[tree, label]
                nodes[:] = 0
                n_moved = 1
                while n_moved:
                    n_moved = 0
                    for row in range(len(rows)):
                        node = nodes[row]
                        goes_left = rows[row, np.uint32(columns[node])] <= thresholds[node]
                        child = rights[node] + goes_left * (lefts[node] - rights[node])
                        nodes[row] = child
                        n_moved += child != node
                for row in range(len(rows)):
                    logits[start + row, label] += value[tree, label, nodes[row]]
    return logits
