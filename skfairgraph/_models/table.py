"""The base of the classifiers that read a table of each node's columns and its neighbours'."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from .._base.classifier import GraphClassifier
from .._graph.arrays import dense, is_wide_and_sparse, row_slices
from .._graph.categories import Categories
from .._graph.data import GraphData
from .._graph.group_columns import group_association
from .._graph.operators import degrees
from .._tasks.base import Nodes
from .._tasks.reading import read_classification
from .._utils.params import Rules, integer
from ..nn._reader import Plan, Reader

_PLAN = Plan("mean", hops=0, n_blocks=0)
# The table is dense, so of more columns it keeps those most related to the label. Wide sparse X
# has far fewer values than cells, and gets the lower limit.
_MAX_COLUMNS, _MAX_SPARSE_COLUMNS = 4096, 256


class TableClassifier(GraphClassifier):
    """A classifier on the scaled columns, their means over each hop of neighbours, and the degree.

    A subclass writes ``_fit_table`` and ``_logits``, and keeps what it learns as plain arrays.
    """

    parameter_rules: ClassVar[Rules] = {"hops": integer(0)}
    hops: int

    def needs_groups(self) -> bool:
        return False

    def needs_edges(self) -> bool:
        return self.hops > 0

    def takes_label_columns(self, data: GraphData) -> bool:
        return True

    def fit(self, G: Any, y: Any, *, sample_weight: Any = None) -> Self:
        """Train. The arguments are those of :meth:`FairGNNClassifier.fit`."""
        graph = self.validate_graph(G, reset=True)
        task = read_classification(graph, y, sample_weight, None, 0, None, seed=0)
        nodes, X = task.train, graph.data.X
        present, labels = np.unique(nodes.labels, return_inverse=True)
        self.classes_, self.columns_ = task.classes[present], None
        limit = _MAX_SPARSE_COLUMNS if is_wide_and_sparse(X) else _MAX_COLUMNS
        if X.shape[1] > limit:
            self.columns_ = most_related_columns(X[nodes.rows], labels, limit)
        observed = self._narrowed(task.observed)
        self.scaling_ = dict(Reader.fit(observed, _PLAN).scaling)
        data = observed if task.edited is task.observed else self._narrowed(task.edited)
        weights = nodes.weights / nodes.weights.mean()
        self._fit_table(self._table(data, nodes.rows), Nodes(nodes.rows, labels, weights))
        return self

    def predict_proba(self, G: Any) -> np.ndarray:
        """The probability of each class, of shape (n_nodes, n_classes). Groups are not needed."""
        graph = self.validate_graph(G, reset=False).observed
        table = self._table(self._narrowed(graph.data), graph.nodes)
        logits = np.vstack([self._logits(table[rows]) for rows in row_slices(*table.shape)])
        if logits.shape[1] == 1:  # of the second class against the first
            logits = np.hstack([np.zeros_like(logits), logits])
        return softmax(logits, axis=1)

    def _fit_table(self, table: np.ndarray, nodes: Nodes) -> None:
        raise NotImplementedError

    def _logits(self, table: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _narrowed(self, data: GraphData) -> GraphData:
        columns = self.columns_
        if columns is None:
            return data
        n_label_columns = int((columns >= data.X.shape[1] - data.n_label_columns).sum())
        X = dense(data.X[:, columns])
        return replace(data, X=X, feature_names=None, n_label_columns=n_label_columns)

    def _table(self, data: GraphData, rows: np.ndarray) -> np.ndarray:
        reader = Reader(data, _PLAN, self.scaling_)
        blocks = [reader.aggregate(rows, hop) for hop in range(self.hops + 1)]
        if self.hops:
            blocks.append(np.log1p(degrees(data.links)[rows, None]))
        return np.hstack(blocks, dtype=np.float32)


def most_related_columns(X: Any, labels: np.ndarray, limit: int) -> np.ndarray:
    """The positions, in order, of at most ``limit`` columns whose means differ most by class."""
    strength = group_association(X, Categories(labels, np.arange(labels.max() + 1)))
    return np.sort(np.argsort(-np.nan_to_num(strength, nan=-1), kind="stable")[:limit])
