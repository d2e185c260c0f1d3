"""Penalties on the gaps ΔSP and ΔEO, as losses that autograd differentiates."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from ..metrics._confusion import judged_classes
from ._batches import Batch
from ._gap_gradients import add_cross_entropy, decision_gaps, make_strata, probability_gaps
from ._network import forward_both
from ._trainer import Trainer

# The nodes in one update. They measure a rate to about two points, and successive updates average.
_PARITY_ROWS, _OPPORTUNITY_ROWS = 1024, 512
_MIN_ROWS_A_GROUP = 32
_MAX_SAMPLES = 32  # as many as a reader keeps
# A rate over n nodes has the weight n / (n + 30): at 30 its standard error is already nine points.
_HALF_WEIGHT_NODES = 30
# With n training labels the gradient is scaled by 1.25 n / (n + 90). A few labels give the loss
# little to hold against the penalty, which at full strength would then end in a constant. The two
# numbers were set on synthetic graphs and on the benchmarks' validation nodes.
_FULL_STRENGTH, _HALF_STRENGTH_LABELS = 1.25, 90


class PenalisedLoss(NamedTuple):
    total: Tensor  # to step down
    loss: float
    penalty: float


class GapPenalty(ABC):
    """A penalty on the gaps of a classifier, on a graph with groups."""

    def __init__(self, trainer: Trainer) -> None:
        self._network, task = trainer.network, trainer.task
        self._classes = range(len(task.classes))[judged_classes(task.positive)]

    @abstractmethod
    def _next_batch(self, batch: Batch) -> Batch:
        """The nodes to take the penalty on, in an update on this batch of labelled nodes."""

    @abstractmethod
    def _measure(self, probabilities: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        """The penalty and its gradient for the logits. Both arrays have a row for each class."""

    def __call__(self, logits: Tensor, batch: Batch) -> Tensor:
        """The penalty of one update, given the logits for its batch of labelled nodes."""
        judged = self._next_batch(batch)
        logits = logits if judged is batch else self._network(judged)
        value, gradient = self._measure(np.exp(_log_probabilities(logits)), judged)
        return _WithGradient.apply(logits, value, gradient)

    def penalised_loss(self, batch: Batch, lam: float) -> PenalisedLoss:
        """``task.loss(logits, batch) + lam * penalty(logits, batch)``, in one faster step.

        It returns that ``total``, and its ``loss`` and ``penalty`` as numbers.
        """
        network, judged = self._network, self._next_batch(batch)
        logits = network(batch) if judged is batch else forward_both(network, batch, judged)
        logs = _log_probabilities(logits)
        probabilities = np.exp(logs)
        last = np.ascontiguousarray(probabilities[:, -len(judged.nodes) :])
        penalty, gradient = self._measure(last, judged)
        targets = batch.targets.numpy(force=True).T
        loss, gradient = add_cross_entropy(logs, probabilities, targets, float(lam), gradient)
        return PenalisedLoss(
            _WithGradient.apply(logits, loss + lam * penalty, gradient), loss, penalty
        )


class ProbabilityGaps(GapPenalty):
    """ΔSP + ΔEO in the mean probabilities of a labelled batch: Eq. 17 of the FairEST paper.

    Parameters
    ----------
    trainer : Trainer
        Of a classifier, on a graph with groups.

    Examples
    --------
    >>> from skfairgraph.nn import ProbabilityGaps
    >>> penalty, batch = ProbabilityGaps(trainer), next(trainer.labelled_batches())
    >>> logits = trainer.network(batch)
    >>> (trainer.task.loss(logits, batch) + 0.5 * penalty(logits, batch)).backward()
    """

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        self._strata: WeakKeyDictionary[Batch, tuple] = WeakKeyDictionary()

    def _next_batch(self, batch: Batch) -> Batch:
        return batch

    def _measure(self, probabilities: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        strata = self._strata.get(batch)
        if strata is None:
            groups, labels = batch.s.numpy(force=True), batch.y.numpy(force=True)
            strata = make_strata(groups, labels >= 0, labels, self._classes, batch.n_groups)
            self._strata[batch] = strata
        return probability_gaps(probabilities, strata)


class DecisionGaps(GapPenalty):
    """The gaps in the decisions on the observed graph, from a new sample of nodes in each update.

    Gaps in mean probability can close while those in decisions stay open, and they reward a drift
    to one class. This pushes each group in proportion to how far its rate of decisions is from
    the mean. ΔSP is taken over all nodes, and ΔEO over the training nodes. It swings about its
    solution, so use it with ``Schedule(averages=True)``.

    Parameters
    ----------
    trainer : Trainer
        Of a classifier, on a graph with groups.

    Examples
    --------
    >>> from skfairgraph.nn import DecisionGaps
    >>> penalty, batch = DecisionGaps(trainer), next(trainer.labelled_batches())
    >>> trainer.optimiser(trainer.network).step(penalty.penalised_loss(batch, lam=1).total)
    """

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        task, classes, trainer.reads_all_groups = trainer.task, self._classes, True
        codes, groups, train = task.observed.groups.codes, range(task.n_groups), task.train

        # Parity needs no labels, so it takes all nodes. Opportunity takes the training nodes.
        members = [np.flatnonzero(codes == group) for group in groups]
        by_class = [train.rows[train.labels == label] for label in classes]
        positives = [rows[codes[rows] == group] for rows in by_class for group in groups]
        samples, numbers = _stratified_samples(
            [(members, _PARITY_ROWS), (positives, _OPPORTUNITY_ROWS)], trainer.rng
        )
        kinds, group_codes = np.divmod(numbers, len(groups))
        labels = np.array([-1, *classes])[kinds]
        self._strata = make_strata(group_codes, kinds == 0, labels, classes, len(groups))
        raw = trainer.network.reads_raw_batches
        self._batches = trainer.observed_reader.cycle(samples, trainer.rng, raw=raw)

        sizes = np.array([len(rows) for rows in members + positives]).reshape(-1, len(groups))
        sizes = np.stack(np.broadcast_arrays(sizes[:1], sizes[1:]), axis=1)
        self._rate_weights = np.ascontiguousarray(sizes / (sizes + _HALF_WEIGHT_NODES))
        self._recent = np.zeros(sizes.shape)
        self._odds = np.exp(task.logit_shift).astype(np.float32)
        self._strength = _FULL_STRENGTH * len(train) / (len(train) + _HALF_STRENGTH_LABELS)

    def _next_batch(self, batch: Batch) -> Batch:
        return next(self._batches)

    def _measure(self, probabilities: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        gaps, gradient = decision_gaps(
            probabilities, self._odds, self._strata, self._rate_weights, self._recent
        )
        return gaps, self._strength * gradient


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


def _log_probabilities(logits: Tensor) -> np.ndarray:
    return logits.detach().t().log_softmax(dim=0).numpy(force=True)


class _WithGradient(torch.autograd.Function):
    """A number whose gradient for the logits is known already."""

    @staticmethod
    def forward(context: Any, logits: Tensor, value: float, gradient: np.ndarray) -> Tensor:
        context.gradient = torch.from_numpy(gradient.T).to(logits.device)
        return logits.new_full((), value)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.gradient * gradients[0], None, None
