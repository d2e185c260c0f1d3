"""Regression: its targets, head, loss and validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor, nn

from .base import Nodes, Task

# Labels are rounded to this many steps a deviation. Training would magnify the last digits, in
# which the same labels differ from one unit to another.
_STEPS = 2**13


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """A task whose labels are numbers in standard deviations, and whose output is one column.

    Attributes
    ----------
    mean, deviation : float
        A label is ``(y - mean) / deviation``.
    """

    mean: float
    deviation: float

    def start_head(self, head: nn.Module) -> None:
        for parameter in head.parameters():
            parameter.detach().zero_()

    def losses(self, output: Tensor, y: Tensor) -> Tensor:
        """Each node's squared error."""
        return (output[:, 0] - y).square()

    def make_scorer(self, nodes: Nodes, gap_weight: float) -> Callable[[Tensor], dict[str, float]]:
        """Minus the mean squared error. A gap among the few validation nodes is mostly noise."""

        def score(output: Tensor) -> dict[str, float]:
            errors = output[:, 0].numpy(force=True) - nodes.labels
            return {"score": -float(np.average(errors**2, weights=nodes.weights))}

        return score

    @property
    def holds_out(self) -> bool:
        """Whether the validation nodes are others than the training nodes."""
        return self.validation.rows is not self.train.rows

    def all_labelled(self) -> Nodes:
        """The nodes that ``fit`` may learn from. A user's validation nodes are not among them."""
        has_own_split = self.holds_out and not self.is_split_by_user
        return Nodes.joined([self.train, self.validation]) if has_own_split else self.train


def standardised(nodes: Nodes, mean: float, deviation: float) -> Nodes:
    """The nodes with their labels in standard deviations from the mean."""
    labels = (nodes.labels - mean) / (deviation or 1.0)
    return replace(nodes, labels=np.round(labels * _STEPS) / _STEPS)
