"""The gaps between groups, from labels and predictions."""

from typing import Any

from ._outcomes import Outcomes


def delta_sp(y_true: Any, y_pred: Any, *, sensitive_features: Any) -> float:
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
    return outcomes.gap("delta_sp")


def delta_eo(y_true: Any, y_pred: Any, *, sensitive_features: Any, pos_label: Any = None) -> float:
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
    return outcomes.gap("delta_eo")


def delta_odds(
    y_true: Any, y_pred: Any, *, sensitive_features: Any, pos_label: Any = None
) -> float:
    """The equalised odds gap: the larger of the gaps in true and in false positive rates.

    Parameters
    ----------
    y_true, y_pred, sensitive_features : array-like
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
    return outcomes.gap("delta_odds")
