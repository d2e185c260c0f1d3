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
from .evidence import Trial, differences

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
    """Whether the average's differences between groups are further than this from the folds'.

    Both are taken on all nodes, so that what training on a node does is the same on both sides.
    """
    n_folds, goal = max(each.n_folds for each in predictions), trial.evidence.goal
    if n_folds == 1 or not (trial.columns or goal.selection_rate):
        return False
    inputs = [[each.as_if_held_in(fold) for each in predictions] for fold in range(n_folds)]
    inputs.append([each.values[NO_FOLD] for each in predictions])
    *folds, average = (replace(trial, decisions=decide(each)) for each in inputs)
    if goal.selection_rate is not None:
        drift = average.shares[1] - np.mean([each.shares[1] for each in folds], axis=0)
        if abs(drift[goal.positive]) > _RATE_DRIFT + len(trial.decisions) ** -0.5 / 2:
            return True
    if not trial.columns:
        return False
    drift = average.values - np.mean([each.values for each in folds], axis=0)
    return bool((np.abs(differences(drift)) > tolerances).any())
