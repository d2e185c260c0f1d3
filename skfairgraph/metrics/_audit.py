"""An audit: who is treated how, and whether the differences are more than chance."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from .._compose.wrapped import estimators_within
from .._utils.params import check_values, real
from .._utils.text import printable
from ._confusion import GAP_RATES, judged_classes, ratio
from ._intervals import chance_gap, gap_interval, wilson
from ._outcomes import Outcomes

_RATES = ("selection_rate", "true_positive_rate", "false_positive_rate")
IN_SAMPLE_NOTE = (
    "This model was fitted to close the gaps over all nodes of its training graph. On that "
    "graph they are in-sample: true of these predictions, and smaller than on a new graph. "
    "For that figure, fit with the audited nodes' groups hidden, or on G.subgraph(train)."
)


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The result of :func:`audit`. It prints as text, and a notebook shows it as HTML.

    Attributes
    ----------
    by_group : pandas.DataFrame
        For each group (and class, where all are judged): its size ``n``, its ``base_rate``, and its
        ``selection_rate``, ``true_positive_rate`` and ``false_positive_rate``, each with the ends
        ``…_low`` and ``…_high`` of its interval.
    gaps : pandas.DataFrame
        For ``delta_sp``, ``delta_eo`` and ``delta_odds``: the ``value``, the interval from ``low``
        to ``high``, and the mean gap that ``chance`` gives these predictions with the groups
        shuffled. A gap is more than chance where ``low`` is above zero.
    accuracy, balanced_accuracy, majority_accuracy : float
        The last is that of always predicting the most common class.
    pos_label : label or None
        The class that the rates are about; None where each class is judged.
    confidence : float
        The level of the intervals.
    notes : tuple of str
        What a reader must know before trusting the gaps.

    Examples
    --------
    >>> from skfairgraph.metrics import Audit
    >>> result = Audit.from_predictions([1, 0, 1, 0], [1, 1, 1, 0], sensitive_features=list("aabb"))
    >>> result.gaps.loc["delta_sp", ["value", "low"]].tolist()
    [0.5, 0.0]
    """

    by_group: pd.DataFrame
    gaps: pd.DataFrame
    accuracy: float
    balanced_accuracy: float
    majority_accuracy: float
    pos_label: Any
    confidence: float
    notes: tuple[str, ...]

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        sensitive_features: Any,
        pos_label: Any = None,
        confidence: float = 0.95,
    ) -> "Audit":
        """Audit any predictions. The arguments are those of :func:`delta_eo`."""
        outcomes = Outcomes.of_predictions(
            y_true, y_pred, sensitive_features, pos_label, binary=True
        )
        return _audit(outcomes, confidence, [])

    def _summary(self) -> str:
        about = "each class" if self.pos_label is None else f"the class {self.pos_label!r}"
        return (
            f"Accuracy {self.accuracy:.1%} (balanced {self.balanced_accuracy:.1%}); always "
            f"predicting the majority gives {self.majority_accuracy:.1%}. Rates are about {about}, "
            f"with {self.confidence:.0%} intervals."
        )

    def __repr__(self) -> str:
        brief = self.by_group[["n", "base_rate", *_RATES]].rename(index=printable)
        tables = [table.round(3).to_string() for table in (brief, self.gaps)]
        return "\n\n".join([self._summary(), *tables, *self.notes])

    def _repr_html_(self) -> str:
        tables = [table.round(3).to_html(escape=True) for table in (self.by_group, self.gaps)]
        summary, *notes = (f"<p>{escape(text)}</p>" for text in (self._summary(), *self.notes))
        return "\n".join([summary, *tables, *notes])


def audit(estimator: Any, G: Any, y: Any, *, confidence: float = 0.95) -> Audit:
    """Per-group rates and the gaps, with intervals, beside the majority baseline and chance.

    The intervals take the nodes to be independent draws. Linked nodes are alike and share their
    neighbours, so on a clustered graph the true uncertainty is larger.

    Parameters
    ----------
    estimator : classifier
        Any fitted model with ``predict``.
    G : Graph or (X, A, s) tuple
        Nodes that the model was not trained on. Their groups are the observed ones.
    y : array-like of shape (n_nodes,)
        Their labels. Unlabelled nodes count for parity alone.
    confidence : float, default=0.95
        The level of the intervals.

    Returns
    -------
    Audit

    Examples
    --------
    >>> from skfairgraph import FairGNNClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import audit
    >>> G, y = make_biased_graph(random_state=0)
    >>> plain = FairGNNClassifier(lam=0, random_state=0).fit(G[:1000], y[:1000])
    >>> bool(audit(plain, G[1000:], y[1000:]).gaps.loc["delta_sp", "low"] > 0.1)
    True
    """
    is_in_sample = any(
        getattr(each, "gaps_in_sample_", False) for each in estimators_within(estimator)
    )
    notes = [IN_SAMPLE_NOTE] if is_in_sample else []
    return _audit(Outcomes.of_estimator(estimator, G, y), confidence, notes)


def _audit(outcomes: Outcomes, confidence: float, notes: list[str]) -> Audit:
    check_values("audit", {"confidence": real(0, 1, ends="()")}, {"confidence": confidence})
    confusion, names = outcomes.confusion, outcomes.groups.names
    if not confusion.matrix.any():
        raise ValueError("An audit needs true labels, and all of them are missing.")
    gaps = {
        name: (
            outcomes.gap(name),
            *gap_interval(confusion, name, confidence),
            chance_gap(confusion, name),
        )
        for name in GAP_RATES
    }
    positives, negatives = (confusion.tally(rate)[1] for rate in _RATES[1:])
    columns = {
        "n": confusion.tally(_RATES[0])[1],
        "base_rate": ratio(positives, positives + negatives),
    }
    for rate in _RATES:
        tally = confusion.tally(rate)
        columns[rate] = ratio(*tally)
        columns[f"{rate}_low"], columns[f"{rate}_high"] = wilson(*tally, 1 - confidence)
    judged = outcomes.classes[judged_classes(outcomes.positive)]
    index = pd.MultiIndex.from_product([names, judged], names=["group", "class"])
    by_group = pd.DataFrame({name: each.ravel() for name, each in columns.items()}, index)
    if len(np.unique(outcomes.predicted)) == 1:
        notes = ["Every node gets the same prediction, so gaps of zero mean nothing.", *notes]
    if not outcomes.groups.known.all():
        notes = [
            *notes,
            f"{(~outcomes.groups.known).sum():,} nodes of unknown group count in no gap.",
        ]
    return Audit(
        by_group=by_group if outcomes.positive is None else by_group.droplevel("class"),
        gaps=pd.DataFrame.from_dict(gaps, "index", columns=["value", "low", "high", "chance"]),
        accuracy=confusion.accuracy(),
        balanced_accuracy=confusion.balanced_accuracy(),
        majority_accuracy=float(confusion.matrix.sum(axis=1).max() / confusion.matrix.sum()),
        pos_label=None if outcomes.positive is None else judged[0],
        confidence=confidence,
        notes=tuple(notes),
    )
