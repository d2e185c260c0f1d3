"""What all estimators share: parameter checks, and reading a graph at fit and afterwards."""

import warnings
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

from .._graph import Graph, as_graph, is_plain
from .._graph.arrays import buffers, is_wide_and_sparse
from .._graph.data import GraphData
from .._params import Rules, check_values
from ..exceptions import NoGroupsWarning


class GraphEstimator(BaseEstimator):
    """An estimator that takes a Graph, an (X, A, s) tuple or a plain array."""

    _rules: ClassVar[Rules] = {}
    _allows_nan: ClassVar[bool] = False
    _makes_features_dense: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        # scikit-learn takes every argument but X and y for metadata to be routed.
        for method in ("fit", "transform", "predict", "predict_proba"):
            request = f"_GraphEstimator__metadata_request__{method}"
            if hasattr(cls, method) and not hasattr(cls, request):  # it may be said only once
                setattr(cls, request, {"G": UNUSED})
        super().__init_subclass__(**options)

    def _store(self, arguments: dict[str, Any]) -> None:
        """For a long ``__init__``: keep its ``locals()``, untouched, as the parameters."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _needs_groups(self) -> bool:
        return True

    def _needs_edges(self) -> bool:
        return True

    def _read_for_fit(self, G: Any) -> Graph:
        check_values(type(self).__name__, self._rules, vars(self))
        graph = self._read(G, reset=True)
        if self._makes_features_dense and is_wide_and_sparse(graph.observed.data.X):
            raise ValueError(
                f"{type(self).__name__} makes X dense, and X is sparse with {graph.shape[1]:,} "
                "columns. Reduce it with OnFeatures(TruncatedSVD(...)), or use FairGNNClassifier."
            )
        self.has_edges_ = bool(graph.observed.data.links.A.nnz)
        if graph.observed.data.groups is None and self._needs_groups():
            warnings.warn(
                f"{type(self).__name__} was given no groups, so it cannot make anything fair. "
                "Pass Graph(X, A, s) or (X, A, s); in a Pipeline, wrap steps that work on arrays "
                "in OnFeatures(...) to keep the graph.",
                NoGroupsWarning,
                stacklevel=3,
            )
        return graph

    def _read_fitted(self, G: Any) -> Graph:
        check_is_fitted(self)
        if self.has_edges_ and is_plain(G) and self._needs_edges():
            raise ValueError(
                f"{type(self).__name__} was fitted with edges, and a plain array has none. Pass "
                "Graph(X, A) or (X, A, s); for nodes that really have no edges, pass Graph(X)."
            )
        return self._read(G, reset=False)

    def _read(self, G: Any, *, reset: bool) -> Graph:
        graph = as_graph(G)
        if not len(graph):
            raise ValueError("G selects no nodes. At least one is needed.")
        names = graph.feature_names
        heading = np.empty((1, graph.shape[1]))
        heading = heading if names is None else pd.DataFrame(heading, columns=names)
        validate_data(self, heading, skip_check_array=True, reset=reset)
        if not self._allows_nan:
            _refuse_missing_features(graph.observed.data, type(self).__name__)
        return graph

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._allows_nan
        return tags


def _refuse_missing_features(data: GraphData, estimator: str) -> None:
    values = buffers(data.X)[0]
    peak = data.cache.get("peak", lambda: np.maximum(values.max(initial=0), -values.min(initial=0)))
    if peak < 1e36:  # networks run in float32
        return
    at = np.argmax(~(np.abs(values) < 1e36))
    if sparse.issparse(data.X):
        row, column = data.X.indptr.searchsorted(at, side="right") - 1, data.X.indices[at]
    else:
        row, column = divmod(at, data.X.shape[1])
    node = row if data.node_ids is None else data.node_ids[row]
    name = column if data.feature_names is None else repr(data.feature_names[column])
    value = data.X[row, column]
    advice = "Fill it with OnFeatures(SimpleImputer())" if np.isnan(value) else "Rescale it"
    raise ValueError(
        f"X contains {'NaN' if np.isnan(value) else value} at node {node}, column {name}, which "
        f"{estimator} cannot use. {advice} first."
    )


class GraphClassifier(ClassifierMixin, GraphEstimator):
    """A classifier that predicts its most probable class."""

    def predict(self, G: Any) -> np.ndarray:
        """The class of each selected node.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_nodes,)
        """
        best = self.predict_proba(G).argmax(axis=1)
        return self.classes_[best]


class GraphTransformer(TransformerMixin, GraphEstimator, auto_wrap_output_keys=None):
    """A step from Graph to Graph. A plain array comes back as an array."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None, **options)  # a Graph is no frame

    def _transform(self, graph: Graph) -> Graph:
        raise NotImplementedError

    def transform(self, G: Any) -> Any:
        """Transform a graph.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``.

        Returns
        -------
        Graph or array
            The same nodes of the transformed graph; an array if G was one.
        """
        graph = self._transform(self._read_fitted(G))
        return graph.X.copy() if is_plain(G) else graph

    def fit_transform(self, G: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and transform the same graph."""
        if is_plain(G):
            return self.fit(G, y, **fit_params).transform(G)
        graph = as_graph(G)
        return self.fit(graph, y, **fit_params).transform(graph).for_fitting()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def feature_table(X: Any, names: np.ndarray | None) -> Any:
    """X for a scikit-learn estimator: a copy, since it may work in place, and with its names."""
    if names is None or sparse.issparse(X):
        return X.copy()
    return pd.DataFrame(X, columns=names, copy=True)


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of the fit arguments that reach a pipeline's last step, and that step."""
    prefix = ""
    while hasattr(estimator, "steps"):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator
