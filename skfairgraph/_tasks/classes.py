"""Classification: its targets, head, loss and validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from sklearn.utils.class_weight import compute_class_weight
from torch import Tensor

from ..metrics._confusion import Confusion, defined_sum, roc_auc
from .base import Nodes, Task

# The validation nodes' class shares start from this many imagined nodes in the training shares,
# so that a handful of them cannot move the priors far.
_PRIOR_NODES = 10


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """A task whose labels are positions in ``classes``, and whose outputs are logits.

    Attributes
    ----------
    classes : ndarray
        The class labels.
    positive : int or None
        The position of the class that the gaps are about, or None where they are about each.
    balances_classes : bool
        Whether the weights give every class the same total.

    Examples
    --------
    >>> trainer.task.classes.tolist(), trainer.task.positive
    ([0, 1], 1)
    """

    classes: np.ndarray
    positive: int | None
    balances_classes: bool = False

    def start_head(self, head: Any) -> None:
        """Set a new head's bias to the logarithms of the training classes' shares."""
        totals = np.bincount(self.train.labels, self.train.weights, minlength=len(self.classes))
        logs = np.log(totals / totals.sum() + 1e-6)
        if getattr(head, "bias", None) is not None:
            head.bias.detach().copy_(torch.from_numpy(logs - logs.mean()))

    def losses(self, output: Tensor, y: Tensor) -> Tensor:
        """Each node's cross-entropy."""
        return -output.t().log_softmax(dim=0).gather(0, y.unsqueeze(0)).squeeze(0)

    def make_scorer(self, nodes: Nodes, gap_weight: float) -> Callable[[Tensor], dict[str, float]]:
        """A function from these nodes' logits to the checkpoint's score, and to its parts.

        The score is ACC + AUC + F1 − ``gap_weight`` × (ΔSP + ΔEO). At a weight of 1 it is the
        FairEST paper's.
        """
        count, shift = self.counter(nodes), torch.tensor(self.logit_shift[:, None]).float()

        def score(logits: Tensor) -> dict[str, float]:
            scores = (logits.t().cpu() + shift).log_softmax(dim=0).numpy()
            confusion = count(argmax_of_rows(scores))
            quality = {
                "accuracy": confusion.accuracy(),
                "roc_auc": roc_auc(nodes.labels, scores),
                "f1": confusion.f1(),
            }
            gaps = {name: confusion.gap(name) for name in ("delta_sp", "delta_eo")}
            return {
                "score": defined_sum(*quality.values()) - gap_weight * defined_sum(*gaps.values()),
                **quality,
                **gaps,
                "n_classes_predicted": int(np.count_nonzero(confusion.matrix.sum(axis=0))),
            }

        return score

    def counter(self, nodes: Nodes) -> Callable[[np.ndarray], Confusion]:
        """A function from the predicted codes of these nodes to their counts."""
        return Confusion.counter(
            self.groups_of(nodes.rows),
            nodes.labels,
            n_groups=self.n_groups,
            n_classes=len(self.classes),
            positive=self.positive,
            weights=nodes.weights if nodes.is_weighted else None,
        )

    @cached_property
    def logit_shift(self) -> np.ndarray:
        """What to add to the logits for a decision, where the training classes are out of share.

        Published splits train on balanced classes, and the validation nodes show the real ones.
        Whoever asks for balanced classes wants them balanced in the decisions too.
        """
        n_classes = len(self.classes)
        if self.balances_classes or not self.is_split_by_user:
            return np.zeros(n_classes)
        trained = np.bincount(self.train.labels, minlength=n_classes) / len(self.train)
        actual = np.bincount(self.validation.labels, minlength=n_classes) + _PRIOR_NODES * trained
        return np.log(np.maximum(actual / actual.sum(), 1e-12) / np.maximum(trained, 1e-12))

    def weighted_by_class(self, class_weight: Any) -> "Classification":
        """The task with its nodes' weights times those of an estimator's ``class_weight``."""
        if class_weight is None:
            return self
        is_balanced = class_weight == "balanced"

        def weigh(nodes: Nodes) -> Nodes:
            if is_balanced:
                totals = np.bincount(nodes.labels, nodes.weights)
                return replace(nodes, weights=nodes.weights / totals[nodes.labels])
            weights = compute_class_weight(class_weight, classes=self.classes, y=self.classes)
            return replace(nodes, weights=nodes.weights * weights[nodes.labels])

        train, validation = weigh(self.train), weigh(self.validation)
        return replace(self, train=train, validation=validation, balances_classes=is_balanced)


def argmax_of_rows(scores: np.ndarray) -> np.ndarray:
    """``argmax(axis=0)``, which NumPy is slow at for a few long rows."""
    best, peak = (scores[1] > scores[0]).astype(np.intp), scores[0]
    for row in range(2, len(scores)):
        peak = np.maximum(peak, scores[row - 1])
        np.putmask(best, scores[row] > peak, row)
    return best
