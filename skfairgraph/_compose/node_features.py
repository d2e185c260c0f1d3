"""From a graph to an array, for any scikit-learn model."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from .._base.estimator import GraphEstimator
from .._base.tags import GraphTags
from .._graph import Graph
from .._graph.aggregation import aggregate, neighbourhood, with_own_label_columns
from .._graph.data import GraphData
from .._utils.params import Rules, integer


class NodeFeatures(OneToOneFeatureMixin, TransformerMixin, GraphEstimator):
    """The selected nodes' features as an array, beside their neighbours' averages.

    After a training-only edit, ``fit_transform`` gives the edited features and ``transform``
    the observed ones.

    Parameters
    ----------
    hops : int, default=0
        Each hop adds a block of columns: the neighbours' weighted mean of the block before.
        It is zero for a node without neighbours.

    Examples
    --------
    >>> from skfairgraph import Graph, NodeFeatures
    >>> G = Graph([[0.0], [1.0], [2.0], [6.0]], [(0, 1), (1, 2), (2, 3)])
    >>> NodeFeatures(hops=1).fit_transform(G[[2]]).tolist()
    [[2.0, 3.5]]
    """

    parameter_rules: ClassVar[Rules] = {"hops": integer(0)}

    def __init__(self, hops: int = 0) -> None:
        self.hops = hops

    def needs_groups(self) -> bool:
        return False

    def needs_edges(self) -> bool:
        return self.hops > 0

    def takes_label_columns(self, data: GraphData) -> bool:
        return True

    def fit(self, G: Any, y: Any = None) -> Self:
        """Note the features of G, a Graph, an (X, A, s) tuple or an array. y is ignored."""
        self.validate_graph(G, reset=True)
        return self

    def fit_transform(self, G: Any, y: Any = None) -> Any:
        """Fit, and return the features to train on, of shape (n_nodes, (hops + 1) * n_features)."""
        return self._stack(self.validate_graph(G, reset=True))

    def transform(self, G: Any) -> Any:
        """The observed features, of shape (n_nodes, (hops + 1) * n_features)."""
        return self._stack(self.validate_graph(G, reset=False).observed)

    def _stack(self, graph: Graph) -> Any:
        blocks = [_average(graph.data, graph.nodes, hops) for hops in range(self.hops + 1)]
        return sparse.hstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.hstack(blocks)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The input names, and then each with the suffix ``_hop1``, ``_hop2`` and so on."""
        names = super().get_feature_names_out(input_features)
        return np.concatenate([names, *(names + f"_hop{hop + 1}" for hop in range(self.hops))])

    def __sklearn_tags__(self) -> GraphTags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _average(data: GraphData, rows: np.ndarray, n_hops: int) -> Any:
    hops, sources = neighbourhood(data.links, "mean", rows, n_hops)
    means = aggregate([hop.matrix for hop in hops], data.X[sources])
    if data.n_label_columns:
        return with_own_label_columns(means, data.X[rows], data.n_label_columns)
    return means
