"""Any scikit-learn transformer, as a step that keeps the graph."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags

from .._graph import Graph
from .._graph.data import GraphData
from .._graph.features import column_names, read_features
from .._params import Rules, having
from ..metrics._outcomes import read_node_labels
from .base import GraphTransformer, feature_table


class OnFeatures(GraphTransformer):
    """Apply a scikit-learn transformer to a graph's features, and keep its edges and groups.

    It is fitted on the selected nodes, and applied to all nodes.

    Parameters
    ----------
    transformer : transformer
        It gets a data frame where the graph has feature names. One that needs labels is fitted
        on the labelled nodes.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from skfairgraph import OnFeatures
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(100, random_state=0)
    >>> OnFeatures(PCA(2)).fit_transform(G).feature_names.tolist()
    ['pca0', 'pca1']
    """

    _rules: ClassVar[Rules] = {"transformer": having("fit", "transform")}
    _allows_nan = True  # the transformer decides

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def _needs_groups(self) -> bool:
        return False

    def _needs_edges(self) -> bool:
        return False

    def fit(self, G: Any, y: Any = None) -> Self:
        """Fit the transformer on the selected nodes.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            The nodes.
        y : array-like of shape (n_nodes,), default=None
            Their labels, for a transformer that uses them.

        Returns
        -------
        self
        """
        graph = self._read_for_fit(G)
        if y is not None and get_tags(self.transformer).target_tags.required:
            labels = read_node_labels(y, graph)
            graph, y = graph[labels.known], labels[labels.known].values()
        self.transformer_ = clone(self.transformer).fit(
            feature_table(graph.X, graph.feature_names), y
        )
        return self

    def _transform(self, graph: Graph) -> Graph:
        transformer = self.transformer_

        def change(data: GraphData) -> GraphData:
            X = transformer.transform(feature_table(data.X, data.feature_names))
            names = column_names(X)
            if names is None and data.feature_names is not None:
                names = _output_names(transformer)
            features = read_features(X)
            if features.shape[0] != data.n_nodes:
                raise ValueError(
                    f"{transformer} returned {features.shape[0]} rows for {data.n_nodes} nodes. "
                    "OnFeatures needs a transformer that keeps every row."
                )
            return replace(data, X=features, feature_names=names)

        return graph.derive(change)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.transformer)
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        return tags


def _output_names(transformer: Any) -> np.ndarray | None:
    try:
        return np.array(transformer.get_feature_names_out(), dtype=object)
    except AttributeError:  # a Pipeline has the method even where one of its steps does not
        return None
