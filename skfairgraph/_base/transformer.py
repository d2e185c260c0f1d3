"""The base of the steps from Graph to Graph."""

from typing import Any

from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from .._graph import Graph, as_graph, is_plain
from .estimator import GraphEstimator
from .tags import GraphTags


class _ArrayOutput(TransformerMixin):
    """scikit-learn wraps these methods, so that ``set_output`` applies to plain arrays."""

    def transform(self, G: Any) -> Any:
        return self.transform_graph(self.validate_graph(G, reset=False)).X.copy()

    def fit_transform(self, G: Any, y: Any = None, **fit_params: Any) -> Any:
        return self._fit_transform_graph(as_graph(G), y, **fit_params).X.copy()


class _GraphOutput:
    """scikit-learn does not wrap a plain mixin's methods, so that a Graph stays a Graph."""

    def transform(self: Any, G: Any) -> Any:
        """Transform a graph.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``.

        Returns
        -------
        Graph or array
            The same nodes of the transformed graph. If G was a plain array it is one too, or the
            data frame that ``set_output`` asks for.
        """
        if is_plain(G):
            return _ArrayOutput.transform(self, G)
        return self.transform_graph(self.validate_graph(G, reset=False))

    def fit_transform(self: Any, G: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and transform the same graph.

        The arguments are those of ``fit``, and the result has the form that :meth:`transform`
        gives.
        """
        if is_plain(G):
            return _ArrayOutput.fit_transform(self, G, y, **fit_params)
        return self._fit_transform_graph(as_graph(G), y, **fit_params).for_fitting()


class GraphTransformer(_GraphOutput, OneToOneFeatureMixin, _ArrayOutput, GraphEstimator):
    """A step from Graph to Graph. A plain array comes back as an array.

    A subclass writes ``fit`` and :meth:`transform_graph`, and ``get_feature_names_out`` if it
    changes the columns.

    Examples
    --------
    >>> from skfairgraph.base import GraphTransformer
    >>> class Doubler(GraphTransformer):
    ...     def fit(self, G, y=None):
    ...         self.validate_graph(G, reset=True)
    ...         return self
    ...     def transform_graph(self, graph):
    ...         return graph.derive(lambda data: data.with_features(2 * data.X))
    >>> Doubler().fit_transform(([[1], [2], [3]], [(0, 1)], list("aab"))).X.ravel().tolist()
    [2.0, 4.0, 6.0]
    """

    def transform_graph(self, graph: Graph) -> Graph:
        """The same view of the changed graph, from ``graph.derive`` or ``derive_for_training``."""
        raise NotImplementedError

    def _fit_transform_graph(self, graph: Graph, y: Any, **fit_params: Any) -> Graph:
        return self.fit(graph, y, **fit_params).transform(graph)

    def __sklearn_tags__(self) -> GraphTags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
