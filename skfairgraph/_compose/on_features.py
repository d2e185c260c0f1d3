"""Any scikit-learn transformer, as a step that keeps the graph."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._base.tags import GraphTags
from .._base.transformer import GraphTransformer
from .._graph import Graph
from .._graph.arrays import check_length, check_same_order, dense, from_foreign
from .._graph.data import GraphData
from .._graph.features import column_names, read_features
from .._utils.params import Rules, having


class OnFeatures(GraphTransformer):
    """Apply a scikit-learn transformer to a graph's features, and keep its edges and groups.

    It is fitted on the selected nodes, and applied to all nodes. In ``fit_transform`` the fitted
    rows come from the transformer's own ``fit_transform``, so that one such as ``TargetEncoder``
    can keep a node's label out of its features.

    Parameters
    ----------
    transformer : transformer
        It gets a data frame where the graph has feature names, with any text as it was given.
        One that needs labels is fitted on the labelled nodes.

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

    parameter_rules: ClassVar[Rules] = {"transformer": having("fit", "transform")}
    allows_nan = allows_text = True  # the transformer decides

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def needs_groups(self) -> bool:
        return False

    def needs_edges(self) -> bool:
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
        graph, y = self._to_fit_on(G, y)
        self.transformer_ = clone(self.transformer).fit(_table_of(graph), y)
        return self

    def _to_fit_on(self, G: Any, y: Any) -> tuple[Graph, Any]:
        """The nodes that the transformer is fitted on, and their labels."""
        graph = self.validate_graph(G, reset=True)
        if y is None:
            return graph, None
        if graph.observed.data.node_ids is not None:
            check_same_order(y, graph.node_ids, "y", "the graph's X")
        y = from_foreign(y)
        labels = pd.DataFrame(y if isinstance(y, list) else np.asarray(y))
        check_length("y", len(labels), "the graph", len(graph))
        is_labelled = labels.notna().all(axis=1).to_numpy()
        if is_labelled.all():
            return graph, y
        if self._fits_without_labels(graph):
            return graph, None
        return graph[is_labelled], labels[is_labelled].infer_objects().squeeze(axis=1).to_numpy()

    def _fits_without_labels(self, graph: Graph) -> bool:
        # SelectKBest, Pipeline and ColumnTransformer have no tag that says so, so it is tried.
        try:
            clone(self.transformer).fit(_table_of(graph), None)
        except Exception:  # any other fault comes up again in the real fit
            return False
        return True

    def _fit_transform_graph(self, graph: Graph, y: Any, **fit_params: Any) -> Graph:
        if not hasattr(self.transformer, "fit_transform"):
            return super()._fit_transform_graph(graph, y, **fit_params)
        fitted, y = self._to_fit_on(graph, y, **fit_params)
        self.transformer_ = clone(self.transformer)
        own, _ = read_features(self.transformer_.fit_transform(_table_of(fitted), y))
        result = self.transform_graph(graph)
        # After an edit the graph has two versions. Adding the difference corrects both.
        rows, firsts = np.unique(fitted.nodes, return_index=True)
        difference = own[firsts] - result.data.X[rows]
        if not np.nansum(abs(difference.data if sparse.issparse(difference) else difference)):
            return result
        return result.derive(lambda data: replace(data, X=_added(data.X, rows, difference)))

    def transform_graph(self, graph: Graph) -> Graph:
        transformer = self.transformer_

        def change(data: GraphData) -> GraphData:
            X = from_foreign(transformer.transform(data.table()))
            names = column_names(X)
            if names is None and data.feature_names is not None:
                names = _output_names(transformer)
            features, text = read_features(X)
            if features.shape[0] != data.n_nodes:
                raise ValueError(
                    f"{transformer} returned {features.shape[0]} rows for {data.n_nodes} nodes. "
                    "OnFeatures needs a transformer that keeps every row."
                )
            return replace(data, X=features, feature_names=names, text=text)

        return graph.derive(change)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the transformer's output columns."""
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(
            super().get_feature_names_out(input_features)
        )

    def __sklearn_tags__(self) -> GraphTags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.transformer)
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        return tags


def _table_of(graph: Graph) -> Any:
    return graph.data.table(graph.nodes)


def _added(X: Any, rows: np.ndarray, difference: Any) -> Any:
    """X with ``difference`` added to some of its rows."""
    placement = sparse.eye_array(X.shape[0], dtype=X.dtype, format="csc")[:, rows]
    total = X + placement @ difference
    return sparse.csr_array(total) if sparse.issparse(X) else dense(total)


def _output_names(transformer: Any) -> np.ndarray | None:
    try:
        return np.array(transformer.get_feature_names_out(), dtype=object)
    except AttributeError:  # a Pipeline has the method even where one of its steps does not
        return None
