"""The two fairness penalties of FairGNNClassifier."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .._nn.losses import contrast_weights, contrasts, soft_gaps
from ..metrics._confusion import judged_classes
from .classifier import Training

# From the logits of a training batch, and the number of its part, to the penalty.
Penalty = Callable[[Tensor, int], Tensor]

_PARITY_ROWS, _OPPORTUNITY_ROWS = 1024, 512  # in one update
_MIN_ROWS_A_GROUP = 32
_MAX_SAMPLES = 32
_HALF_TRUSTED = 30  # a rate over this many nodes gets half the weight
_FULL_PRESSURE = 0.04  # a group this far from the mean rate gets all of lam
_SHARPNESS = 2.0


def train_penalty(training: Training) -> Penalty:
    """Eq. 17 of the FairEST paper: the gaps in mean probability on the training batch."""
    task = training.task
    assert task.edited.groups is not None
    judged = judged_classes(task.positive)
    classes, weights = np.arange(len(task.classes))[judged, None], []
    for part in training.parts:
        is_class = part.labels == classes
        members = np.stack([np.ones_like(is_class), is_class], axis=1)
        groups = task.edited.groups.codes[part.rows]
        weights.append(
            training.reader.tensor(contrast_weights(members, groups, np.ones(task.n_groups)))
        )
    return lambda logits, part: soft_gaps(logits.softmax(dim=0)[judged], weights[part])


def graph_penalty(training: Training) -> Penalty:
    """Pressure on each group in proportion to how far its decisions are from the others'.

    Gaps in mean probability can close while the gaps in decisions stay open, and they reward a
    drift to one class. So the decisions set the pressure, and probabilities only pass it on.
    """
    task, reader, rng = training.task, training.reader, training.rng
    assert task.observed.groups is not None
    judged, groups = judged_classes(task.positive), np.arange(task.n_groups)
    classes = np.arange(len(task.classes))[judged]

    # Parity needs no labels, so it takes all nodes. Opportunity takes the training nodes.
    codes, train = task.observed.groups.codes, task.train
    everyone = [np.flatnonzero(codes == group) for group in groups]
    by_class = [train.rows[train.labels == label] for label in classes]
    deserving = [rows[codes[rows] == group] for rows in by_class for group in groups]
    samples, strata = _stratified_samples(
        [(everyone, _PARITY_ROWS), (deserving, _OPPORTUNITY_ROWS)], rng
    )
    # Stratum number = group + n_groups * (0 for parity, or 1 + the position of the class).
    kind, group_of_row = np.divmod(strata, len(groups))
    members = np.array([[kind == 0, kind == 1 + place] for place in range(len(classes))])
    sizes = np.array([len(rows) for rows in everyone + deserving]).reshape(-1, len(groups))
    sizes = np.stack(np.broadcast_arrays(sizes[:1], sizes[1:]), axis=1)
    trust = sizes / (sizes + _HALF_TRUSTED)
    weights = reader.tensor(contrast_weights(members, group_of_row, trust))
    # For two groups this makes each term, at full pressure, the gap between them.
    strength = reader.tensor(trust * 2 / len(groups))

    next_batch = reader.cycle(task.observed, samples, rng)
    recent = torch.zeros_like(strength)

    def penalty(*_: object) -> Tensor:
        logits = training.network(next_batch()[1]) + training.logit_shift
        scores = logits.detach()
        decisions = (scores[judged] == scores.amax(dim=0)).float()
        recent.lerp_(contrasts(decisions, weights), 0.5)
        pressure = (recent / _FULL_PRESSURE).clamp_(-1, 1).mul_(strength)
        prices = pressure.flatten(1).unsqueeze(1).bmm(weights.flatten(1, 2))
        return (logits * _SHARPNESS).softmax(dim=0)[judged].view(-1).dot(prices.view(-1))

    return penalty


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
