"""The gaps between groups, from labels and predictions."""

from typing import Any

from ._confusion import RATIO
from ._numbers import Numbers
from ._outcomes import Outcomes


def delta_sp(
    y_true: Any, y_pred: Any, *, sensitive_features: Any, sample_weight: Any = None
) -> float:
    """The statistical parity gap: the highest group's selection rate minus the lowest's.

    With several classes it is that of the worst class.

    Parameters
    ----------
    y_true : array-like of shape (n_nodes,)
        True labels. Parity does not depend on them, so unlabelled nodes count.
    y_pred : array-like of shape (n_nodes,)
        Predicted labels.
    sensitive_features : array-like of shape (n_nodes,) or (n_nodes, n_attributes)
        Groups. A node whose group is unknown is left out.
    sample_weight : array-like of shape (n_nodes,), default=None
        How much each node counts in its group's rate.

    Returns
    -------
    float
        A fraction in [0, 1], or NaN with fewer than two groups.

    Examples
    --------
    >>> from skfairgraph.metrics import delta_sp
    >>> delta_sp([1, 0, 1, 0], [1, 1, 1, 0], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    outcomes = Outcomes.of_predictions(y_true, y_pred, sensitive_features, None, binary=False)
    return outcomes.weighted(sample_weight).gap("delta_sp")


def delta_eo(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
) -> float:
    """The equal opportunity gap: the highest group's true positive rate minus the lowest's.

    Parameters
    ----------
    y_true : array-like of shape (n_nodes,)
        True labels. Unlabelled nodes are left out.
    y_pred : array-like of shape (n_nodes,)
        Predicted labels.
    sensitive_features : array-like of shape (n_nodes,) or (n_nodes, n_attributes)
        Groups. A group without a positive node is left out, with a warning.
    pos_label : label, default=None
        The positive class. By default it is 1 or True for two classes, and the worst class
        for more.
    sample_weight : array-like of shape (n_nodes,), default=None
        How much each node counts in its group's rate.

    Returns
    -------
    float
        A fraction in [0, 1], or NaN where fewer than two groups have a rate.

    Examples
    --------
    >>> from skfairgraph.metrics import delta_eo
    >>> delta_eo([1, 1, 1, 1], [1, 1, 1, 0], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    outcomes = Outcomes.of_predictions(y_true, y_pred, sensitive_features, pos_label, binary=True)
    return outcomes.weighted(sample_weight).gap("delta_eo")


def delta_odds(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
) -> float:
    """The equalised odds gap: the larger of the gaps in true and in false positive rates.

    Parameters
    ----------
    y_true, y_pred, sensitive_features, sample_weight : array-like
        As for :func:`delta_eo`.
    pos_label : label, default=None
        One class to judge against the rest. With two classes both give the same gap.

    Returns
    -------
    float
        A fraction in [0, 1], or NaN where either gap is undefined.

    Examples
    --------
    >>> from skfairgraph.metrics import delta_odds
    >>> delta_odds([1, 0, 1, 0], [1, 1, 1, 0], sensitive_features=["a", "a", "b", "b"])
    1.0
    """
    outcomes = Outcomes.of_predictions(y_true, y_pred, sensitive_features, pos_label, binary=False)
    return outcomes.weighted(sample_weight).gap("delta_odds")


def selection_ratio(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
) -> float:
    """The adverse-impact ratio: the lowest group's selection rate over the highest's.

    Where few are selected it shows what a gap hides: rates of 1 % and 3 % are two points apart, and
    their ratio is a third. The four-fifths rule asks for 0.8. That is a rule of thumb, and no legal
    test.

    Parameters
    ----------
    y_true, y_pred, sensitive_features, sample_weight : array-like
        As for :func:`delta_sp`.
    pos_label : label, default=None
        The class that counts as selected, as for :func:`delta_eo`. It should be the outcome that
        people want: the ratio of refusals is another number than that of approvals.

    Returns
    -------
    float
        A fraction in [0, 1], or NaN with fewer than two groups, or where nobody is selected.

    Examples
    --------
    >>> from skfairgraph.metrics import selection_ratio
    >>> selection_ratio([1, 0, 1, 0], [1, 1, 1, 0], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    outcomes = Outcomes.of_predictions(y_true, y_pred, sensitive_features, pos_label, binary=True)
    return outcomes.weighted(sample_weight).gap(RATIO)


def delta_mean(
    y_true: Any, y_pred: Any, *, sensitive_features: Any, sample_weight: Any = None
) -> float:
    """The gap in means: the highest group's mean prediction minus the lowest's.

    Parameters
    ----------
    y_true : array-like of shape (n_nodes,) or None
        True numbers. The gap does not depend on them, so unlabelled nodes count.
    y_pred : array-like of shape (n_nodes,)
        Predicted numbers.
    sensitive_features, sample_weight : array-like
        As for :func:`delta_sp`.

    Returns
    -------
    float
        In the unit of the predictions, or NaN with fewer than two groups.

    Examples
    --------
    >>> from skfairgraph.metrics import delta_mean
    >>> delta_mean(None, [30, 50, 20, 30], sensitive_features=["a", "a", "b", "b"])
    15.0
    """
    numbers = Numbers.of_predictions(y_true, y_pred, sensitive_features, sample_weight)
    return numbers.gap("delta_mean")


def delta_ks(
    y_true: Any, y_pred: Any, *, sensitive_features: Any, sample_weight: Any = None
) -> float:
    """The gap in distributions: the largest Kolmogorov–Smirnov distance between two groups.

    It is the widest gap in selection rates that any one cut-off on the predictions would give.

    Parameters
    ----------
    y_true, y_pred, sensitive_features, sample_weight : array-like
        As for :func:`delta_mean`.

    Returns
    -------
    float
        A fraction in [0, 1], or NaN with fewer than two groups.

    Examples
    --------
    >>> from skfairgraph.metrics import delta_ks
    >>> delta_ks(None, [10, 50, 25, 35], sensitive_features=["a", "a", "b", "b"])
    0.5
    """
    numbers = Numbers.of_predictions(y_true, y_pred, sensitive_features, sample_weight)
    return numbers.gap("delta_ks")
