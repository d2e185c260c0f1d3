"""What the held-out nodes show of a rule: its groups' rates, and how sure their differences are."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._tasks.classes import argmax_of_rows
from ..metrics._confusion import GAP_RATES, RATIO, Confusion, judged_classes, ratio
from ..metrics._dependence import Dependence
from ..metrics._intervals import bonferroni_alpha, difference_intervals
from .goal import Goal
from .scores import Rule, Scores

# The intervals must hold at once in 95 runs of 100. They are taken at this level because the same
# nodes set the rule, which so fits some of their noise, and because a fold's model stands in for
# the average of all. "Is the verdict true?" in docs/results.md has the simulation that checks it.
CONFIDENCE = 0.99
_NODES_PER_SCORE = 20  # scores that more nodes share are coarse; an empirical choice
_FEW_SCORES = 200  # with more, one score moves a rate by under half a point
MIN_GROUP = 10  # a rate over fewer nodes says next to nothing, and moves no rule


class Column(NamedTuple):
    """One rate of one class, which a bounded gap compares between groups."""

    gap: str
    rate: str
    label: int

    def node_weights(self, probabilities: np.ndarray) -> np.ndarray:
        """Each node's probability of being one that the rate is taken over."""
        if self.rate == "selection_rate":
            return np.ones(probabilities.shape[1])
        chances = probabilities[self.label]
        return chances if self.rate == "true_positive_rate" else 1 - chances


def differences(values: np.ndarray) -> np.ndarray:
    """Each group's value less each other's, of shape (groups, groups, columns)."""
    return values[:, None] - values


class Evaluator:
    """Evaluates rules on held-out nodes, in tables of a row for each group and some ``Column``s."""

    def __init__(self, scores: Scores, goal: Goal) -> None:
        self.scores, self.goal, self.n_groups = scores, goal, len(scores.group_sizes)
        self.labels = range(goal.n_classes)[judged_classes(goal.positive)]
        self.count = Confusion.counter(
            scores.groups,
            scores.labels,
            n_groups=self.n_groups,
            n_classes=goal.n_classes,
            positive=goal.positive,
        )
        self.base_rates = scores.probabilities.mean(axis=1).clip(1e-9)
        self.gains = goal.class_gains(scores.probabilities)

    def columns(self, gaps: list[str]) -> list[Column]:
        rates = {**GAP_RATES, RATIO: GAP_RATES["delta_sp"]}
        return [Column(gap, rate, at) for gap in gaps for rate in rates[gap] for at in self.labels]

    def evaluate(self, rule: Rule, columns: list[Column]) -> "Trial":
        """The outcome of a rule, which is first moved to the selection rate if there is one."""
        logits, goal = rule.apply(self.scores.logits, self.scores.membership), self.goal
        if goal.selection_rate is not None and goal.positive is not None:
            others = np.delete(logits, goal.positive, axis=0).max(axis=0)
            step = np.zeros(goal.n_classes)
            step[goal.positive] = -_cut(logits[goal.positive] - others, goal.selection_rate)
            rule, logits = Rule(rule.mixture, rule.shifts + step), logits + step[:, None]
        return Trial(self, columns, rule, argmax_of_rows(logits))

    def design_effects(self, trial: "Trial") -> np.ndarray:
        """How much links and clusters widen each variance, of shape (groups, groups, columns)."""
        estimates = (
            self._dependence.design_effects(each.rate, each.label, trial.decisions)
            for each in trial.columns
        )
        return np.dstack([each.at(trial.alpha) for each in estimates])

    @cached_property
    def is_coarse(self) -> bool:
        """Whether many nodes share each score, as in the leaves of one tree."""
        n_distinct = len(np.unique(np.ptp(self.scores.logits[0], axis=0)))
        return n_distinct < min(len(self.scores) / _NODES_PER_SCORE, _FEW_SCORES)

    @cached_property
    def _dependence(self) -> Dependence:
        scores = self.scores
        return Dependence(scores.ties, scores.rows, scores.groups, scores.labels, self.n_groups)


def _cut(margins: np.ndarray, share: float) -> float:
    """A value between two margins, above which lies as nearly that share as ties allow."""
    place = int(np.clip(round((1 - share) * len(margins)), 0, len(margins) - 1))
    value = np.partition(margins, place)[place]
    is_below, is_above = margins < value, margins > value
    # Halfway to the next margin, which is taken to be at most 2 away, as there may be none.
    if abs(is_above.mean() - share) < abs(1 - is_below.mean() - share):
        return float(value + margins.min(where=is_above, initial=np.inf).clip(max=value + 2)) / 2
    return float(value + margins.max(where=is_below, initial=-np.inf).clip(min=value - 2)) / 2


@dataclass(frozen=True, eq=False)
class Trial:
    """One rule's decisions on the held-out nodes."""

    evaluator: Evaluator
    columns: list[Column]
    rule: Rule
    decisions: np.ndarray

    @cached_property
    def confusion(self) -> Confusion:
        return self.evaluator.count(self.decisions)

    @cached_property
    def tally(self) -> tuple[np.ndarray, np.ndarray]:
        """The numerator and the denominator of each rate."""
        rates = [each.rate for each in self.columns[:: len(self.evaluator.labels)]]
        hits, totals = zip(*map(self.confusion.tally, rates), strict=True)
        return np.hstack(hits), np.hstack(totals)

    @property
    def is_measured(self) -> np.ndarray:
        return self.tally[1] >= MIN_GROUP

    @property
    def is_ratio(self) -> np.ndarray:
        return np.array([each.gap == RATIO for each in self.columns])

    @cached_property
    def values(self) -> np.ndarray:
        """The rates, as logarithms for the ratio, and NaN for a group too small to measure."""
        rates = np.where(self.is_measured, ratio(*self.tally), np.nan)
        return np.where(self.is_ratio, np.log(rates + 1e-9), rates)

    @cached_property
    def steps(self) -> np.ndarray:
        """For each pair of groups, how far one node moves the difference of their values."""
        steps = 1 / np.maximum(np.where(self.is_ratio, *self.tally), 1)
        return np.maximum(steps[:, None], steps)

    def intervals(self, design_effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends for each group's value less each other's, of shape (groups, groups, columns)."""
        return difference_intervals(*self.tally, self.alpha, design_effects, self.is_ratio)

    @cached_property
    def alpha(self) -> float:
        return bonferroni_alpha(self.tally[1], CONFIDENCE)

    @cached_property
    def predicted_shares(self) -> np.ndarray:
        """For each class, the share of the nodes that are given it."""
        return self.confusion.counts.sum(axis=(0, 1)) / len(self.decisions)

    @cached_property
    def correct_shares(self) -> np.ndarray:
        """For each class, the expected share of the nodes that are given it and belong to it.

        Probabilities are less noisy than labels, and the unlabelled nodes have them too.
        """
        probabilities = self.evaluator.scores.probabilities
        own = np.take_along_axis(probabilities, self.decisions[None], axis=0)[0]
        return np.bincount(self.decisions, own, len(probabilities)) / len(self.decisions)

    @property
    def utility(self) -> float:
        """The expected score."""
        return float(self.evaluator.gains @ self.correct_shares)

    @property
    def is_constant(self) -> bool:
        return np.count_nonzero(self.predicted_shares) == 1

    @property
    def skill(self) -> float:
        """The expected balanced accuracy above that of chance. A constant rule has none."""
        base_rates = self.evaluator.base_rates
        return float(np.mean(self.correct_shares / base_rates) - 1 / len(base_rates))
