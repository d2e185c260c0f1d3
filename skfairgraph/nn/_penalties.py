"""Penalties on the gaps between groups, as losses that autograd differentiates."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from .._tasks.classes import Classification
from ..metrics._confusion import judged_classes
from ._adam import FusedLoss
from ._batches import Batch
from ._gap_gradients import (
    cross_entropy_gradient,
    decision_gaps,
    make_strata,
    probability_gaps,
)
from ._sampling import OPPORTUNITY_ROWS, PARITY_ROWS, stratified_samples
from ._trainer import Trainer

# A rate over n nodes has the weight n / (n + 30): at 30 its standard error is already nine points.
_HALF_WEIGHT_NODES = 30
# With n training labels the gradient is scaled by 1.25 n / (n + 90). A few labels give the loss
# little to hold against the penalty, which at full strength would then end in a constant. The two
# numbers were set on synthetic graphs and on the benchmarks' validation nodes.
_FULL_STRENGTH, _HALF_STRENGTH_LABELS = 1.25, 90


class GapPenalty(ABC):
    """A penalty on the gaps of a classifier, on a graph with groups."""

    def __init__(self, trainer: Trainer) -> None:
        task = trainer.task
        if not (isinstance(task, Classification) and task.has_groups):
            raise ValueError(
                f"{type(self).__name__} needs a classifier, and groups to compare. Where "
                "trainer.task.has_groups is false, train without it."
            )
        self._network, self._task = trainer.network, task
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
        value, gradient = self._measure(_probabilities(logits.detach().t()), judged)
        return _WithGradient.apply(logits, value, gradient)


def penalised_loss(
    trainer: Trainer, batch: Batch, penalty: GapPenalty | None = None, lam: float = 1.0
) -> FusedLoss:
    """``task.loss(logits, batch) + lam * penalty(logits, batch)``, for a faster ``Adam.step``.

    Its gradient is compiled, so nothing can be added to it. Its ``terms()`` are the ``loss`` and
    the ``penalty``.

    Parameters
    ----------
    trainer : Trainer
        The trainer of a classifier.
    batch : Batch
        A batch of labelled nodes.
    penalty : ProbabilityGaps or DecisionGaps, default=None
        None leaves the cross-entropy alone.
    lam : float, default=1.0
        The weight of the penalty.

    Examples
    --------
    >>> from skfairgraph.nn import ProbabilityGaps, penalised_loss
    >>> batch = next(trainer.labelled_batches())
    >>> loss = penalised_loss(trainer, batch, ProbabilityGaps(trainer))
    >>> trainer.optimiser(trainer.network).step(loss)
    >>> list(loss.terms())
    ['loss', 'penalty']
    """
    judged = batch if penalty is None else penalty._next_batch(batch)
    logits, backward = trainer._forward(batch, None if judged is batch else judged)
    probabilities, gaps = _probabilities(logits), 0.0
    gradient = cross_entropy_gradient(probabilities, *batch._labels_as_arrays)
    if penalty is not None:
        last = np.s_[:, -len(judged.nodes) :]  # the penalty's nodes follow the labelled ones
        gaps, of_gaps = penalty._measure(np.ascontiguousarray(probabilities[last]), judged)
        gradient[last] += lam * of_gaps

    def terms() -> dict[str, Any]:
        loss = trainer.task.loss(logits.t()[: len(batch.nodes)], batch)
        return {"loss": loss, "penalty": gaps}

    return FusedLoss(partial(backward, gradient), terms)


class ProbabilityGaps(GapPenalty):
    """ΔSP + ΔEO in the mean probabilities of a labelled batch: Eq. 17 of the FairEST paper.

    Parameters
    ----------
    trainer : Trainer
        The trainer of a classifier, on a graph with groups.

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

    This is the default penalty of :class:`~skfairgraph.FairGNNClassifier`. It is this package's
    own, and :class:`ProbabilityGaps` is the FairEST paper's. Gaps in mean probability can close
    while those in decisions stay open, and they reward a drift to one class. This penalty pushes
    each group in proportion to how far its rate of decisions is from the groups' mean. ΔSP is taken
    over all nodes of known group, and ΔEO over the training nodes. Training swings about the
    solution, so use it with ``Schedule(averages=True)``.

    Parameters
    ----------
    trainer : Trainer
        The trainer of a classifier, on a graph with groups.

    Examples
    --------
    >>> from skfairgraph.nn import DecisionGaps
    >>> penalty, batch = DecisionGaps(trainer), next(trainer.labelled_batches())
    >>> penalty(trainer.network(batch), batch).backward()
    """

    def __init__(self, trainer: Trainer) -> None:
        super().__init__(trainer)
        trainer.reads_all_groups = True
        task, classes, groups = self._task, self._classes, range(self._task.n_groups)
        codes, train = task.groups_of(task.graph.nodes), task.train

        # Parity needs no labels, so it takes all nodes. Opportunity takes the training nodes.
        members = [np.flatnonzero(codes == group) for group in groups]
        by_class = [train.rows[train.labels == label] for label in classes]
        positives = [rows[codes[rows] == group] for rows in by_class for group in groups]
        samples, strata = stratified_samples(
            [(members, PARITY_ROWS), (positives, OPPORTUNITY_ROWS)], trainer.rng
        )
        # The strata of kind 0 are for parity. Those of each later kind are one class's positives.
        kinds, group_codes = np.divmod(strata, len(groups))
        labels = np.array([-1, *classes])[kinds]
        self._strata = make_strata(group_codes, kinds == 0, labels, classes, len(groups))
        raw = trainer.network.reads_raw_batches
        self._batches = trainer.observed_reader.cycle(samples, trainer.rng, raw=raw)

        sizes = np.array([len(rows) for rows in members + positives]).reshape(-1, len(groups))
        # As the rates are: (judged classes, selection and true positive rate, groups).
        sizes = np.stack(np.broadcast_arrays(sizes[:1], sizes[1:]), axis=1)
        self._rate_weights = np.ascontiguousarray(sizes / (sizes + _HALF_WEIGHT_NODES))
        self._recent = np.zeros(sizes.shape)  # a running average of the distances from the mean
        self._odds = np.exp(task.logit_shift).astype(np.float32)
        self._strength = _FULL_STRENGTH * len(train) / (len(train) + _HALF_STRENGTH_LABELS)

    def _next_batch(self, batch: Batch) -> Batch:
        return next(self._batches)

    def _measure(self, probabilities: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        gaps, gradient = decision_gaps(
            probabilities, self._odds, self._strata, self._rate_weights, self._recent
        )
        return gaps, self._strength * gradient


class MeanGaps:
    """The variance of the groups' mean outputs, from a new sample of all nodes in each update.

    Each group's distance from the mean is first shortened by its standard error. Many small groups
    would otherwise differ by luck, and only a constant would satisfy the penalty.
    """

    def __init__(self, trainer: Trainer) -> None:
        trainer.reads_all_groups = True
        task, reader = trainer.task, trainer.observed_reader
        codes = task.groups_of(task.graph.nodes)
        members = [np.flatnonzero(codes == group) for group in np.unique(codes[codes >= 0])]
        samples, groups = stratified_samples([(members, PARITY_ROWS)], trainer.rng)
        self._network = trainer.network
        self._batches = reader.cycle(samples, trainer.rng, raw=self._network.reads_raw_batches)
        sizes = np.array([len(rows) for rows in members])
        self._shares, self._groups = reader.tensor(sizes / sizes.sum()), reader.tensor(groups)
        self._counts = reader.tensor(np.bincount(groups).astype(float))

    def __call__(self) -> Tensor:
        """The penalty of one update."""
        output = self._network(next(self._batches))[:, 0]
        means = torch.zeros_like(self._counts).index_add(0, self._groups, output) / self._counts
        noise = output.detach().std() / self._counts.sqrt()
        distances = (means - self._shares.dot(means)).abs()
        return self._shares.dot((distances - noise).relu().square())


def _probabilities(logits: Tensor) -> np.ndarray:
    """The softmax of logits that have a row for each class."""
    return logits.softmax(dim=0).numpy(force=True)


class _WithGradient(torch.autograd.Function):
    """A number whose gradient for the logits is known already."""

    @staticmethod
    def forward(context: Any, logits: Tensor, value: float, gradient: np.ndarray) -> Tensor:
        context.gradient = torch.from_numpy(gradient.T).to(logits.device)
        return logits.new_full((), value)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.gradient * gradients[0], None, None
