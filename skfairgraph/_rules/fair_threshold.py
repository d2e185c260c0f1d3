"""Per-group thresholds over any classifier."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._base.classifier import GraphClassifier
from .._base.tags import GraphTags, takes_graphs
from .._compose.fitting import feature_table, fit_in_place, steps_of
from .._graph import Graph, is_plain
from .._graph.categories import UNKNOWN
from .._selection.fair_gnn_cv import FairGNNClassifierCV
from .._tasks.base import Nodes
from .._tasks.classes import Classification
from .._tasks.reading import read_classification
from .._utils.params import Rules, having, one_of, real
from ..exceptions import GapNotMetWarning
from ..metrics._outcomes import chosen_pos_label
from . import thresholds

# Rates are searched in steps of 0.0025, so a narrower window could hold no threshold at all.
_LEAST_WINDOW = 0.004


class FairThresholdClassifier(MetaEstimatorMixin, GraphClassifier):
    """A threshold for each group, so that the gaps of any binary classifier stay within a bound.

    **Deciding by group is unlawful in some settings**, among them much of lending and hiring.
    This is the only estimator here that needs s to predict, and it treats two people with the
    same score differently by their group. Take legal advice before using it on people.

    The thresholds are deterministic. They maximise the score, with parity taken over all nodes of
    the graph and true positive rates from the validation nodes. They aim inside the bound by the
    sampling noise, so that it holds for other nodes too; where labels are too few to resolve ΔEO,
    they allow for the noise instead. Where only a nearly constant rule would meet the bound, they
    warn and widen it.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``
        One that does not take graphs gets ``G.X``. A :class:`FairGNNClassifierCV` is fitted with
        ``max_gap=1`` and ``scoring="roc_auc"``: it finds the best ranking and leaves the rest to
        the thresholds, so that fairness is paid for once.
    max_gap : float, default=0.02
        The bound.
    scoring : {"accuracy", "balanced_accuracy"}, default="accuracy"
        What to maximise.
    constraint : {"both", "delta_sp", "delta_eo"}, default="both"
        The gaps to bound. Where the base rates differ much, both together cost much accuracy.
    validation_fraction : float, default=0.3
        The share of the nodes that sets the thresholds, where ``fit`` gets no ``validation``.
    pos_label : label, default=None
        By default the inner model's, or else ``classes_[1]``.

    Attributes
    ----------
    estimator_ : classifier
        The fitted inner model, whose ``predict_proba`` this one gives.
    groups_, thresholds_ : ndarray
        A node is positive if its probability exceeds its group's threshold. Both are empty after a
        fit without groups, and the model then predicts as the inner one.
    default_threshold_ : float
        For a node whose group is unknown: the best single threshold.
    gap_met_ : bool
        False if the bound had to be widened.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skfairgraph import FairThresholdClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import neg_delta_sp_scorer
    >>> G, y = make_biased_graph(random_state=0)
    >>> model = FairThresholdClassifier(LogisticRegression(), constraint="delta_sp")
    >>> -neg_delta_sp_scorer(model.fit(G[:1000], y[:1000]), G, y) <= 0.02
    True
    """

    allows_nan = True  # the inner model decides
    parameter_rules: ClassVar[Rules] = {
        "estimator": having("fit", "predict_proba"),
        "max_gap": real(0, 1),
        "scoring": one_of("accuracy", "balanced_accuracy"),
        "constraint": one_of("both", "delta_sp", "delta_eo"),
        "validation_fraction": real(0, 1, ends="[)"),
    }

    def __init__(
        self,
        estimator: Any,
        *,
        max_gap: float = 0.02,
        scoring: str = "accuracy",
        constraint: str = "both",
        validation_fraction: float = 0.3,
        pos_label: Any = None,
    ) -> None:
        self.estimator = estimator
        self.max_gap = max_gap
        self.scoring = scoring
        self.constraint = constraint
        self.validation_fraction = validation_fraction
        self.pos_label = pos_label

    def fit(self, G: Any, y: Any, *, sample_weight: Any = None, validation: Any = None) -> Self:
        """Fit the inner model, and then the thresholds on the validation nodes.

        The arguments are those of :meth:`FairGNNClassifier.fit`.
        """
        graph = self.validate_graph(G, reset=True)
        fraction = 0 if graph.observed.groups is None else self.validation_fraction
        pos_label = chosen_pos_label(self.estimator) if self.pos_label is None else self.pos_label
        task = read_classification(graph, y, sample_weight, validation, fraction, pos_label, seed=0)
        if task.has_groups and len(task.classes) > 2:
            raise ValueError(
                f"FairThresholdClassifier sets a threshold between two classes, and y has "
                f"{len(task.classes)}. FairGNNClassifier and FairGNNClassifierCV take any number."
            )
        self.classes_ = task.classes
        self.estimator_ = self._fit_inner(task, is_weighted=sample_weight is not None)
        self.groups_, self.thresholds_, self.default_threshold_ = np.empty(0), np.empty(0), 0.5
        self.gaps_in_sample_ = self.gap_met_ = task.has_groups
        self.pos_label_ = None if task.positive is None else task.classes[task.positive]
        if task.has_groups:
            self._fit_thresholds(task)
        return self

    def _fit_inner(self, task: Classification, *, is_weighted: bool) -> Any:
        model = clone(self.estimator)
        _, last = steps_of(model)[-1]
        if isinstance(last, FairGNNClassifierCV) and task.has_groups:
            last.set_params(max_gap=1.0, scoring="roc_auc")

        def pair(nodes: Nodes) -> tuple[Graph, np.ndarray]:
            return task.graph[nodes.rows], task.classes[nodes.labels]

        graph, labels = pair(task.train)
        return fit_in_place(
            model,
            self._input(graph),
            labels,
            sample_weight=task.train.weights if is_weighted else None,
            validation=None if task.validation is task.train else pair(task.validation),
        )

    def _input(self, graph: Graph) -> Any:
        return graph if self.needs_edges() else feature_table(graph.X, graph.feature_names)

    def needs_edges(self) -> bool:
        return takes_graphs(self.estimator)

    def _fit_thresholds(self, task: Classification) -> None:
        groups, nodes = task.observed.groups, task.validation
        assert groups is not None
        scores = self._positive_scores(task.graph)
        labels = nodes.rows, nodes.labels == task.positive, nodes.weights
        curves = thresholds.make_curves(scores, groups.codes, *labels)
        gain = thresholds.gains(curves, self.scoring == "balanced_accuracy")
        skill = thresholds.gains(curves, balanced=True)
        known = [group for group in curves if group != UNKNOWN]

        free = {group: int(gain[group].argmax()) for group in known}
        parity, opportunity = self._windows([curves[group] for group in known], list(free.values()))
        enough = sum(skill[group][place] for group, place in free.items()) / 4
        slack = 0.0
        while True:
            chosen = thresholds.search_windows(curves, gain, parity + slack, opportunity + slack)
            if slack > 1 or sum(skill[group][place] for group, place in chosen.items()) >= enough:
                break
            slack = max(1.5 * slack, _LEAST_WINDOW)
        self.groups_ = groups.names[known]
        self.thresholds_ = np.array([curves[group].thresholds[chosen[group]] for group in known])
        pooled = thresholds.make_curves(scores, np.zeros_like(groups.codes), *labels)
        best = thresholds.gains(pooled, self.scoring == "balanced_accuracy")[0].argmax()
        self.default_threshold_ = float(pooled[0].thresholds[best])

        self.gap_met_ = not slack or min(parity, opportunity) + slack <= self.max_gap
        if not self.gap_met_:
            warnings.warn(
                f"Only a nearly constant rule keeps the gaps within max_gap={self.max_gap}, so the "
                f"bound was widened by {slack:.3f}. Try constraint='delta_sp' or 'delta_eo'.",
                GapNotMetWarning,
                stacklevel=3,
            )
        if np.isinf(self.thresholds_[0]) and len(set(self.thresholds_)) == 1:
            self._warn_of_constant("scoring='balanced_accuracy'")

    def _windows(self, curves: list[thresholds.Curve], places: list[int]) -> tuple[float, float]:
        """How far apart the groups' selection rates, and their true positive rates, may be."""

        def noise(rates: list[float], sizes: list[int]) -> float:
            """Two standard errors of the difference between the two least certain groups."""
            rate = np.clip(np.mean(rates), 0.02, 0.98)
            return 2 * float(
                np.sqrt(sum(rate * (1 - rate) / n for n in sorted(filter(None, sizes))[:2]))
            )

        pairs = list(zip(curves, places, strict=True))
        sizes = [curve.n_nodes for curve in curves]
        least = max(_LEAST_WINDOW, 0.5 / min(sizes))  # a small group's rate moves in large steps
        parity = self.max_gap - noise([c.selection_rates[at] for c, at in pairs], sizes)
        labels = [curve.n_positive_labels for curve in curves]
        # Equalising true positive rates exactly costs much accuracy, so half the bound stays open.
        margin = abs(self.max_gap - noise([c.true_positive_rates[at] for c, at in pairs], labels))
        opportunity = max(margin, self.max_gap / 2)
        return (
            1 if self.constraint == "delta_eo" or self.max_gap == 1 else max(parity, least),
            1 if self.constraint == "delta_sp" or self.max_gap == 1 else max(opportunity, least),
        )

    def _positive_scores(self, graph: Graph) -> np.ndarray:
        column = list(self.estimator_.classes_).index(self.pos_label_)
        return self.estimator_.predict_proba(self._input(graph.observed))[:, column].astype(float)

    def predict_proba(self, G: Any) -> np.ndarray:
        """The inner model's probabilities, which the thresholds do not change."""
        graph = self.validate_graph(G, reset=False).observed
        return self.estimator_.predict_proba(self._input(graph))

    def predict(self, G: Any) -> np.ndarray:
        """The class of each selected node, by its group's threshold. G must have groups."""
        check_is_fitted(self)
        if len(self.groups_) and is_plain(G):
            raise ValueError(_NEEDS_GROUPS)
        graph = self.validate_graph(G, reset=False).observed
        if not len(self.groups_):
            return self.estimator_.predict(self._input(graph))
        if graph.groups is None:
            raise ValueError(_NEEDS_GROUPS)
        cuts = np.append(self.thresholds_, self.default_threshold_)
        is_positive = self._positive_scores(graph) > cuts[graph.groups.codes_in(self.groups_, "s")]
        positive = self.classes_.tolist().index(self.pos_label_)
        return self.classes_[np.where(is_positive, positive, 1 - positive)]

    def __sklearn_tags__(self) -> GraphTags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        if inner.classifier_tags is not None:
            tags.classifier_tags = inner.classifier_tags
        return tags


_NEEDS_GROUPS = "FairThresholdClassifier decides by group, and G has none. Pass Graph(X, A, s)."
