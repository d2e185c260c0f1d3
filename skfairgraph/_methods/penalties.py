"""The two fairness penalties of FairGNNClassifier."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._nn.batches import Batch
from .._nn.gap_gradients import decision_gaps, make_strata, probability_gaps
from ..metrics._confusion import judged_classes
from .classifier import Training

_PARITY_ROWS, _OPPORTUNITY_ROWS = 1024, 512  # in one update
_MIN_ROWS_A_GROUP = 32
_MAX_SAMPLES = 32
_HALF_TRUSTED = 30  # a rate over this many nodes gets half the weight
_MOST_STRENGTH, _HALF_STRENGTH = 1.25, 90  # half of it at this many training labels


class Penalty(NamedTuple):
    """``measure(probabilities, part)`` gives the penalty, and its gradient for the logits.

    It is taken on the nodes of ``next_batch()``, or else on that part of the training nodes.
    """

    measure: Callable[[np.ndarray, int], tuple[float, np.ndarray]]
    next_batch: Callable[[], Batch] | None = None


def _judged(training: Training) -> range:
    return range(len(training.task.classes))[judged_classes(training.task.positive)]


def train_penalty(training: Training) -> Penalty:
    """The published penalty: gaps in mean probability on the training nodes, as edited."""
    groups, classes = training.task.edited.groups, _judged(training)
    assert groups is not None
    strata = [
        make_strata(
            groups.codes[part.rows], part.labels >= 0, part.labels, classes, len(groups.names)
        )
        for part in training.parts
    ]
    # numba reads a plain tuple much faster than a named one.
    return Penalty(lambda probabilities, part: probability_gaps(probabilities, tuple(strata[part])))


def graph_penalty(training: Training) -> Penalty:
    """Gaps in the decisions on the observed graph, from a stratified sample in each update."""
    task, classes = training.task, _judged(training)
    assert task.observed.groups is not None
    codes, groups, train = task.observed.groups.codes, range(task.n_groups), task.train

    # Parity needs no labels, so it takes all nodes. Opportunity takes the training nodes.
    everyone = [np.flatnonzero(codes == group) for group in groups]
    by_class = [train.rows[train.labels == label] for label in classes]
    deserving = [rows[codes[rows] == group] for rows in by_class for group in groups]
    samples, numbers = _stratified_samples(
        [(everyone, _PARITY_ROWS), (deserving, _OPPORTUNITY_ROWS)], training.rng
    )
    kinds, group_codes = np.divmod(numbers, len(groups))
    labels = np.array([-1, *classes])[kinds]
    strata = tuple(make_strata(group_codes, kinds == 0, labels, classes, len(groups)))

    sizes = np.array([len(rows) for rows in everyone + deserving]).reshape(-1, len(groups))
    sizes = np.stack(np.broadcast_arrays(sizes[:1], sizes[1:]), axis=1)
    trust = np.ascontiguousarray(sizes / (sizes + _HALF_TRUSTED))
    odds, recent = training.logit_shift.exp().cpu().numpy().ravel(), np.zeros(trust.shape)
    next_sample = training.reader.cycle(task.observed, samples, training.rng)
    # A model can fit a few labels whatever else is asked of it, so they resist pressure less.
    strength = _MOST_STRENGTH * len(train) / (len(train) + _HALF_STRENGTH)

    def measure(probabilities: np.ndarray, part: int) -> tuple[float, np.ndarray]:
        gaps, gradient = decision_gaps(probabilities, odds, strata, trust, recent)
        return gaps, strength * gradient

    return Penalty(measure, lambda: next_sample()[1])


def _stratified_samples(
    budgets: list[tuple[list[np.ndarray], int]], rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Samples that between them cover the strata, and the stratum of each place in a sample."""
    strata, quotas = [], []
    for some, budget in budgets:
        for rows in some:
            strata.append(rng.permutation(rows))
            quotas.append(min(len(rows), max(budget // len(some), _MIN_ROWS_A_GROUP)))
    pairs = [(rows, quota) for rows, quota in zip(strata, quotas, strict=True) if quota]
    n_samples = min(_MAX_SAMPLES, max(-(-len(rows) // quota) for rows, quota in pairs))
    samples = np.hstack([np.resize(rows, (n_samples, quota)) for rows, quota in pairs])
    return list(samples), np.repeat(np.arange(len(strata)), quotas)
