"""Each fold's predictions, and whether their average decides as they do.

A rule is set on each node's own fold, whose models never saw it, and is then applied to the average
of all folds. Mostly that changes little. But where the folds disagree, as on a large cell of equal
rows at the threshold, they act as a lottery, and their average sends the whole cell one way.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._tasks.folds import NO_FOLD
from .evaluation import Trial, differences

_RATE_DRIFT = 0.015  # the most that averaging may move a selection rate that was asked for


class ByFold(NamedTuple):
    """One model's predictions for the held-out nodes."""

    values: np.ndarray  # (folds + 1, nodes, columns); the last is their average, at NO_FOLD
    folds: np.ndarray  # the fold of each node, or NO_FOLD where none trained on it

    @property
    def n_folds(self) -> int:
        return len(self.values) - 1

    def held_out(self) -> np.ndarray:
        return self.values[self.folds, np.arange(len(self.folds))]

    def as_if_held_in(self, fold: int) -> np.ndarray:
        """What would have been seen if all nodes that have a fold had this one."""
        folds = np.where(self.folds == NO_FOLD, NO_FOLD, fold % self.n_folds)
        return self._replace(folds=folds).held_out()


def averaging_misleads(
    trial: Trial,
    tolerances: np.ndarray,
    predictions: list[ByFold],
    decide: Callable[[list[np.ndarray]], np.ndarray],
) -> bool:
    """Whether averaging the folds moves a difference between groups beyond its tolerance.

    It also misleads where it moves a selection rate that was asked for. The folds and their average
    both decide on all nodes, so that training flatters them alike.
    """
    n_folds, goal = max(each.n_folds for each in predictions), trial.evaluator.goal
    if n_folds == 1 or not (trial.columns or goal.selection_rate):
        return False
    inputs = [[each.as_if_held_in(fold) for each in predictions] for fold in range(n_folds)]
    inputs.append([each.values[NO_FOLD] for each in predictions])
    *folds, average = (replace(trial, decisions=decide(each)) for each in inputs)
    if goal.selection_rate is not None:
        of_folds = np.mean([each.predicted_shares for each in folds], axis=0)
        drift = average.predicted_shares - of_folds
        error = len(trial.decisions) ** -0.5 / 2  # the largest standard error of a share
        if abs(drift[goal.positive]) > _RATE_DRIFT + error:
            return True
    if not trial.columns:
        return False
    drift = average.values - np.mean([each.values for each in folds], axis=0)
    return bool((np.abs(differences(drift)) > tolerances).any())
