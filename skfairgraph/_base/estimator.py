"""What all estimators share: parameter checks, and reading a graph at fit and afterwards."""

import warnings
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

from .._graph import Graph, as_graph, is_plain
from .._graph.arrays import is_wide_and_sparse
from .._graph.data import GraphData
from .._graph.reference import typical_node
from .._utils.params import Rules, check_values
from ..exceptions import NoGroupsWarning
from .tags import GraphTags


class GraphEstimator(BaseEstimator):
    """An estimator that takes a Graph, an (X, A, s) tuple, a PyG ``Data`` or a plain array.

    A subclass passes every ``G`` that it is given through :meth:`validate_graph`.

    Attributes
    ----------
    parameter_rules : dict
        On the class: a rule for each of its own parameters, such as ``{"lam": real(0)}``. They
        are checked at ``fit``, with those of its parents.
    allows_nan, allows_text, makes_features_dense : bool
        On the class: whether X may hold NaN or text, and whether wide sparse X must be refused.
    has_edges_ : bool
        Whether the fitted graph had edges.
    reference_ : dict
        The typical training node, which :func:`~skfairgraph.inspection.explain` compares with.
    gaps_in_sample_ : bool
        Set it where ``fit`` closed the gaps over all nodes of the graph; an audit then says so.

    Examples
    --------
    >>> from skfairgraph.base import GraphEstimator
    >>> class EdgeCounter(GraphEstimator):
    ...     def fit(self, G, y=None):
    ...         self.n_edges_ = self.validate_graph(G, reset=True).A.nnz // 2
    ...         return self
    >>> EdgeCounter().fit(([[0], [1], [2]], [(0, 1)], list("aab"))).n_edges_
    1
    """

    parameter_rules: ClassVar[Rules] = {}
    allows_nan: ClassVar[bool] = False
    allows_text: ClassVar[bool] = False
    makes_features_dense: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        # scikit-learn takes every argument but X and y for metadata to be routed, so G is marked
        # as none. It raises if a class and its parent both mark the same method.
        for method in ("fit", "transform", "predict", "predict_proba", "decision_function"):
            request = f"_GraphEstimator__metadata_request__{method}"
            if hasattr(cls, method) and not hasattr(cls, request):
                setattr(cls, request, {"G": UNUSED})
        super().__init_subclass__(**options)

    def needs_groups(self) -> bool:
        """Whether, with these parameters, a fit without groups deserves a warning."""
        return True

    def needs_edges(self) -> bool:
        """Whether, after a fit with edges, input that cannot have any must be refused."""
        return True

    def takes_label_columns(self, data: GraphData) -> bool:
        """Whether it keeps the columns of ``NeighbourLabels`` from passing to neighbours."""
        return False

    def validate_graph(self, G: Any, *, reset: bool) -> Graph:
        """Check G, and return it as a Graph.

        With ``reset``, for ``fit``, it also checks the parameters and notes the features.
        Without, it checks that the estimator is fitted, and on these features.
        """
        name = type(self).__name__
        if reset:
            self._check_parameters()
        else:
            check_is_fitted(self)
            if self.has_edges_ and is_plain(G) and self.needs_edges():
                raise ValueError(
                    f"{name} was fitted with edges, and a plain array has none. Pass "
                    "Graph(X, A) or (X, A, s); for nodes that really have no edges, pass Graph(X)."
                )
        graph = as_graph(G)
        if not len(graph):
            raise ValueError("G selects no nodes. At least one is needed.")
        names = graph.feature_names
        # scikit-learn checks the number and the names of the columns, for which one row will do.
        row = np.empty((1, graph.shape[1]))
        row = row if names is None else pd.DataFrame(row, columns=names)
        validate_data(self, row, skip_check_array=True, reset=reset)
        if not self.allows_text:
            graph.observed.data.refuse_words(name)
        if not self.allows_nan:
            graph.observed.data.refuse_non_finite(name)
        if reset:
            self._note_fitted_graph(graph.observed.data)
            self.reference_ = typical_node(graph.observed.data, graph.nodes)
        return graph

    @classmethod
    def all_parameter_rules(cls) -> Rules:
        """Its ``parameter_rules`` with those of its parents, for a subclass to widen one."""
        rules: dict[str, Any] = {}
        for kind in reversed(cls.mro()):
            rules.update(vars(kind).get("parameter_rules", {}))
        return rules

    def _check_parameters(self) -> None:
        check_values(type(self).__name__, self.all_parameter_rules(), vars(self))

    def _note_fitted_graph(self, data: GraphData) -> None:
        if self.makes_features_dense and is_wide_and_sparse(data.X):
            raise ValueError(
                f"{type(self).__name__} makes X dense, and X is sparse with {data.X.shape[1]:,} "
                "columns. Reduce it with OnFeatures(TruncatedSVD(...)), or use FairGNNClassifier."
            )
        if data.n_label_columns and not self.takes_label_columns(data):
            raise ValueError(
                f"{type(self).__name__} cannot follow NeighbourLabels, whose columns would hand "
                "each node its own label if they were averaged. Put transformers before it, and "
                "after it FairGNNClassifierCV, NodeFeatures or a one-layer FairGNNClassifier."
            )
        self.has_edges_ = bool(data.links.A.nnz)
        if data.groups is None and self.needs_groups():
            warnings.warn(
                f"{type(self).__name__} was given no groups, so it cannot make anything fair. "
                "Pass Graph(X, A, s) or (X, A, s); in a Pipeline, wrap steps that work on arrays "
                "in OnFeatures(...) to keep the graph.",
                NoGroupsWarning,
                stacklevel=4,
            )

    def __sklearn_tags__(self) -> GraphTags:
        tags = GraphTags.of(super().__sklearn_tags__())
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.allows_nan
        return tags
