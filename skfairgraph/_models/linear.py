"""Logistic regression on a node's columns and its neighbours'."""

import warnings
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from .._tasks.base import Nodes
from .._utils.params import BOOLEAN, POSITIVE, Rules
from .table import TableClassifier

# Scaled columns have a spread of about 1. One far below this is all but constant.
_LEAST_SPREAD = 1e-3


class GraphLinearClassifier(TableClassifier):
    """Logistic regression on a node's columns, its neighbours' means and its degree.

    It aims at accuracy alone, and is one of the candidates of :class:`FairGNNClassifierCV`.

    Parameters
    ----------
    hops : int, default=2
        Each hop adds a block of columns: the neighbours' means of the block before. At 0 the edges
        are not read, and there is no degree.
    C : float, default=0.1
        The inverse strength of the ridge penalty.
    standardise : bool, default=True
        Give the neighbours' means a spread of 1. Means of many neighbours vary little, and would
        otherwise be shrunk the most.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        The weights of the table's columns: the scaled features, each hop's means, and the degree.

    Examples
    --------
    >>> from skfairgraph import GraphLinearClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(random_state=0)
    >>> GraphLinearClassifier().fit(G[:1000], y[:1000]).score(G[1000:], y[1000:]) > 0.8
    True
    """

    parameter_rules: ClassVar[Rules] = {"C": POSITIVE, "standardise": BOOLEAN}

    def __init__(self, *, hops: int = 2, C: float = 0.1, standardise: bool = True) -> None:
        self.hops = hops
        self.C = C
        self.standardise = standardise

    def _fit_table(self, table: np.ndarray, nodes: Nodes) -> None:
        means, spreads = table.mean(axis=0), np.ones(table.shape[1], np.float32)
        if self.standardise:
            of_neighbours = slice(table.shape[1] // (self.hops + 1), None)
            spreads[of_neighbours] = np.maximum(table[:, of_neighbours].std(axis=0), _LEAST_SPREAD)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early only shrinks it
            model = LogisticRegression(C=self.C)
            model.fit((table - means) / spreads, nodes.labels, nodes.weights)
        self.coef_ = model.coef_.astype(float) / spreads
        self.intercept_ = model.intercept_ - self.coef_ @ means

    def _logits(self, table: np.ndarray) -> np.ndarray:
        return table @ self.coef_.T + self.intercept_
