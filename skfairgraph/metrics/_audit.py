"""An audit: who is treated how, and whether the differences are more than chance."""

import os
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._compose.wrapped import estimators_within, reads_links
from .._graph import Graph, as_graph, is_plain
from .._graph.categories import check_length
from .._utils.files import replacing
from .._utils.params import check_values, real
from .._utils.text import printable
from ._by_score import ClassScores, by_cutoff, calibration, for_each_class, read_scores
from ._chance import chance_gaps
from ._confusion import GAP_RATES, RATES, RATIO, judged_classes, ratio
from ._intervals import Intervals
from ._outcomes import Outcomes, positive_code
from ._ties import Ties, read_clusters

IN_SAMPLE_NOTE = (
    "This model was fitted to close the gaps over all nodes of its training graph. On that "
    "graph they are in-sample: true of these predictions, and smaller than on a new graph. "
    "For that figure, fit on G.hide_groups(test)[train], or on G.subgraph(train)."
)


class Subject(NamedTuple):
    """What was audited, which the report looks into."""

    estimator: Any
    graph: Graph | None
    outcomes: Outcomes
    label: Any  # the name of y
    is_one_attribute: bool = False  # of several, whose intersections a verdict is about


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
        graph : Graph, default=None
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
        if graph is not None:
            if is_plain(graph):
                raise ValueError("graph must be a Graph. For an adjacency A, pass Graph(X, A).")
            graph = as_graph(graph).observed
            check_length("graph", len(graph), "y_pred", len(outcomes.true))
        subject = Subject(None, graph, outcomes, getattr(y_true, "name", None))
        return _audit(subject, scores, groups, confidence, [])

    def to_html(
        self, path: str | os.PathLike[str], *, encoder: Any = None, label: str | None = None
    ) -> None:
        """Write the report: one page for a reader who does not know the code.

        For an audit of a model it also explains some nodes, to show what drives the gap, which
        takes a few seconds. A pickled audit has no model and no nodes, and says nothing of them.

        Parameters
        ----------
        path : path
            The file to write. An earlier one is replaced.
        encoder : ColumnEncoder, default=None
            From :func:`~skfairgraph.datasets.read_graph`, to name the table's own columns.
        label : str, default=None
            What is predicted. By default the encoder's label, or the name of y.
        """
        from .._report.render import render_report  # which builds on this module

        with replacing(Path(path).expanduser()) as draft:
            draft.write_text(render_report(self, encoder, label=label), "utf-8")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_subject": None}  # it has people's rows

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
        return [self.gaps, self.ratios, *[pd.DataFrame.from_dict(alone, "index")] * bool(alone)]

    def __repr__(self) -> str:
        tables = [self.by_group[["n", "base_rate", *RATES]], *self._tables()]
        texts = [table.rename(index=printable).round(3).to_string() for table in tables]
        return "\n\n".join([self._summary(), *texts, *self.notes])

    def _repr_html_(self) -> str:
        tables = [table.round(3).to_html(escape=True) for table in (self.by_group, *self._tables())]
        summary, *notes = (f"<p>{escape(text)}</p>" for text in (self._summary(), *self.notes))
        return "\n".join([summary, *tables, *notes])


def audit(
    estimator: Any,
    G: Any,
    y: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    confidence: float = 0.95,
) -> Audit:
    """Per-group rates and the gaps, with intervals, beside the majority baseline and chance.

    Linked nodes are alike and share their neighbours, so they are worth fewer independent cases.
    The intervals allow for that. They are about another graph from the same population.

    Parameters
    ----------
    estimator : classifier
        Any fitted model with ``predict``. Its ``predict_proba`` or ``decision_function`` gives the
        scores.
    G : Graph or (X, A, s) tuple
        Nodes that the model was not trained on. Their groups are the observed ones.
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
    (outcomes, raw), scores = Outcomes.with_scores(estimator, G, y), {}
    outcomes = outcomes.weighted(sample_weight)
    if pos_label is not None:
        outcomes = replace(outcomes, positive=positive_code(outcomes.classes, pos_label))
    columns = np.asarray(getattr(estimator, "classes_", np.sort(outcomes.classes)))
    if raw is not None and raw.shape[1:] == columns.shape and np.isfinite(raw).all():
        scores = read_scores(raw, outcomes, columns)
    is_in_sample = any(
        getattr(each, "gaps_in_sample_", False) for each in estimators_within(estimator)
    )
    subject = Subject(estimator, as_graph(G).observed, outcomes, getattr(y, "name", None))
    return _audit(subject, scores, groups, confidence, [IN_SAMPLE_NOTE] * is_in_sample)


def _audit(
    subject: Subject, scores: ClassScores, clusters: Any, confidence: float, notes: list[str]
) -> Audit:
    check_values("audit", {"confidence": real(0, 1, ends="()")}, {"confidence": confidence})
    outcomes, view = subject.outcomes, subject.graph
    _check_labels(outcomes)
    if view is None:
        view = Graph(np.zeros((len(outcomes.true), 1)))
    ties = Ties.of(
        view.data, read_clusters(clusters, view), are_read=reads_links(subject.estimator)
    )

    def measure(part: Subject) -> Audit:
        return _measure(part, Intervals(part.outcomes, ties, view.nodes, confidence), scores, notes)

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


def _measure(
    subject: Subject, intervals: Intervals, scores: ClassScores, notes: list[str]
) -> Audit:
    outcomes = intervals.outcomes
    confusion, chance = outcomes.confusion, chance_gaps(outcomes)
    gaps = {name: (outcomes.gap(name), *intervals.of_gap(name), chance[name]) for name in GAP_RATES}
    ratios = {RATIO: (confusion.selection_ratio(), *intervals.of_ratio())}
    if len(np.unique(outcomes.predicted)) == 1:
        notes = ["Everyone gets the same prediction, so gaps of zero mean nothing.", *notes]
    if n_unknown := (~outcomes.groups.known).sum():
        notes = [*notes, f"{n_unknown:,} rows of unknown group count in no gap."]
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
        allows_for_links=subject.graph is not None and bool(subject.graph.data.A.nnz),
        notes=tuple(notes),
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
