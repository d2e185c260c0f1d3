"""What every task has: a graph, labelled nodes to train on, and others to validate on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor, nn

from .._graph import Graph
from .._graph.data import GraphData

if TYPE_CHECKING:
    from ..nn import Batch


@dataclass(frozen=True, eq=False)
class Nodes:
    """Labelled nodes: their rows in the whole graph, their labels and their weights."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def __getitem__(self, key: Any) -> "Nodes":
        return Nodes(self.rows[key], self.labels[key], self.weights[key])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_weighted(self) -> bool:
        return bool(self.weights.min() != self.weights.max())

    @classmethod
    def joined(cls, parts: list["Nodes"]) -> "Nodes":
        fields = zip(*((each.rows, each.labels, each.weights) for each in parts), strict=True)
        return cls(*map(np.concatenate, fields))


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """What a network is trained to predict. A method reads it as ``trainer.task``.

    That of a classifier is a :class:`Classification`. A regressor has its own.

    Attributes
    ----------
    graph : Graph
        The whole graph.
    train, validation
        The labelled nodes, each with the arrays ``rows``, ``labels`` and ``weights``.
    is_split_by_user : bool
        Whether the validation nodes were passed to ``fit``, and not held out by it.

    Examples
    --------
    >>> batch = next(trainer.labelled_batches())
    >>> trainer.task.loss(trainer.network(batch), batch).backward()
    """

    graph: Graph
    train: Nodes
    validation: Nodes
    is_split_by_user: bool

    @abstractmethod
    def start_head(self, head: nn.Module) -> None:
        """Set a new head to the best prediction that ignores the features."""

    @abstractmethod
    def losses(self, output: Tensor, y: Tensor) -> Tensor:
        """The loss of each node, given the network's output and the labels."""

    def loss(self, output: Tensor, batch: "Batch") -> Tensor:
        """The mean of the :meth:`losses` for ``batch.y``, each times its ``batch.weights``."""
        if batch.y is None:
            raise ValueError("This batch has no labels. Take it from trainer.labelled_batches().")
        return self.losses(output, batch.y).dot(batch.weights) / len(output)

    @abstractmethod
    def make_scorer(self, nodes: Nodes, gap_weight: float) -> Callable[[Tensor], dict[str, float]]:
        """A function from the network's output for these nodes to figures, with a ``"score"``."""

    @property
    def edited(self) -> GraphData:
        """The graph to learn from."""
        return self.graph.data

    @property
    def observed(self) -> GraphData:
        """The graph to validate on."""
        return self.graph.observed.data

    @property
    def n_groups(self) -> int:
        """The number of groups, which is zero for a graph without any."""
        return self.observed.n_groups

    @property
    def has_groups(self) -> bool:
        """Whether there are two groups to compare."""
        return self.observed.has_groups

    def groups_of(self, rows: np.ndarray) -> np.ndarray:
        """The observed group codes of these nodes."""
        return self.observed.groups_of(rows)
