"""How much of what held-out nodes show is luck, which a rule must not chase."""

from typing import NamedTuple

import numpy as np

from .evidence import Trial
from .scores import Rule
from .solver import Solver

# With this many nodes in a rate, their count weighs as much as what the probabilities predict.
_HALF_WEIGHT_NODES = 100
_RARE = 0.05  # a rate nearer to 0 or 1 than this would seem so precise as to outweigh all others
_LEAST_SPREAD = 0.01  # groups are never taken to be quite alike, so that large ones are believed
_MOST_LUCK = 3.0  # standard errors; a group that stands out by more really does


class Luck(NamedTuple):
    """What new nodes are not expected to repeat of a trial's values, by group and column."""

    amount: np.ndarray
    trust: np.ndarray  # the share of a value's sampling error that is left without it


def estimate_luck(trial: Trial, solver: Solver) -> Luck:
    """Small groups shrink toward the others, and few labels toward the probabilities."""
    luck, trust = np.zeros(trial.values.shape), np.ones(trial.values.shape)
    if len({each.rate for each in trial.columns}) > 1:
        # Luck in a single gap is cheap to close. Where two pull against each other, it is not.
        luck, trust = _against_probabilities(trial)
    # A single difference cannot show how much differences vary.
    has_many = _over_classes(trial, np.maximum(trial.is_measured.sum(axis=0) - 1, 0)) > 1
    if has_many.any():
        luck, trust = np.where(has_many, _against_other_groups(trial, solver), (luck, trust))
    return Luck(np.nan_to_num(luck), trust)


def _against_probabilities(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    """Compare each rate with the one that the probabilities of all the group's nodes predict."""
    scores, totals = trial.evidence.scores, trial.tally[1]
    expected, trust = trial.values.copy(), np.ones(totals.shape)
    for place, column in enumerate(trial.columns):
        if column.rate != "selection_rate":
            chances = column.chances(scores.probabilities)
            hits, total = (
                np.bincount(scores.groups + 1, each, len(totals) + 1)[1:]
                for each in (chances * (trial.decisions == column.label), chances)
            )
            expected[:, place] = hits / (total + 1e-12)
            trust[:, place] = _weight(totals[:, place])
    return (1 - trust) * (trial.values - expected), trust


def _against_other_groups(trial: Trial, solver: Solver) -> tuple[np.ndarray, np.ndarray]:
    """Empirical Bayes, from how far the groups differ under one rule, beyond what luck explains."""
    evidence, rule = trial.evidence, trial.rule
    shifts = np.tile(evidence.scores.membership.mean(axis=1) @ rule.shifts, (len(rule.shifts), 1))
    common = evidence.judge(Rule(rule.mixture, shifts), trial.columns)
    hits, totals = (each * common.is_measured for each in common.tally)
    rate = (hits.sum(axis=0) + 0.5) / (totals.sum(axis=0) + 1)
    usual = rate.clip(_RARE, 1 - _RARE)
    precisions = totals / np.where(common.is_ratio, (1 - usual) / usual, usual * (1 - usual))
    deviations = np.nan_to_num(common.values - np.where(common.is_ratio, np.log(rate), rate))
    # DerSimonian and Laird's estimate of the variance of the groups' true values.
    total = precisions.sum(axis=0) + 1e-12
    freedom = (common.is_measured.sum(axis=0) - 1).clip(0)
    surplus = _over_classes(trial, (precisions * deviations**2).sum(axis=0) - freedom)
    # Less its own standard error, since groups that differ by luck alone are better left alone.
    surplus -= np.sqrt(2 * _over_classes(trial, freedom))
    scale = _over_classes(trial, total - (precisions**2).sum(axis=0) / total) + 1e-12
    between = surplus.clip(0) / scale + _LEAST_SPREAD**2
    trust = 1 - 1 / (1 + between * precisions)
    most = _MOST_LUCK / np.sqrt(precisions + 1e-12)
    # What a group's own shift changes is counted on its few nodes too, and the smooth model helps.
    after, before = (
        solver.values(solver.rates(solver.decisions(each.rule))) for each in (trial, common)
    )
    surprise = (trial.values - common.values) - (after - before)
    luck = np.clip((1 - trust) * deviations, -most, most)
    return luck + (1 - _weight(totals)) * surprise, trust


def _weight(n_nodes: np.ndarray) -> np.ndarray:
    return n_nodes / (n_nodes + _HALF_WEIGHT_NODES)


def _over_classes(trial: Trial, values: np.ndarray) -> np.ndarray:
    """For each column, the sum over all the columns of its rate."""
    n_classes = len(trial.evidence.labels)
    return values.reshape(-1, n_classes).sum(axis=1).repeat(n_classes)
