"""Shrinkage of the groups' rates, so that a rule does not fit the held-out nodes' noise."""

from typing import NamedTuple

import numpy as np

from .evaluation import Trial
from .scores import Rule
from .solver import Solver

# With this many nodes in a rate, their count weighs as much as what the probabilities predict.
_HALF_WEIGHT_NODES = 100
_RARE = 0.05  # a rate nearer to 0 or 1 than this would seem so precise as to outweigh all others
_LEAST_SPREAD = 0.01  # of the groups' true rates. At zero even a huge group would shrink entirely
_MOST_SHRINKAGE = 3.0  # in standard errors, so that a group that really stands out still does


class Shrinkage(NamedTuple):
    """How a trial's values are shrunk, by group and column."""

    amount: np.ndarray  # the part of each value that new nodes are not expected to repeat
    reliability: np.ndarray  # the weight that the counted value keeps, from 0 to 1


def estimate_shrinkage(trial: Trial, solver: Solver) -> Shrinkage:
    """Small groups shrink toward the others, and few labels toward the probabilities."""
    amount, reliability = np.zeros(trial.values.shape), np.ones(trial.values.shape)
    if len({each.rate for each in trial.columns}) > 1:
        # Noise in a single gap is cheap to close. Where two pull against each other, it is not.
        amount, reliability = _against_probabilities(trial)
    # A single difference cannot show how much differences vary.
    has_many = _over_classes(trial, np.maximum(trial.is_measured.sum(axis=0) - 1, 0)) > 1
    if has_many.any():
        amount, reliability = np.where(
            has_many, _against_other_groups(trial, solver), (amount, reliability)
        )
    return Shrinkage(np.nan_to_num(amount), reliability)


def _against_probabilities(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    """Compare each rate with the one that the probabilities of all the group's nodes predict."""
    scores, totals = trial.evaluator.scores, trial.tally[1]
    expected, reliability = trial.values.copy(), np.ones(totals.shape)
    for place, column in enumerate(trial.columns):
        if column.rate != "selection_rate":
            weights = column.node_weights(scores.probabilities)
            hits, total = (
                np.bincount(scores.groups + 1, each, len(totals) + 1)[1:]
                for each in (weights * (trial.decisions == column.label), weights)
            )
            expected[:, place] = hits / (total + 1e-12)
            reliability[:, place] = _weight(totals[:, place])
    return (1 - reliability) * (trial.values - expected), reliability


def _against_other_groups(trial: Trial, solver: Solver) -> tuple[np.ndarray, np.ndarray]:
    """Empirical Bayes, from how far the groups differ under one rule, beyond their noise."""
    evaluator, rule = trial.evaluator, trial.rule
    shifts = np.tile(evaluator.scores.membership.mean(axis=1) @ rule.shifts, (len(rule.shifts), 1))
    common = evaluator.evaluate(Rule(rule.mixture, shifts), trial.columns)
    hits, totals = (each * common.is_measured for each in common.tally)
    rate = (hits.sum(axis=0) + 0.5) / (totals.sum(axis=0) + 1)
    usual = rate.clip(_RARE, 1 - _RARE)
    precisions = totals / np.where(common.is_ratio, (1 - usual) / usual, usual * (1 - usual))
    deviations = np.nan_to_num(common.values - np.where(common.is_ratio, np.log(rate), rate))
    # DerSimonian and Laird's estimate of the variance of the groups' true values.
    total = precisions.sum(axis=0) + 1e-12
    freedom = (common.is_measured.sum(axis=0) - 1).clip(0)
    surplus = _over_classes(trial, (precisions * deviations**2).sum(axis=0) - freedom)
    # Less its own standard error, since groups that differ by noise alone are better left alone.
    surplus -= np.sqrt(2 * _over_classes(trial, freedom))
    scale = _over_classes(trial, total - (precisions**2).sum(axis=0) / total) + 1e-12
    between = surplus.clip(0) / scale + _LEAST_SPREAD**2
    reliability = 1 - 1 / (1 + between * precisions)
    most = _MOST_SHRINKAGE / np.sqrt(precisions + 1e-12)
    # The effect of a group's own shift is counted on its few nodes too, so it is shrunk toward what
    # the solver's smooth model predicts.
    after, before = (
        solver.values(solver.rates(solver.decisions(each.rule))) for each in (trial, common)
    )
    residual = (trial.values - common.values) - (after - before)
    amount = np.clip((1 - reliability) * deviations, -most, most)
    return amount + (1 - _weight(totals)) * residual, reliability


def _weight(n_nodes: np.ndarray) -> np.ndarray:
    return n_nodes / (n_nodes + _HALF_WEIGHT_NODES)


def _over_classes(trial: Trial, values: np.ndarray) -> np.ndarray:
    """For each column, the sum over all the columns of its rate."""
    n_classes = len(trial.evaluator.labels)
    return values.reshape(-1, n_classes).sum(axis=1).repeat(n_classes)
