"""What a method has to work with during ``fit``."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
import torch
from torch import Tensor, nn

from .._graph.data import GraphData
from .._tasks.base import Nodes, Task
from .._tasks.classes import Classification
from .._tasks.logits import Head
from ._adam import Adam, backpropagate
from ._adversary import Adversary
from ._batches import Batch, RawBatch
from ._network import Network, forward_both
from ._reader import Reader
from ._sampling import split_rows
from ._shallow import Shallow, compile_shallow

BATCH_SIZE = 2048  # so that the cost of an update does not grow with the graph
_MAX_VALIDATION_NODES = 20_000  # accuracy then has a standard error of a third of a point


class Trainer:
    """The network, the task, batches and optimisers, for a method's ``make_epoch``.

    Attributes
    ----------
    task : Task
        What is predicted, with its loss.
    network : Network
        The network to train. It is on its device, and has a head that suits the task.
    reader, observed_reader : Reader
        The readers of the graph to learn from, and of the graph to validate on. They differ after
        a training-only edit, such as FairEST's.
    device : torch.device
        Where a method's own modules and tensors belong.
    rng : numpy.random.Generator
        The generator for a method's own draws. torch's generator is seeded too.
    batch_size : int or None
        The most labelled nodes in an update.
    shared : dict
        What ``make_epoch`` leaves for ``make_validation``. It goes when the fit ends.

    Examples
    --------
    >>> optimiser, batch = trainer.optimiser(trainer.network), next(trainer.labelled_batches())
    >>> optimiser.step(trainer.task.loss(trainer.network(batch), batch))
    """

    def __init__(
        self,
        task: Task,
        network: Network,
        *,
        learning_rate: float,
        weight_decay: float,
        batch_size: int | None,
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        if not hasattr(getattr(network, "encoder", None), "plan"):
            raise TypeError(
                "make_network must return a Network whose encoder is from make_encoder, or has a "
                "plan. To add layers after the encoder, subclass Network and override embed."
            )
        self.task, self.network, self.device, self.rng = task, network.to(device), device, rng
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.batch_size = batch_size
        self.reads_all_groups = False  # whether a loss has been taken over all nodes' groups
        self.shared: dict[str, Any] = {}
        self._parent: Trainer | None = None  # for a trainer that for_network made
        task.start_head(network.head)
        self.reader = self.observed_reader = self._fit_reader(task.observed)
        if task.edited is not task.observed:
            # An edit can move a column's mean far, so each version is scaled by its own.
            self.reader = self._fit_reader(task.edited)
        self._shallow = self._compile()

    def _compile(self) -> Shallow | None:
        """The compiled passes through the network, or None where they are left to torch."""
        task, n_train = self.task, len(self.task.train)
        if not isinstance(task, Classification):  # only its loss has a compiled gradient
            return None
        if not (self.reader._inputs.are_dense and self.observed_reader._inputs.are_dense):
            return None
        n_validation = min(len(task.validation), _MAX_VALIDATION_NODES)
        n_in_batch = min(n_train, self.batch_size or n_train)
        return compile_shallow(self.network, max(n_in_batch, n_validation))

    def _forward(self, batch: Batch, other: Batch | None = None) -> tuple[Tensor, Callable]:
        """One pass over one or two batches, in compiled code where the network has that.

        It returns the network's output transposed, with a row for each class, and a function from
        the gradient of that and some parameters to the gradients of those parameters.
        """
        network, shallow = self.network, self._shallow
        if shallow:
            return torch.from_numpy(shallow.forward(batch, other)), shallow.gradients_of
        output = network(batch) if other is None else forward_both(network, batch, other)

        def backward(gradient: np.ndarray, parameters: tuple[Tensor, ...]) -> list[Any]:
            return backpropagate(output, torch.from_numpy(gradient.T).to(output.device), parameters)

        return output.detach().t(), backward

    def _limit_threads(self) -> None:
        """Call it inside ``seeded``, which puts the caller's number of threads back."""
        if self._shallow:  # what is left to torch is too small for threads
            torch.set_num_threads(1)

    def _fit_reader(self, data: GraphData) -> Reader:
        reader = Reader.fit(data, self.network.encoder.plan, self.device)
        return replace(reader, skips_zeros=self.network._takes_shortcuts)

    def for_network(self, network: Network) -> "Trainer":
        """A trainer of another network on the same task, for a method with several fits in turn."""
        other = Trainer(
            self.task,
            network,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            batch_size=self.batch_size,
            device=self.device,
            rng=self.rng,
        )
        other._parent = self._parent or self
        return other

    def embed_all(self) -> Tensor:
        """Every node's embedding, without gradients. It leaves the network in evaluation mode."""
        network, nodes = self.network.eval(), np.arange(self.reader.data.n_nodes)
        with torch.no_grad():
            batches = self.reader.batches(nodes, raw=network.reads_raw_batches)
            return torch.cat([network.embed(batch) for batch in batches])

    def optimiser(self, *parts: nn.Module | Tensor) -> Adam:
        """An optimiser of these modules and parameters, at the estimator's rates."""
        lists = [[each] if isinstance(each, Tensor) else each.parameters() for each in parts]
        parameters = [parameter for each in lists for parameter in each]
        return Adam(parameters, self.learning_rate, self.weight_decay)

    def adversary(self) -> Adversary:
        """A new linear model that reads the group from the network's embedding."""
        model = Head(self.network.encoder.width, self.task.n_groups).to(self.device)
        return Adversary(model, self.optimiser(model))

    @overload
    def labelled_batches(self, *, raw: Literal[True]) -> Iterator[RawBatch]: ...
    @overload
    def labelled_batches(self, *, raw: bool = False) -> Iterator[Batch]: ...
    def labelled_batches(self, *, raw: bool = False) -> Iterator[Batch]:
        """Batches of the training nodes, without end.

        With ``raw``, or where the network ``reads_raw_batches``, each is a RawBatch.
        """
        nodes = _with_mean_weight_one(self.task.train)
        parts = [nodes[part] for part in split_rows(len(nodes), self.batch_size, self.rng)]
        labels = [self._labels(part) for part in parts]
        rng = None if self.batch_size is None else self.rng  # a full batch has all its edges
        return self.reader.cycle(
            [part.rows for part in parts], rng, raw=self._is_raw(raw), labels=labels
        )

    def group_batches(
        self, size: int = BATCH_SIZE, *, raw: bool = False, with_unknown: bool = False
    ) -> Iterator[Batch]:
        """Batches of all nodes of known group, labelled or not, without end.

        Each has at most ``size`` nodes, and ``with_unknown`` adds those whose group is unknown.
        The model's gaps on this graph are then in-sample, and an audit says so.
        """
        groups = self.task.edited.groups
        if groups is None or not self.task.has_groups:
            raise ValueError(
                "The graph has no groups to compare. Where trainer.task.has_groups is false, "
                "train without them: return super().make_epoch(trainer)."
            )
        (self._parent or self).reads_all_groups = True
        return self._cycle(np.flatnonzero(groups.known | with_unknown), size, raw)

    def node_batches(self, size: int = BATCH_SIZE, *, raw: bool = False) -> Iterator[Batch]:
        """Batches of all nodes, without end, for a loss that reads neither labels nor groups."""
        return self._cycle(np.arange(self.reader.data.n_nodes), size, raw)

    def _cycle(self, rows: np.ndarray, size: int, raw: bool) -> Iterator[Batch]:
        parts = [rows[part] for part in split_rows(len(rows), size, self.rng)]
        return self.reader.cycle(parts, self.rng, raw=self._is_raw(raw))

    @cached_property
    def validation_nodes(self) -> Nodes:
        """The validation nodes, or a sample of them where they are very many."""
        nodes = self.task.validation
        return nodes[split_rows(len(nodes), _MAX_VALIDATION_NODES, self.rng)[0]]

    def validation_batch(self, *, raw: bool = False) -> Any:
        """The ``validation_nodes`` on the observed graph. Their labels must enter no gradient."""
        nodes = _with_mean_weight_one(self.validation_nodes)
        return self.observed_reader.batch(nodes.rows, raw=self._is_raw(raw), **self._labels(nodes))

    def _labels(self, nodes: Nodes) -> dict[str, Tensor]:
        return {"y": self.reader.tensor(nodes.labels), "weights": self.reader.tensor(nodes.weights)}

    def _is_raw(self, raw: bool) -> bool:
        return raw or self.network.reads_raw_batches


def _with_mean_weight_one(nodes: Nodes) -> Nodes:
    return replace(nodes, weights=nodes.weights / nodes.weights.mean())
