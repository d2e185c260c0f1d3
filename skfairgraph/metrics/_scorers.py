"""Scorers for ``scoring=``, which read each fold's groups from its view of the graph."""

from typing import Any

import numpy as np

from .._compose.predicting import predicts_numbers
from ._confusion import Confusion, defined_sum, roc_auc
from ._numbers import Numbers
from ._outcomes import Outcomes, refuse_regressor


def fairness_scores(estimator: Any, G: Any, y: Any) -> dict[str, float]:
    """Accuracy and gaps in one go; higher is better for each.

    Parameters
    ----------
    estimator : classifier or regressor
        A fitted model. The positive class is its ``pos_label``, or else ``classes_[1]``.
    G : Graph, (X, A, s) tuple or NodePairs
        The nodes or pairs to score. Their groups are the observed ones.
    y : array-like of shape (n_nodes,)
        Their labels.

    Returns
    -------
    dict
        ``accuracy``, ``balanced_accuracy``, ``f1``, ``roc_auc``, ``neg_delta_sp``,
        ``neg_delta_eo``, ``tradeoff`` (accuracy minus both gaps) and ``balanced_tradeoff``.
        With several classes, F1 and AUC are means over the classes. An undefined gap is NaN,
        and is left out of the trade-offs. For a regressor they are ``r2``, ``neg_rmse``,
        ``neg_mae``, ``neg_delta_mean`` and ``neg_delta_ks``.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import fairness_scores
    >>> G, y = make_biased_graph(200, random_state=0)
    >>> fairness_scores(DummyClassifier().fit(G, y), G, y)["balanced_tradeoff"]
    0.5
    """
    if predicts_numbers(estimator):
        numbers = Numbers.of_estimator(estimator, G, y)
        losses = numbers.accuracy() | {key: numbers.gap(key) for key in ("delta_mean", "delta_ks")}
        return {"r2": losses.pop("r2"), **{f"neg_{key}": -each for key, each in losses.items()}}
    outcomes, scores = Outcomes.with_scores(estimator, G, y)
    auc = np.nan if scores is None else roc_auc(outcomes.true, scores.T)
    return collect_scores(
        outcomes.confusion, auc, outcomes.gap("delta_sp"), outcomes.gap("delta_eo")
    )


def collect_scores(
    confusion: Confusion, auc: float, parity: float, opportunity: float
) -> dict[str, float]:
    accuracy, balanced_accuracy = confusion.accuracy(), confusion.balanced_accuracy()
    return {
        "accuracy": accuracy,
        "balanced_accuracy": balanced_accuracy,
        "f1": confusion.f1(),
        "roc_auc": auc,
        "neg_delta_sp": -parity,
        "neg_delta_eo": -opportunity,
        "tradeoff": defined_sum(accuracy, -parity, -opportunity),
        "balanced_tradeoff": defined_sum(balanced_accuracy, -parity, -opportunity),
    }


def neg_delta_sp_scorer(estimator: Any, G: Any, y: Any) -> float:
    """Minus the statistical parity gap. The arguments are those of :func:`fairness_scores`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import neg_delta_sp_scorer
    >>> G, y = make_biased_graph(200, random_state=0)
    >>> neg_delta_sp_scorer(DummyClassifier().fit(G, y), G, y) == 0
    True
    """
    return -Outcomes.of_estimator(estimator, G, y).gap("delta_sp")


def neg_delta_eo_scorer(estimator: Any, G: Any, y: Any) -> float:
    """Minus the equal opportunity gap. The arguments are those of :func:`fairness_scores`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import neg_delta_eo_scorer
    >>> G, y = make_biased_graph(200, random_state=0)
    >>> neg_delta_eo_scorer(DummyClassifier().fit(G, y), G, y) == 0
    True
    """
    return -Outcomes.of_estimator(estimator, G, y).gap("delta_eo")


def tradeoff_scorer(estimator: Any, G: Any, y: Any) -> float:
    """Accuracy minus ΔSP and ΔEO, as in the FairEST paper.

    On unbalanced classes it rewards a model that always predicts the majority; prefer
    :func:`balanced_tradeoff_scorer`. The arguments are those of :func:`fairness_scores`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from skfairgraph import Graph
    >>> from skfairgraph.metrics import tradeoff_scorer
    >>> G, y = Graph([[0]] * 4, s=list("aabb")), [1, 1, 1, 0]
    >>> tradeoff_scorer(DummyClassifier().fit(G, y), G, y)
    0.75
    """
    refuse_regressor(estimator)
    return fairness_scores(estimator, G, y)["tradeoff"]


def balanced_tradeoff_scorer(estimator: Any, G: Any, y: Any) -> float:
    """Balanced accuracy minus ΔSP and ΔEO. The arguments are those of :func:`fairness_scores`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from skfairgraph import Graph
    >>> from skfairgraph.metrics import balanced_tradeoff_scorer
    >>> G, y = Graph([[0]] * 4, s=list("aabb")), [1, 1, 1, 0]
    >>> balanced_tradeoff_scorer(DummyClassifier().fit(G, y), G, y)
    0.5
    """
    refuse_regressor(estimator)
    return fairness_scores(estimator, G, y)["balanced_tradeoff"]


def neg_delta_mean_scorer(estimator: Any, G: Any, y: Any) -> float:
    """Minus a regressor's gap in means. The arguments are those of :func:`fairness_scores`.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from skfairgraph import Graph
    >>> from skfairgraph.metrics import neg_delta_mean_scorer
    >>> G, y = Graph([[0]] * 4, s=list("aabb")), [1.5, 2.5, 3.5, 4.5]
    >>> neg_delta_mean_scorer(DummyRegressor().fit(G, y), G, y) == 0
    True
    """
    return -Numbers.of_estimator(estimator, G, y).gap("delta_mean")


def neg_delta_ks_scorer(estimator: Any, G: Any, y: Any) -> float:
    """Minus a regressor's gap in distributions. The arguments are as for :func:`fairness_scores`.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from skfairgraph import Graph
    >>> from skfairgraph.metrics import neg_delta_ks_scorer
    >>> G, y = Graph([[0]] * 4, s=list("aabb")), [1.5, 2.5, 3.5, 4.5]
    >>> neg_delta_ks_scorer(DummyRegressor().fit(G, y), G, y) == 0
    True
    """
    return -Numbers.of_estimator(estimator, G, y).gap("delta_ks")
