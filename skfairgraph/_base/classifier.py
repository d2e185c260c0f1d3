"""The base of every classifier."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .._compose.recoding import refuse_harmful_recoding
from .._graph import is_plain
from .._graph.labels import read_node_labels, read_weights
from .._graph.pairs import NodePairs, as_cases
from ..exceptions import ConstantPredictionWarning
from ..metrics._outcomes import all_classes
from .estimator import GraphEstimator


class GraphClassifier(ClassifierMixin, GraphEstimator):
    """A classifier that predicts its most probable class.

    A subclass writes ``fit``, which sets ``classes_``, and ``predict_proba``. For one that trains a
    network, :class:`NetworkClassifier` has both.

    Examples
    --------
    >>> import numpy as np
    >>> from skfairgraph.base import GraphClassifier
    >>> class SignClassifier(GraphClassifier):
    ...     def fit(self, G, y):
    ...         self.validate_graph(G, reset=True)
    ...         self.classes_ = np.unique(y)
    ...         return self
    ...     def predict_proba(self, G):
    ...         return np.eye(2)[(self.validate_graph(G, reset=False).X[:, 0] > 0) * 1]
    >>> G = [[-1], [1], [2]], None, list("aab")
    >>> SignClassifier().fit(G, [0, 1, 0]).score(G, [0, 1, None])
    1.0
    """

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

    @property
    def _takes_likeliest(self) -> bool:
        """Whether ``predict`` follows from ``predict_proba``, so that a caller may skip it."""
        return getattr(self.predict, "__func__", None) is GraphClassifier.predict

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labelled nodes.

        Parameters
        ----------
        X : Graph, (X, A, s) tuple or array
            What :meth:`predict` takes. It has this name for scikit-learn's sake.
        y : array-like of shape (n_nodes,)
            The true classes. Nodes whose label is missing are left out.
        sample_weight : array-like of shape (n_nodes,), default=None
            The weight of each node.

        Returns
        -------
        float
        """
        graph = as_cases(X)
        predicted = self.predict(X if is_plain(X) or isinstance(X, NodePairs) else graph)
        labels, weights = read_node_labels(y, graph), read_weights(sample_weight, len(graph))
        if not weights[labels.known].any():
            raise ValueError("y has no labels to score against: all of its values are missing.")
        classes = all_classes(self.classes_, labels.names)
        is_right = classes[labels.codes_in(classes, "y")] == predicted
        return float(np.average(is_right, weights=weights * labels.known))

    def _warn_of_constant(self, advice: str, stacklevel: int = 3) -> None:
        warnings.warn(
            f"{type(self).__name__} predicts one class for every node that it was validated on, "
            f"so its gaps of zero mean nothing. Try {advice}.",
            ConstantPredictionWarning,
            stacklevel=stacklevel,
        )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        refuse_harmful_recoding(self)

    def __sklearn_clone__(self) -> Any:
        refuse_harmful_recoding(self)  # a fit in a worker cannot see its callers, and this can
        return super().__sklearn_clone__()
