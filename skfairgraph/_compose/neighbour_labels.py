"""The training labels of a node's neighbours, as further columns."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._base.transformer import GraphTransformer
from .._graph import Graph
from .._graph.categories import UNKNOWN
from .._graph.data import GraphData
from .._graph.labels import read_node_labels
from .._graph.operators import operator_rows
from ..exceptions import OtherPopulationWarning


class NeighbourLabels(GraphTransformer):
    """Adds the share of each class among a node's labelled neighbours, and among theirs.

    **The fitted transformer holds the training nodes' labels.** It finds those nodes again by
    their ids, which are a data frame's index, or else by their positions in the graph that it was
    fitted on, or one extended from it. A node without labelled neighbours gets zeros.

    A node's own label never enters its own columns. It does enter its neighbours', so the new
    columns must not be averaged over neighbours again. :class:`NodeFeatures`, the self-tuning
    models and their linear models and trees, and a one-layer :class:`FairGNNClassifier` keep them
    apart. Our other estimators refuse them, so put other transformers before this one.

    Attributes
    ----------
    classes_ : ndarray
        The classes. There is a new column for each among the neighbours, and then one for each
        among the nodes two hops away.

    Examples
    --------
    >>> from skfairgraph import Graph, NeighbourLabels
    >>> G = Graph([[0]] * 4, [(0, 1), (0, 2), (0, 3)])
    >>> NeighbourLabels().fit_transform(G, ["a", "b", "b", None]).X[0].tolist()
    [0.0, 0.0, 1.0, 0.0, 0.0]
    """

    allows_nan = True

    def needs_groups(self) -> bool:
        return False

    def fit(self, G: Any, y: Any) -> Self:
        """Keep the labels of the selected nodes. NaN or None means unlabelled."""
        graph = self.validate_graph(G, reset=True).observed
        if y is None:
            raise ValueError("NeighbourLabels requires y to be passed, but the target y is None.")
        labels = read_node_labels(y, graph)
        self.classes_, self.labels_ = labels.names, labels.codes[labels.known]
        self.rows_, self.origin_ = graph.nodes[labels.known], graph.data.origin.digest
        ids = graph.data.node_ids
        # A frame's default index, 0, 1, …, names no one: every other frame has it too.
        has_ids = ids is not None and not np.array_equal(ids, np.arange(len(ids)))
        self.ids_ = graph.node_ids[labels.known] if has_ids else None
        return self

    def transform_graph(self, graph: Graph) -> Graph:
        labels = self._labels_in(graph.observed.data)
        is_member = (labels[:, None] == np.arange(len(self.classes_))).astype(float)
        names = None if graph.feature_names is None else self.get_feature_names_out()

        def add_columns(data: GraphData) -> GraphData:
            shares = _shares_among_neighbours(data, is_member).astype(data.X.dtype)
            stack = sparse.hstack if sparse.issparse(data.X) else np.hstack
            widened = data.with_features(stack([data.X, shares]), names)
            return replace(widened, n_label_columns=shares.shape[1])

        return graph.derive(add_columns)

    def _labels_in(self, data: GraphData) -> np.ndarray:
        """Each node's label as a code, which is unknown unless it is one of the training nodes."""
        labels = np.full(data.n_nodes, UNKNOWN)
        if data.origin.begins_with(self.origin_):
            labels[self.rows_] = self.labels_
        elif self.ids_ is not None and data.node_ids is not None:
            known = pd.Series(self.labels_, self.ids_)
            if not known.index.is_unique:
                known = known[~known.index.duplicated(keep=False)]  # such an id names no one
            labels = known.reindex(data.node_ids, fill_value=UNKNOWN).to_numpy()
        if data.links.A.nnz and (labels == UNKNOWN).all():
            warnings.warn(
                "None of the nodes whose labels NeighbourLabels holds is in this graph, so a model "
                "that relies on them will predict badly. Include those nodes, and give X an index "
                "of ids, at fit and now.",
                OtherPopulationWarning,
                stacklevel=4,
            )
        return labels

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The input names, and then ``label_<class>_hop1`` and ``label_<class>_hop2``."""
        added = [f"label_{each}_hop{hop}" for hop in (1, 2) for each in self.classes_]
        return np.concatenate([super().get_feature_names_out(input_features), added])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _shares_among_neighbours(data: GraphData, is_member: np.ndarray) -> np.ndarray:
    mean = operator_rows(data.links, "mean", np.arange(data.n_nodes)).astype(float)
    first = mean @ is_member
    second = mean @ first
    # Two hops lead back to the node itself, and that part is taken out. What rounding leaves of it
    # would be all that there is where no other label is near.
    returned = (mean * mean.T).sum(axis=1)[:, None] * is_member
    second = np.where(second - returned > 1e-9 * returned, second - returned, 0)
    return np.hstack(
        [each / np.maximum(each.sum(axis=1, keepdims=True), 1e-300) for each in (first, second)]
    )
