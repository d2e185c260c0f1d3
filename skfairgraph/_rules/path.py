"""Choosing a rule: a path from the most accurate one through ever tighter bounds.

The path does not depend on the bound that was asked for, which only says where to stop. So a
tighter bound never gives a wider gap on the nodes that set the rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils.seeds import private_generator
from ..metrics._confusion import RATIO
from .evaluation import Evaluator, Trial, differences
from .scores import Rule
from .shrinkage import Shrinkage, estimate_shrinkage
from .solver import Solver

# The bounds that the path solves for, each three quarters of the last, down to half a point and
# then zero. Those above 1 are for the ratio, which is on a log scale.
_LEVELS = [*(2.5 * 0.75 ** np.arange(23)), 0.0]
_MAX_SOLVES = 4  # for one bound
# Between two solutions, rules are tried until neighbours' gaps differ by less than this, and by
# less than this share of the bound; an interval is halved at most so many times.
_RESOLUTION, _RELATIVE_RESOLUTION, _MAX_HALVINGS = 0.0005, 0.03, 7
# A rule aims inside the bound by its margin of error, so that the bound can be proven. Where that
# leaves little or nothing, closing the last of a gap that is mostly noise would cost much and prove
# nothing. So this share of the margin stays open, but never more than this share of the bound.
OPEN_MARGIN, _OPEN_BOUND = 0.4, 0.75
# What is left of a gap may be within the noise of a handful of nodes. Closing it would then do next
# to nothing for new ones, so at most this much score is paid for each point of it. Where standard
# errors are under five points the bound is kept at any price, unless there are several classes:
# those have more rates than shifts, so that no rule can take out all of their noise.
_PRICE_OF_NOISE, _SMALL_ERROR = 0.3, 0.05
_NEARBY = np.linspace(0.1, 1, 60)  # in logits: from one of a tree's scores to several
_PATH_POINTS = 25  # enough for a picture
_LEAST_SKILL = 0.2  # a rule with less than this share of the best one's skill is nearly constant


@dataclass(frozen=True, eq=False)
class Choice:
    """A rule on the path, with what its verdict needs."""

    trial: Trial
    shrinkage: Shrinkage
    design_effects: np.ndarray
    is_widened: bool = False  # only a nearly constant rule would have been within the bound
    path: tuple[tuple[float, float], ...] = ()  # the gap and accuracy of rules up to this one

    @cached_property
    def margins(self) -> np.ndarray:
        """How far the interval reaches above each difference between two groups."""
        return self.trial.intervals(self.design_effects)[1] - differences(self.trial.values)

    @cached_property
    def expected(self) -> np.ndarray:
        """Each difference after shrinkage, and less the rounding that a whole node makes."""
        return (
            differences(self.trial.values - self.shrinkage.amount)
            - self.trial.steps * self.shrinkage.reliability / 2
        )

    @cached_property
    def left_open(self) -> np.ndarray:
        """The part of a gap that is not worth closing.

        A proof needs every gap, so the widest margin sets it for all.
        """
        margins, is_ratio = self.margins, self.trial.is_ratio
        of_ratios, of_gaps = (
            np.fmax.reduce(margins, axis=2, keepdims=True, where=each, initial=0)
            for each in (is_ratio, ~is_ratio)
        )
        return OPEN_MARGIN * np.where(is_ratio, of_ratios, of_gaps)

    def aims(self, limits: np.ndarray) -> np.ndarray:
        """How far each group's value may be above each other's."""
        return np.maximum(limits - self.margins, np.minimum(self.left_open, _OPEN_BOUND * limits))

    def excess(self, limits: np.ndarray) -> float:
        """How far the bounds would have to widen for every difference to be within its aim."""
        margins, expected = self.margins, self.expected
        proven = differences(self.trial.values) + margins
        aimed_at = np.where(expected <= self.left_open, expected / _OPEN_BOUND, np.inf)
        needed = np.minimum(proven, aimed_at)
        return _largest(needed - limits)

    def is_better_than(self, later: "Choice", limits: np.ndarray) -> bool:
        """Whether a fairer rule would only close noise, and cost too much for that."""
        hits, totals = self.trial.tally
        variances = np.where(self.trial.is_ratio, 1 / (hits + 1), 0.25 / (totals + 1))  # at most
        errors = np.sqrt(variances[:, None] + variances)
        if len(self.trial.evaluator.labels) == 1:
            # The allowance grows from none at five points to one standard error at ten.
            errors = 2 * np.maximum(errors - _SMALL_ERROR, 0)
        if not errors.any() or (self.expected > self.aims(limits) + errors).any():
            return False
        closed = _largest(self.expected - limits) - _largest(later.expected - limits)
        return self.trial.utility - later.trial.utility > _PRICE_OF_NOISE * closed


def _largest(values: np.ndarray) -> float:
    return float(np.fmax.reduce(values, axis=None, initial=-np.inf))


def best_rule(evaluator: Evaluator, *, is_calibrated: bool) -> Trial:
    """The rule that maximises the goal's score, with no regard to gaps.

    The scores are weighted by the goal already, so calibrated ones need no shift.
    """
    scores = evaluator.scores
    shifts = np.zeros((len(scores.membership), evaluator.goal.n_classes))
    trial = evaluator.evaluate(Rule(np.eye(len(scores.logits))[0], shifts), [])
    if not is_calibrated:
        solver, no_gaps = Solver(evaluator, []), np.empty((evaluator.n_groups, 0))
        for _ in range(3 * _MAX_SOLVES):  # each has a limited reach
            trial = evaluator.evaluate(solver.solve(trial.rule, no_gaps, no_gaps), [])
            if solver.has_converged:
                break
    return trial


def choose(evaluator: Evaluator, start: Rule, bounds: dict[str, float]) -> Choice:
    """The first rule on the path whose gaps are within their aims, or else the closest."""
    first = evaluator.evaluate(start, evaluator.columns(list(bounds)))
    limits = np.array([bounds[each.gap] for each in first.columns])
    solver = Solver(evaluator, first.columns)
    closest = _choice_of(first, solver)
    least_excess, least_skill = closest.excess(limits), _LEAST_SKILL * first.skill
    is_widened, path = False, [_point(first)]
    for choice in _walk(closest, limits, solver, least_skill) if least_excess > 0 else ():
        is_too_costly = closest.is_better_than(choice, limits)
        if choice.trial.skill < least_skill:
            is_widened = not is_too_costly
            continue
        if (excess := choice.excess(limits)) < least_excess and not is_too_costly:
            closest, least_excess = choice, excess
            path.append(_point(choice.trial))
        if excess <= 0:
            break
    is_widened = is_widened and _largest(closest.expected - limits) > 0
    kept = np.unique(np.linspace(0, len(path) - 1, _PATH_POINTS).round().astype(int))
    return replace(closest, is_widened=is_widened, path=tuple(path[at] for at in kept))


def _point(trial: Trial) -> tuple[float, float]:
    """The widest bounded gap, or ΔSP where only the ratio is bounded, and the accuracy."""
    gaps = ({each.gap for each in trial.columns} - {RATIO}) or {"delta_sp"}
    return _largest(np.array([*map(trial.confusion.gap, gaps)])), trial.confusion.accuracy()


def _choice_of(trial: Trial, solver: Solver) -> Choice:
    return Choice(trial, estimate_shrinkage(trial, solver), trial.evaluator.design_effects(trial))


def _walk(
    choice: Choice, limits: np.ndarray, solver: Solver, least_skill: float
) -> Iterator[Choice]:
    """The rules after the first, until the bounds solved for are half of those asked for."""
    evaluator, columns = choice.trial.evaluator, choice.trial.columns
    for level in (each for each in _LEVELS if each >= limits.min() / 2):
        levels = limits - limits.min() + level
        for number in range(_MAX_SOLVES):  # each is anchored at what the one before really gave
            if choice.excess(levels) <= 0:
                break
            last, values = choice, choice.trial.values - choice.shrinkage.amount
            trial = evaluator.evaluate(
                solver.solve(last.trial.rule, values, last.aims(levels)), columns
            )
            resolution = _RESOLUTION + _RELATIVE_RESOLUTION * level
            for step in _between(
                last, _choice_of(trial, solver), solver, resolution, _MAX_HALVINGS
            ):
                yield step
                if step.trial.skill < least_skill:
                    break  # the next solve starts from the last useful rule
                choice = step
            if choice is last or (solver.has_converged and number):
                break
        if evaluator.is_coarse and choice.excess(levels) > 0:
            useful = (each for each in _nearby(choice, solver) if each.trial.skill >= least_skill)
            best = min(
                [choice, *useful],
                key=lambda each: (max(each.excess(levels), 0), -each.trial.utility),
            )
            if best is not choice:
                choice = best
                yield choice


def _nearby(choice: Choice, solver: Solver) -> Iterator[Choice]:
    """Rules with other shifts. The solver smooths the scores, and so steps over coarse ones."""
    trial, rng = choice.trial, private_generator()
    n_groups, n_classes = trial.rule.shifts.shape
    for distance in _NEARBY:
        # Most of a step is common to all groups, since that leaves the gaps much as they are.
        step = rng.standard_normal(n_classes) + rng.standard_normal((n_groups, n_classes)) / 4
        rule = Rule(trial.rule.mixture, trial.rule.shifts + distance * step)
        other = trial.evaluator.evaluate(rule, trial.columns)
        yield Choice(other, estimate_shrinkage(other, solver), choice.design_effects)


def _between(
    first: Choice, last: Choice, solver: Solver, resolution: float, n_halvings: int
) -> Iterator[Choice]:
    """Rules in small steps from just after the first to the last."""
    change = np.abs(last.expected - first.expected) - last.trial.steps
    if not n_halvings or not (change > resolution).any():
        yield last
        return
    rule = Rule(*map(_midway, first.trial.rule, last.trial.rule))
    trial = last.trial.evaluator.evaluate(rule, last.trial.columns)
    effects = _midway(first.design_effects, last.design_effects)  # these take a pass over the edges
    middle = Choice(trial, estimate_shrinkage(trial, solver), effects)
    yield from _between(first, middle, solver, resolution, n_halvings - 1)
    yield from _between(middle, last, solver, resolution, n_halvings - 1)


def _midway(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first + second) / 2
