"""An audit: who is treated how, and whether the differences are more than chance."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._compose.predicting import predicts_numbers
from .._graph import as_graph
from .._graph.pairs import as_cases
from ._audit_base import AuditBase, Subject, check_confidence
from ._by_score import ClassScores, by_cutoff, calibration, for_each_class, read_scores
from ._chance import chance_gaps
from ._confusion import GAP_RATES, RATES, RATIO, judged_classes, ratio
from ._intervals import Intervals
from ._numbers import Numbers
from ._outcomes import Outcomes, positive_code
from ._regression_audit import audit_numbers


@dataclass(frozen=True, eq=False, repr=False)
class Audit(AuditBase):
    """The result of :func:`audit`. It prints as text, and a notebook shows it as HTML.

    Attributes
    ----------
    by_group : pandas.DataFrame
        For each group (and class, where all are judged): its size ``n``, its ``base_rate``, and its
        ``selection_rate``, ``true_positive_rate`` and ``false_positive_rate``, each with the ends
        ``…_low`` and ``…_high`` of its interval.
    gaps : pandas.DataFrame
        For ``delta_sp``, ``delta_eo`` and ``delta_odds``: the ``value``, the interval from ``low``
        to ``high``, and the mean gap that ``chance`` gives when the known groups are shuffled
        among their nodes. A gap is more than chance where ``low`` is above zero.
    ratios : pandas.DataFrame
        The row ``selection_ratio``, with its ``value``, ``low`` and ``high``.
    calibration : pandas.DataFrame or None
        For each group and band of scores, its ``n`` labelled nodes, their mean score
        (``predicted``) and their ``actual`` rate. The bands are the tenths of all nodes, and run
        from ``score_from`` to ``score_to``. None without scores.
    by_cutoff : pandas.DataFrame or None
        For each overall ``selection_rate`` from 1 to 99 %, as nearly as ties allow: the ``cutoff``
        on the scores, the ``accuracy``, the gaps and the ratio. Where all classes are judged, this
        and ``calibration`` take each against the rest.
    by_attribute : dict of Audit
        Where the groups are intersections, an audit of each sensitive column alone, by its name.
    accuracy, balanced_accuracy, majority_accuracy : float
        The last is that of always predicting the most common class.
    pos_label : label or None
        The class that the rates are about; None where each class is judged.
    confidence : float
        The level of the intervals.
    allows_for_links : bool
        Whether there were links for the intervals to allow for.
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
    ratios: pd.DataFrame
    calibration: pd.DataFrame | None
    by_cutoff: pd.DataFrame | None
    accuracy: float
    balanced_accuracy: float
    majority_accuracy: float
    pos_label: Any
    confidence: float
    allows_for_links: bool
    notes: tuple[str, ...]
    by_attribute: dict[Any, "Audit"] = field(default_factory=dict)
    _subject: Subject | None = None

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        *,
        sensitive_features: Any,
        pos_label: Any = None,
        y_score: Any = None,
        sample_weight: Any = None,
        graph: Any = None,
        groups: Any = None,
        confidence: float = 0.95,
    ) -> "Audit":
        """Audit any predictions.

        Parameters
        ----------
        y_true, y_pred, sensitive_features, pos_label
            As for :func:`delta_eo`.
        y_score : array-like of shape (n_nodes,) or (n_nodes, n_classes), default=None
            The positive class's scores, or a column for each class, by name or in sorted order.
        graph : Graph or NodePairs, default=None
            The view of these nodes, so that the intervals can allow for their links.
        sample_weight, groups, confidence
            As for :func:`audit`.

        Returns
        -------
        Audit
        """
        outcomes = Outcomes.of_predictions(
            y_true, y_pred, sensitive_features, pos_label, binary=True
        ).weighted(sample_weight)
        scores = (
            {} if y_score is None else read_scores(y_score, outcomes, np.sort(outcomes.classes))
        )
        return _audit(Subject.of_predictions(outcomes, graph, y_true), scores, groups, confidence)

    def _summary(self) -> str:
        about = "each class" if self.pos_label is None else f"the class {self.pos_label!r}"
        links = " that allow for links" * self.allows_for_links
        return (
            f"Accuracy {self.accuracy:.1%} (balanced {self.balanced_accuracy:.1%}); always "
            f"predicting the majority gives {self.majority_accuracy:.1%}. Rates are about {about}, "
            f"with {100 * self.confidence:g}% intervals{links}."
        )

    def _tables(self) -> list[pd.DataFrame]:
        alone = {
            f"{name} alone": {**each.gaps["value"], **each.ratios["value"]}
            for name, each in self.by_attribute.items()
        }
        tables = [self.gaps, self.ratios]
        return [*tables, pd.DataFrame.from_dict(alone, "index")] if alone else tables

    def _main_columns(self) -> list[str]:
        return ["n", "base_rate", *RATES]


def audit(
    estimator: Any,
    G: Any,
    y: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    confidence: float = 0.95,
) -> Any:
    """Per-group rates and the gaps, with intervals, beside the majority baseline and chance.

    Linked nodes are alike and share their neighbours, so they are worth fewer independent cases.
    The intervals allow for that. They are about another graph from the same population.

    Parameters
    ----------
    estimator : classifier or regressor
        Any fitted model with ``predict``. Its ``predict_proba`` or ``decision_function`` gives the
        scores.
    G : Graph, (X, A, s) tuple or NodePairs
        Nodes that the model was not trained on. Their groups are the observed ones. For pairs, the
        intervals allow for those that share a node.
    y : array-like of shape (n_nodes,)
        Their labels. Unlabelled nodes count for parity alone.
    pos_label : label, default=None
        The class that counts as selected. By default the model's, or else ``classes_[1]`` of two.
    sample_weight : array-like of shape (n_nodes,), default=None
        How many people each node stands for, as in a survey. Only their proportions matter, so the
        intervals take a node with a large weight for one observation.
    groups : array-like of shape (n_nodes,), default=None
        What else ties nodes together, such as a household or a school, for the intervals to allow
        for. These are not the sensitive groups.
    confidence : float, default=0.95
        The level of the intervals.

    Returns
    -------
    Audit, or RegressionAudit for a regressor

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
    if predicts_numbers(estimator):
        if pos_label is not None:
            raise ValueError("pos_label names a class, and a regressor has none. Leave it out.")
        numbers = Numbers.of_estimator(estimator, G, y, sample_weight)
        subject = Subject(estimator, as_graph(G).observed, numbers, getattr(y, "name", None))
        return audit_numbers(subject, groups, confidence)
    outcomes, raw = Outcomes.with_scores(estimator, G, y)
    outcomes = outcomes.weighted(sample_weight)
    if pos_label is not None:
        outcomes = replace(outcomes, positive=positive_code(outcomes.classes, pos_label))
    columns = np.asarray(getattr(estimator, "classes_", np.sort(outcomes.classes)))
    scores = {}
    if raw is not None and raw.shape[1:] == columns.shape and np.isfinite(raw).all():
        scores = read_scores(raw, outcomes, columns)
    subject = Subject(estimator, as_cases(G).observed, outcomes, getattr(y, "name", None))
    return _audit(subject, scores, groups, confidence)


def _audit(subject: Subject, scores: ClassScores, clusters: Any, confidence: float) -> Audit:
    check_confidence(confidence)
    outcomes = subject.outcomes
    _check_labels(outcomes)
    ties, rows = subject.ties(clusters)

    def measure(part: Subject) -> Audit:
        return _measure(part, Intervals(part.outcomes, ties, rows, confidence), scores)

    alone = {
        each.title: measure(
            subject._replace(outcomes=replace(outcomes, groups=each), is_one_attribute=True)
        )
        for each in outcomes.groups.attributes
    }
    return replace(measure(subject), by_attribute=alone)


def _check_labels(outcomes: Outcomes) -> None:
    matrix, classes = outcomes.confusion.matrix, outcomes.classes
    if not matrix.any():
        raise ValueError("An audit needs true labels, and all of them are missing.")
    is_true, is_predicted = matrix.any(axis=1), matrix.any(axis=0)
    if len(classes) > 2 and not (is_true & is_predicted).any():
        raise ValueError(
            f"The predictions, {classes[is_predicted].tolist()}, are none of the labels "
            f"{classes[is_true].tolist()}. Spell both alike."
        )


def _measure(subject: Subject, intervals: Intervals, scores: ClassScores) -> Audit:
    outcomes = intervals.outcomes
    confusion, chance = outcomes.confusion, chance_gaps(outcomes)
    gaps = {name: (outcomes.gap(name), *intervals.of_gap(name), chance[name]) for name in GAP_RATES}
    ratios = {RATIO: (confusion.selection_ratio(), *intervals.of_ratio())}
    return Audit(
        by_group=_by_group(intervals),
        gaps=pd.DataFrame.from_dict(gaps, "index", columns=["value", "low", "high", "chance"]),
        ratios=pd.DataFrame.from_dict(ratios, "index", columns=["value", "low", "high"]),
        calibration=for_each_class(calibration, outcomes, scores),
        by_cutoff=for_each_class(by_cutoff, outcomes, scores),
        accuracy=confusion.accuracy(),
        balanced_accuracy=confusion.balanced_accuracy(),
        majority_accuracy=float(confusion.matrix.sum(axis=1).max() / confusion.matrix.sum()),
        pos_label=None if outcomes.positive is None else outcomes.classes[outcomes.positive],
        confidence=intervals.confidence,
        allows_for_links=subject.has_links,
        notes=subject.notes(outcomes.groups),
        _subject=subject,
    )


def _by_group(intervals: Intervals) -> pd.DataFrame:
    outcomes = intervals.outcomes
    confusion, judged = outcomes.confusion, outcomes.classes[judged_classes(outcomes.positive)]
    positives, negatives = (confusion.tally(rate)[1] for rate in RATES[1:])
    columns = {
        "n": outcomes.groups.sizes.repeat(len(judged)),
        "base_rate": ratio(positives, positives + negatives),
    }
    for rate in RATES:
        columns[rate] = ratio(*confusion.tally(rate))
        columns[f"{rate}_low"], columns[f"{rate}_high"] = intervals.of_rate(rate)
    index = pd.MultiIndex.from_product([outcomes.groups.names, judged], names=["group", "class"])
    table = pd.DataFrame({name: each.ravel() for name, each in columns.items()}, index)
    return table if outcomes.positive is None else table.droplevel("class")
