"""The base of the classifiers that turn scores into decisions within a bound."""

import warnings
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._base.classifier import GraphClassifier
from .._graph import Graph
from .._graph.data import GraphData
from .._graph.operators import degrees
from .._models.running import one_thread
from .._tasks.classes import Classification
from .._tasks.folds import NO_FOLD, Fold
from .._tasks.reading import read_classification
from .._utils.arguments import argument
from .._utils.params import Rules, settings_of
from ..exceptions import (
    CostlyBoundWarning,
    GapNotMetWarning,
    OtherPopulationWarning,
    SelectionRateWarning,
)
from ..metrics._ties import Ties
from .by_fold import ByFold, averaging_misleads
from .evaluation import Evaluator, Trial
from .frontier import describe_prices, frontier, share_of_gain_lost
from .goal import GOAL_RULES, Goal
from .held_out import HeldOut, fingerprint, held_out_again, held_out_of
from .path import Choice, best_rule, choose
from .scores import Rule, Scores
from .verdict import give_verdict

_CALLER = 5  # the stack level of the user, above fit or with_rule
# How far averaging the folds may move a gap, as a share of its margin of error. The intervals have
# room for the first; the second is for a verdict that claims nothing.
_DRIFT_IF_MET, _DRIFT = 0.25, 0.5
_MORE_ISOLATED = 0.2  # a graph with this much more of its nodes alone is of another population
_COSTLY = 0.5  # a bound that costs more than this share of the gain over chance gets a warning
_FEW_NODES = 10  # fewer newcomers may all be alone by chance
_RATE_TOLERANCE = 0.02  # a selection rate that ties put further off than this gets a warning


class BoundedClassifier(GraphClassifier):
    """Sets a rule on held-out scores, and gives the verdict on it.

    A subclass fits its models on folds, and sets its first rule on what ``_note_folds`` returns. It
    writes ``description_``, and the methods that are not implemented here. The last three of those
    are only for ``explain``.
    """

    parameter_rules: ClassVar[Rules] = GOAL_RULES
    max_gap: float
    min_ratio: float | None
    selection_rate: float | None
    costs: Any
    seed_: int

    @property
    def gaps_(self) -> pd.DataFrame:
        check_is_fitted(self)
        columns = ["value", "low", "high"]
        return pd.DataFrame.from_dict(self.gap_intervals_, "index", float, columns)

    @property
    def gap_met_(self) -> bool:
        return self.verdict_ == "met"

    @property
    def frontier_(self) -> pd.DataFrame:
        return pd.DataFrame(self.rule_scores_)

    def with_rule(
        self,
        G: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        validation: Any = None,
        groups: Any = None,
        **parameters: Any,
    ) -> Self:
        """A copy with another bound, rate or cost, and its verdict. No model is trained again.

        Parameters
        ----------
        G, y, sample_weight, validation, groups
            Either the arguments of ``fit`` again, or nodes that it had no labels of. The model
            recognises the graph of its fit, and refuses a mixture of both. It cannot recognise
            its training nodes in another graph, where they would flatter the verdict.
        **parameters
            New values of ``max_gap``, ``constraint``, ``min_ratio``, ``selection_rate``, ``costs``
            or ``scoring``.

        Returns
        -------
        classifier
        """
        view = self.validate_graph(G, reset=False)
        if others := sorted(set(parameters) - set(GOAL_RULES)):
            raise ValueError(
                f"with_rule changes {', '.join(GOAL_RULES)}. To change {others[0]}, fit again."
            )
        if not self.fingerprint_:
            raise ValueError("This model is from a file that predates with_rule. Fit it again.")
        model = deepcopy(self).set_params(**parameters)
        model._check_parameters()
        task = read_classification(
            view, y, sample_weight, validation, 0, self.pos_label_, self.seed_
        )
        if task.classes.tolist() != self.classes_.tolist():
            raise ValueError(
                f"y has the classes {task.classes.tolist()}, and the model was fitted on "
                f"{self.classes_.tolist()}."
            )
        if model._goal(task).bounds and not task.has_groups:
            raise ValueError("G has no groups to compare. Pass Graph(X, A, s), or max_gap=1.")
        held_out = held_out_again(
            task, view, groups, lambda: self._make_folds(task, view, groups), self.fingerprint_
        )
        model._set_rule(task, held_out)
        return model

    def _make_folds(self, task: Classification, view: Graph, groups: Any) -> list[Fold]:
        """The folds, which must come out the same when ``with_rule`` makes them again."""
        raise NotImplementedError

    def _predict_by_fold(
        self, task: Classification, held_out: HeldOut
    ) -> tuple[HeldOut, list[ByFold]]:
        """The nodes that are to set the rule, and each model's predictions for them."""
        raise NotImplementedError

    def _fit_rule(
        self, task: Classification, held_out: HeldOut, predictions: list[np.ndarray], fold: int
    ) -> tuple[Trial, Choice | None]:
        """Keep a rule for the models of this fold or, at NO_FOLD, all. ``_choose`` gives it."""
        raise NotImplementedError

    def _decide(self, predictions: list[np.ndarray], graph: Graph) -> np.ndarray:
        """The position of each node's class, by the kept rule."""
        raise NotImplementedError

    def _before_rule(self, G: Any) -> np.ndarray:
        """The probabilities that the rule starts from."""
        raise NotImplementedError

    def _after_common_rule(self, probabilities: np.ndarray) -> np.ndarray:
        """Those probabilities after the part of the rule that takes no account of groups."""
        raise NotImplementedError

    def _moved_by_group(self, G: Any, probabilities: np.ndarray) -> np.ndarray:
        """How far the rest of the rule moves each node toward each class."""
        raise NotImplementedError

    def _read_task(
        self, view: Graph, y: Any, sample_weight: Any, validation: Any, pos_label: Any
    ) -> Classification:
        task = read_classification(view, y, sample_weight, validation, 0, pos_label, self.seed_)
        self._goal(task)  # refuses what does not suit these classes, before any training
        self.classes_ = task.classes
        self.pos_label_ = None if task.positive is None else task.classes[task.positive]
        return task

    def _goal(self, task: Classification) -> Goal:
        return settings_of(Goal, self, n_classes=len(task.classes), positive=task.positive)

    def _note_folds(
        self, task: Classification, view: Graph, groups: Any, folds: list[Fold]
    ) -> HeldOut:
        """Remember the folds for ``with_rule``, and return the nodes that may set the rule."""
        self.fingerprint_ = fingerprint(task, folds)
        return held_out_of(task, view, groups, folds)

    @one_thread()
    def _set_rule(self, task: Classification, held_out: HeldOut) -> None:
        """Fit the rule and give its verdict, for the folds' average unless that would mislead."""
        held_out, predictions = self._predict_by_fold(task, held_out)
        own, graph = [each.held_out() for each in predictions], task.graph[held_out.nodes.rows]
        plain, choice = self._fit_rule(task, held_out, own, NO_FOLD)
        self._note_verdict(task, held_out, choice)
        trial, margins = (choice.trial, choice.margins) if choice else (plain, np.empty(0))
        tolerances = margins * (_DRIFT_IF_MET if self.gap_met_ else _DRIFT)
        if averaging_misleads(
            trial, tolerances, predictions, lambda each: self._decide(each, graph)
        ):
            # The first fold's models then predict alone, and only its nodes can vouch for them.
            is_kept = np.all([np.isin(each.folds, (0, NO_FOLD)) for each in predictions], axis=0)
            own, held_out = [each.values[0, is_kept] for each in predictions], held_out[is_kept]
            plain, choice = self._fit_rule(task, held_out, own, 0)
            self._note_verdict(task, held_out, choice)
            trial = choice.trial if choice else plain
        self.rule_path_ = np.reshape(choice.path if choice else [], (-1, 2))
        self.rule_scores_ = frontier(plain, trial, self.verdict_ != "missed")
        self.isolated_share_ = _isolated_share(task.observed)
        self._warn(plain, trial)

    def _choose(
        self,
        task: Classification,
        held_out: HeldOut,
        logits: np.ndarray,
        membership: np.ndarray,
        probabilities: np.ndarray,
        *,
        is_calibrated: bool,
    ) -> tuple[Rule, Trial, Choice | None]:
        """The rule to keep, the trial of the best rule with no bound, and the choice under one.

        The three arrays are as in ``Scores``.
        """
        goal, nodes, data = self._goal(task), held_out.nodes, task.observed
        sizes = np.zeros(0, int) if data.groups is None else data.groups.sizes
        known = nodes.labels, task.groups_of(nodes.rows), nodes.rows
        is_bounded = bool(goal.bounds) and task.has_groups
        ties = Ties()
        if is_bounded:
            ties = Ties.of(data, held_out.clusters, model_reads_links=self.needs_edges())
        scores = Scores(logits, membership, probabilities, *known, ties, sizes)
        evaluator = Evaluator(scores, goal)
        plain = best_rule(evaluator, is_calibrated=is_calibrated)
        if not is_bounded:
            return plain.rule, plain, None
        choice = choose(evaluator, plain.rule, goal.bounds)
        return choice.trial.rule, plain, choice

    def _note_verdict(self, task: Classification, held_out: HeldOut, choice: Choice | None) -> None:
        bounds, groups = self._goal(task).bounds, task.observed.groups
        self.gaps_in_sample_ = choice is not None
        # What the verdict is about, even if set_params changes the parameters afterwards.
        self.limits_ = {"max_gap": self.max_gap, "min_ratio": self.min_ratio}
        if choice is None or groups is None:
            self.verdict_ = "unproven" if bounds else "met"
            self.labels_needed_ = None
            self.gap_intervals_ = {name: [np.nan, 0.0, 1.0] for name in bounds}
            self.small_groups_ = []
            return
        n_labels = len(task.train) + (len(task.validation) if task.is_split_by_user else 0)
        self.verdict_, self.gap_intervals_, self.labels_needed_ = give_verdict(
            choice, bounds, n_labels
        )
        is_small = (groups.sizes > 0) & ~choice.trial.is_measured.all(axis=1)
        self.small_groups_ = groups.names[is_small].tolist()
        if self.gap_met_ and (is_small.any() or choice.trial.is_constant or not held_out.is_honest):
            self.verdict_ = "unproven"

    def _read_new_graph(self, G: Any) -> Graph:
        """The graph to predict on, with a warning if it lacks the links that the rule relied on."""
        graph = self.validate_graph(G, reset=False)
        if self.gaps_in_sample_ and self.needs_edges():
            data = graph.observed.data
            share, whose = _isolated_share(data), "this graph's"
            if data.origin.parent is not None and len(graph) >= _FEW_NODES:
                share, whose = float(np.mean(degrees(data.links)[graph.nodes] == 0)), "the new"
            if share > self.isolated_share_ + _MORE_ISOLATED:
                warnings.warn(
                    f"{share:.0%} of {whose} nodes have no links, where the rule was set on "
                    f"{self.isolated_share_:.0%}. The bound need not hold for them. Set it again "
                    "on nodes like these with with_rule, or fit without edges.",
                    OtherPopulationWarning,
                    stacklevel=3,
                )
        return graph

    def _describe(self, sentences: list[str]) -> str:
        """The sentences about the model, followed by any about its selection rate and costs."""
        parts = list(sentences)
        if self.selection_rate is not None:
            parts.append(f"It selects about {100 * self.selection_rate:g}% of the people.")
        if self.costs is not None:
            parts.append(
                "A false positive costs {:g}, and a false negative {:g}.".format(*self.costs)
            )
        return " ".join(parts)

    def _warn(self, plain: Trial, trial: Trial) -> None:
        goal, prices = trial.evaluator.goal, describe_prices(self.rule_scores_)
        if trial.is_constant:
            self._warn_of_constant(argument("scoring", "balanced_accuracy"), _CALLER + 1)
        if self.verdict_ == "missed":
            gaps = ", ".join(f"{name} {each[0]:.3f}" for name, each in self.gap_intervals_.items())
            warnings.warn(
                f"The bound is missed: no rule that is of any use keeps {goal.describe_bounds()}, "
                f"so it was widened to the closest one's: {gaps}. {prices}",
                GapNotMetWarning,
                stacklevel=_CALLER,
            )
        elif (lost := share_of_gain_lost(plain, trial)) > _COSTLY:
            warnings.warn(
                f"Keeping {goal.describe_bounds()} costs {lost:.0%} of the model's gain over "
                f"chance. {prices}",
                CostlyBoundWarning,
                stacklevel=_CALLER,
            )
        if goal.selection_rate is not None:
            rate = trial.predicted_shares[goal.positive]
            if abs(rate - goal.selection_rate) > _RATE_TOLERANCE + 1 / len(trial.decisions):
                warnings.warn(
                    f"So many nodes share one score that {rate:.1%} are selected, in place of "
                    f"{goal.selection_rate:.1%}. Rules are deterministic, and do not draw lots.",
                    SelectionRateWarning,
                    stacklevel=_CALLER,
                )


def _isolated_share(data: GraphData) -> float:
    return data.links.cache.get("isolated share", lambda: float(np.mean(degrees(data.links) == 0)))
