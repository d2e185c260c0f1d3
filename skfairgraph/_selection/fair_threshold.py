"""Per-group thresholds over any classifier."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupShuffleSplit
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._base.tags import GraphTags, takes_graphs
from .._compose.fitting import steps_of
from .._compose.predicting import chosen_pos_label
from .._graph import Graph, is_plain
from .._graph.categories import UNKNOWN
from .._graph.data import GraphData
from .._models.candidates import (
    fit_candidate,
    input_for,
    probabilities_of,
    takes_label_columns,
    uses_groups,
)
from .._models.description import describe_blend, describe_model
from .._rules.bounded import BoundedClassifier
from .._rules.by_fold import ByFold
from .._rules.by_group import FLOOR, RankScale, calibrate, has_memorised, rules_of_groups
from .._rules.evaluation import Trial
from .._rules.held_out import HeldOut
from .._rules.path import Choice
from .._tasks.base import Nodes
from .._tasks.classes import Classification
from .._tasks.folds import Fold, make_folds
from .._tasks.splits import hold_out
from .._utils.params import Rules, having, real
from ..exceptions import OtherPopulationWarning
from .fair_gnn_cv import FairGNNClassifierCV

# An inner search looks for accuracy alone, so that fairness is paid for once.
_UNBOUNDED = {
    "max_gap": 1.0,
    "min_ratio": None,
    "selection_rate": None,
    "costs": None,
    "scoring": "accuracy",
    "infer_groups": False,
    "lams": [0],
}
_MANY_UNKNOWN = 0.05  # of the nodes; fewer without a group hardly move a gap
_NEEDS_GROUPS = "FairThresholdClassifier decides by group, and G has none. Pass Graph(X, A, s)."


class FairThresholdClassifier(MetaEstimatorMixin, BoundedClassifier):
    """A threshold for each group, so that the gaps of any classifier stay within a bound.

    **Deciding by group is unlawful in some settings**, among them much of lending and hiring.
    This estimator needs s to predict, and it treats two people with the same score differently by
    their group. Take legal advice before using it on people.

    The thresholds are deterministic, and are set on nodes that the inner model did not train on.
    With more than two classes, each group has a shift for each class.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``
        One that does not take graphs gets ``G.X``. A :class:`FairGNNClassifierCV` is fitted with
        no bound, and its folds set the thresholds, so that no label is lost to them.
    max_gap, constraint, min_ratio, selection_rate, costs, scoring
        As for :class:`FairGNNClassifierCV`.
    validation_fraction : float, default=0.3
        The share of the nodes that sets the thresholds, where ``fit`` gets no ``validation``. With
        a ``FrozenEstimator`` all nodes set them, so pass nodes that it was not trained on.
    pos_label : label, default=None
        The positive class. By default it is the inner model's, or else ``classes_[1]`` of two
        classes. With more classes and no ``pos_label``, the bound holds for each class.

    Attributes
    ----------
    estimator_ : classifier
        The fitted inner model, whose ``predict_proba`` this one gives.
    groups_, thresholds_ : ndarray
        With two classes, a node is positive if its probability exceeds its group's threshold. Both
        are empty after a fit without groups.
    default_threshold_ : float
        The common threshold, for a node whose group is unknown or was too small to measure.
    shifts_ : ndarray of shape (n_groups + 1, n_classes), or None
        With more classes, what each group, and last the common rule, adds to the log probabilities.
    verdict_, gaps_, gap_met_, labels_needed_, small_groups_, frontier_, rule_path_, description_
        As for :class:`FairGNNClassifierCV`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skfairgraph import FairThresholdClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(20_000, random_state=0)
    >>> model = FairThresholdClassifier(LogisticRegression(), max_gap=0.1, constraint="delta_sp")
    >>> model.fit(G[:5000], y[:5000]).verdict_
    'met'
    >>> model.with_rule(G[:5000], y[:5000], max_gap=0.01).verdict_
    'unproven'
    """

    allows_nan = allows_text = True  # the inner model decides
    parameter_rules: ClassVar[Rules] = {
        "estimator": having("fit", "predict_proba"),
        "validation_fraction": real(0, 1, ends="[)"),
    }

    def __init__(
        self,
        estimator: Any,
        *,
        max_gap: float = 0.02,
        scoring: str = "accuracy",
        constraint: str = "both",
        min_ratio: float | None = None,
        selection_rate: float | None = None,
        costs: Any = None,
        validation_fraction: float = 0.3,
        pos_label: Any = None,
    ) -> None:
        self.estimator = estimator
        self.max_gap = max_gap
        self.scoring = scoring
        self.constraint = constraint
        self.min_ratio = min_ratio
        self.selection_rate = selection_rate
        self.costs = costs
        self.validation_fraction = validation_fraction
        self.pos_label = pos_label

    def needs_edges(self) -> bool:
        return takes_graphs(self.estimator)

    def takes_label_columns(self, data: GraphData) -> bool:
        return takes_label_columns(self.estimator, data)

    def fit(
        self,
        G: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        validation: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the inner model, and then the thresholds on held-out nodes.

        The arguments are those of :meth:`FairGNNClassifierCV.fit`.
        """
        view, self.seed_ = self.validate_graph(G, reset=True), 0
        pos_label = chosen_pos_label(self.estimator) if self.pos_label is None else self.pos_label
        task = self._read_task(view, y, sample_weight, validation, pos_label)
        model = clone(self.estimator)
        _, last = steps_of(model)[-1]
        if isinstance(last, FairGNNClassifierCV):
            last.set_params(**_UNBOUNDED)
        if isinstance(model, FairGNNClassifierCV):
            others = {"sample_weight": sample_weight, "validation": validation, "groups": groups}
            self.estimator_ = model.fit(view, y, **others)
            folds = self._make_folds(task, view, groups)
        else:
            folds = self._make_folds(task, view, groups)
            ((train, held_out),) = folds
            # Held-out nodes may choose a checkpoint, which has next to no bearing on the gaps.
            split = replace(task, validation=held_out, is_split_by_user=train is not held_out)
            self.estimator_ = fit_candidate(model, split, train, None) if len(train) else model
        self._set_rule(task, self._note_folds(task, view, groups, folds))
        return self

    def _is_idle(self, task: Classification) -> bool:
        """Whether there is nothing for a rule to do."""
        return not task.has_groups and self.selection_rate is None and self.costs is None

    def _make_folds(self, task: Classification, view: Graph, groups: Any) -> list[Fold]:
        if isinstance(self.estimator, FairGNNClassifierCV):
            return self.estimator_._make_folds(task, view, groups)
        if task.is_split_by_user:
            return [Fold(task.train, task.validation)]
        if isinstance(self.estimator, FrozenEstimator):
            return [Fold(task.train[:0], task.train)]
        fraction = 0 if self._is_idle(task) else self.validation_fraction
        if groups is not None and fraction:
            splitter = GroupShuffleSplit(1, test_size=fraction, random_state=self.seed_)
            return make_folds(task, view, splitter, groups, self.seed_)
        return [Fold(*hold_out(task.train, fraction, self.seed_))]

    def _predict_by_fold(
        self, task: Classification, held_out: HeldOut
    ) -> tuple[HeldOut, list[ByFold]]:
        inner = self.estimator_
        if isinstance(inner, FairGNNClassifierCV):
            values = inner.estimator_._predict_by_fold(task.graph[held_out.nodes.rows])
            return held_out, [ByFold(values, held_out.folds)]

        def probabilities(nodes: Nodes) -> np.ndarray:
            return probabilities_of(inner, task.graph[nodes.rows], self.classes_)

        training, labelled = held_out.training, held_out.nodes[held_out.nodes.labels != UNKNOWN]
        if training is not None and not uses_groups(inner):
            own = [
                probabilities(each)[np.arange(len(each)), each.labels]
                for each in (training, labelled)
            ]
            if not has_memorised(*own):
                held_out = held_out.with_unlabelled(training.rows)
        values = np.array([probabilities(held_out.nodes)] * 2)  # one fold, which is its own average
        return held_out, [ByFold(values, held_out.folds)]

    def _fit_rule(
        self, task: Classification, held_out: HeldOut, predictions: list[np.ndarray], fold: int
    ) -> tuple[Trial, Choice | None]:
        (raw,), nodes = predictions, held_out.nodes
        if isinstance(self.estimator_, FairGNNClassifierCV):
            self.estimator_.fold_ = fold
        groups = task.observed.groups
        self.groups_ = groups.names[groups.sizes > 0] if groups and task.has_groups else np.empty(0)
        codes = self._codes(task.graph[nodes.rows])
        rules = rules_of_groups(codes, len(self.groups_))
        membership = rules.T.take(codes, axis=1)
        probabilities, scale = calibrate(raw, membership, nodes)
        gains = self._goal(task).class_gains(probabilities)

        is_binary, is_positive = len(gains) == 2, self.classes_ == self.pos_label_
        if is_binary:
            share = is_positive[np.argmax(gains[:, None] * probabilities, axis=0)].mean()
            rank_scale = RankScale(raw[:, is_positive.argmax()], scale, share)
            logits = np.outer(is_positive, rank_scale.scores)
        else:
            logits = np.ascontiguousarray((scale * np.log(raw + FLOOR) + np.log(gains)).T)

        arrays = logits[None], membership, probabilities
        rule, plain, choice = self._choose(task, held_out, *arrays, is_calibrated=False)
        shifts = rules @ rule.shifts
        self.thresholds_, self.default_threshold_, self.shifts_ = np.empty(0), np.nan, None
        if is_binary:
            thresholds = rank_scale.thresholds(shifts @ np.where(is_positive, -1, 1))
            self.thresholds_, self.default_threshold_ = thresholds[:-1], float(thresholds[-1])
        else:
            self.shifts_ = (shifts + np.log(gains)) / scale
        self.has_rule_ = not self._is_idle(task)
        return plain, choice

    def _decide(self, predictions: list[np.ndarray], graph: Graph) -> np.ndarray:
        (probabilities,), codes = predictions, self._codes(graph)
        if self.shifts_ is not None:
            return np.argmax(np.log(probabilities + FLOOR) + self.shifts_[codes], axis=1)
        positive = self.classes_.tolist().index(self.pos_label_)
        thresholds = self._all_thresholds[codes]
        return np.where(probabilities[:, positive] > thresholds, positive, 1 - positive)

    @property
    def _all_thresholds(self) -> np.ndarray:
        """With the default one last, where the code of an unknown group finds it."""
        return np.append(self.thresholds_, self.default_threshold_)

    def _before_rule(self, G: Any) -> np.ndarray:
        return self.predict_proba(G)

    def _after_common_rule(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities  # the common threshold moves, and they do not

    def _moved_by_group(self, G: Any, probabilities: np.ndarray) -> np.ndarray:
        codes = self._codes(self.validate_graph(G, reset=False))
        if self.shifts_ is not None:
            own, common = (np.log(probabilities + FLOOR) + self.shifts_[at] for at in (codes, -1))
            return softmax(own, axis=1) - softmax(common, axis=1)
        thresholds = self._all_thresholds.clip(0, 1)
        lowered = np.nan_to_num(thresholds[-1] - thresholds[codes])
        return np.outer(lowered, np.where(self.classes_ == self.pos_label_, 1, -1))

    def _codes(self, graph: Graph) -> np.ndarray:
        """The position of each node's group in ``groups_``, or -1."""
        groups = graph.observed.groups
        if not len(self.groups_):
            return np.full(len(graph), UNKNOWN)
        if groups is None:
            raise ValueError(_NEEDS_GROUPS)
        return groups.codes_in(self.groups_, "s")

    @property
    def description_(self) -> str:
        inner = self.estimator_
        if isinstance(inner, FairGNNClassifierCV):
            parts = [describe_blend(inner.estimator_)]
        else:
            parts = [f"The scores come from {describe_model(inner)}."]
        if len(self.groups_):
            parts.append(
                "It decides by group: each has a threshold of its own, so the bound covers "
                "only people whose group is known."
            )
        return self._describe(parts)

    def predict_proba(self, G: Any) -> np.ndarray:
        """The inner model's probabilities, which the thresholds do not change."""
        graph = self.validate_graph(G, reset=False)
        return probabilities_of(self.estimator_, graph, self.classes_)

    def predict(self, G: Any) -> np.ndarray:
        """The class of each selected node, by its group's threshold. G must have groups."""
        check_is_fitted(self)
        if len(self.groups_) and is_plain(G):
            raise ValueError(_NEEDS_GROUPS)
        graph = self.validate_graph(G, reset=False)
        if not self.has_rule_:
            return self.estimator_.predict(input_for(self.estimator_, graph.observed))
        unknown = np.mean(self._codes(self._read_new_graph(graph)) == UNKNOWN)
        if self.gaps_in_sample_ and unknown > _MANY_UNKNOWN:
            warnings.warn(
                f"{unknown:.0%} of these nodes have no known group, and get the common threshold. "
                "The bound does not hold for them. FairGNNClassifierCV needs no groups to predict.",
                OtherPopulationWarning,
                stacklevel=2,
            )
        probabilities = probabilities_of(self.estimator_, graph, self.classes_)
        return self.classes_[self._decide([probabilities], graph)]

    def __sklearn_tags__(self) -> GraphTags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        if inner.classifier_tags is not None:
            tags.classifier_tags = inner.classifier_tags
        return tags
