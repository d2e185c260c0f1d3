"""FairSIN: neutralise a node's group by adding what its neighbours of other groups look like."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from .._graph.data import GraphData, Links
from .._nn.adam import Adam, step_together
from .._nn.batches import Batch, Reader, split_rows
from .._nn.layers import Head
from .._nn.loop import Epoch, train
from .._nn.losses import cross_entropy
from .._params import BOOLEAN, Rules, integer, one_of, real
from ..metrics._homophily import count_neighbours
from .classifier import NetworkClassifier, Training

_NODES_AN_UPDATE = 1024
_PRETRAINING_STEPS = 200


class FairSINClassifier(NetworkClassifier):
    """A GNN on features to which those of heterogeneous neighbours are added.

    FairSIN (Yang, Liu, Yan and Shi, 2024) fits a small network M to predict, from a node's
    features, the mean features of its neighbours in other groups. It then classifies X + δ·M(X).

    Parameters
    ----------
    encoder : {"gcn", "gin", "sage"}, default="gcn"
        The backbone.
    variant : {"full", "F", "G"}, default="full"
        ``"full"`` trains M beside the classifier, and ``"F"`` before it. ``"G"`` has no M, and
        gives edges between groups the weight 1 + δ; it reads the groups of the graph that it
        predicts on, and leaves the edges of nodes without one as they are.
    delta : float or "auto", default="auto"
        The strength δ. Zero is the plain GNN. ``"auto"`` is 1, or for ``"G"`` the value at which
        edges between groups get the weight that they would have without homophily.
    estimator_steps, classifier_steps : int, default=20 and 10
        The updates of M (in the full variant), and of the classifier, in an epoch.
    discriminator_steps : int, default=0
        In the full variant, the updates in an epoch against a discriminator of the groups.
    oppose_discriminator, neutralise_to_predict : bool, default=True
        False gives the behaviour of the authors' code: the encoder helps the discriminator, and
        validation and prediction use X as it is.
    hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, patience, batch_size
        As for :class:`FairGNNClassifier`, whose attributes this model has too.
    gap_weight, validation_fraction, class_weight, pos_label, device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import FairSINClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(600, include_s=True, random_state=0)
    >>> model = FairSINClassifier(max_epochs=20, random_state=0).fit(G[:300], y[:300])
    >>> model.score(G[300:], y[300:]) > 0.65
    True
    """

    _makes_features_dense = True
    _rules: ClassVar[Rules] = {
        **NetworkClassifier._rules,
        **dict.fromkeys(["estimator_steps", "classifier_steps"], integer(1)),
        **dict.fromkeys(["oppose_discriminator", "neutralise_to_predict"], BOOLEAN),
        "variant": one_of("full", "F", "G"),
        "delta": real(0) | one_of("auto"),
        "discriminator_steps": integer(0),
    }

    def __init__(
        self,
        encoder: str = "gcn",
        *,
        variant: str = "full",
        delta: float | str = "auto",
        estimator_steps: int = 20,
        classifier_steps: int = 10,
        discriminator_steps: int = 0,
        oppose_discriminator: bool = True,
        neutralise_to_predict: bool = True,
        hidden_size: int = 16,
        n_layers: int = 1,
        dropout: float = 0.5,
        learning_rate: float = 0.01,
        weight_decay: float = 0.001,
        max_epochs: int = 100,
        patience: int | None = 30,
        batch_size: int | str | None = "auto",
        gap_weight: float = 1.0,
        validation_fraction: float = 0.2,
        class_weight: Any = None,
        pos_label: Any = None,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self._store(locals())

    def _needs_groups(self) -> bool:
        return self.delta != 0 or self.discriminator_steps > 0

    def _has_estimator(self) -> bool:
        return self.variant != "G" and self.delta != 0

    def _prepare(self, data: GraphData) -> GraphData:
        if self.variant != "G" or data.groups is None:
            return data

        def reweight() -> GraphData:
            delta = _balancing_delta(data) if self.delta == "auto" else self.delta
            A = data.links.A + np.float32(delta) * between_groups(data.links.A, data)
            return replace(data, links=Links(A, data.links.directed))

        return data.cache.get(("FairSIN-G", self.delta), reweight)

    def _make_network(self) -> Any:
        network, n_features, width = super()._make_network(), self.n_features_in_, self.hidden_size
        if self._has_estimator():
            last = nn.Linear(width, n_features)
            for weights in last.parameters():
                nn.init.zeros_(weights)  # X' is X until M has learned something
            hidden = nn.Linear(n_features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
            network.estimator = nn.Sequential(*hidden, last)
        return network

    def _neutralised(self, network: Any, reader: Reader, batch: Batch) -> Batch:
        delta = 1 if self.delta == "auto" else self.delta
        return reader.aggregate(batch._replace(x=batch.x + delta * network.estimator(batch.x)))

    def _batch_maker(
        self, network: Any, reader: Reader, data: GraphData, rows: np.ndarray
    ) -> Callable[[], Batch]:
        if not (self._has_estimator() and self.neutralise_to_predict):
            return super()._batch_maker(network, reader, data, rows)
        batch = reader.unaggregated().batch(data, rows)
        return lambda: self._neutralised(network, reader, batch)

    def _make_epoch(self, training: Training) -> Epoch:
        network, reader, task = training.network, training.edited_reader, training.task
        rates = self.learning_rate, self.weight_decay
        encoding, classifying = (
            Adam(network.encoder.parameters(), *rates),
            Adam(network.head.parameters(), *rates),
        )
        source = reader.unaggregated() if self._has_estimator() else reader
        next_labelled, estimate = training.labelled_batches(source), None
        opposing = [encoding]
        if self._has_estimator():
            opposing.append(Adam(network.estimator.parameters(), self.learning_rate, 1e-3))
            estimate = self._estimator_epoch(training, opposing[-1])

        def read(batch: Batch) -> Batch:
            return self._neutralised(network, reader, batch) if self._has_estimator() else batch

        n_rounds = self.discriminator_steps * (self.variant == "full" and task.has_groups)
        if n_rounds and task.edited.groups is not None:
            discriminator = Head(self.hidden_size, task.n_groups).to(reader.device)
            guessing = Adam(discriminator.parameters(), *rates)
            memberships = task.edited.groups.memberships()
            next_nodes = training.group_batches(memberships, _NODES_AN_UPDATE, source)

        def epoch(number: int) -> dict[str, Any]:
            losses = dict(estimate(number)) if estimate else {}
            aggregated: dict[int, Batch] = {}  # M stands still here, so a part is aggregated once
            for _ in range(self.classifier_steps):
                batch, targets, part = next_labelled()
                if part not in aggregated:
                    with torch.no_grad():
                        aggregated[part] = read(batch)
                losses["loss"] = cross_entropy(network(aggregated[part]), targets)
                step_together(losses["loss"], encoding, classifying)
            for _ in range(n_rounds):
                batch, groups, _ = next_nodes()
                h = network.embed(read(batch))
                guessing.step(cross_entropy(discriminator(h.detach()), groups))
                losses["discriminator"] = guessed = cross_entropy(discriminator(h), groups)
                step_together(-guessed if self.oppose_discriminator else guessed, *opposing)
            return losses

        return epoch

    def _estimator_epoch(self, training: Training, optimiser: Adam) -> Epoch | None:
        """M's share of an epoch, or None where M is fitted here and now, or cannot be."""
        data, reader, estimator = (
            training.task.edited,
            training.edited_reader,
            training.network.estimator,
        )
        if data.groups is None:
            return None
        x = reader.features(data)
        rows, means = heterogeneous_means(x, data)
        if not len(rows):
            warnings.warn(
                "No edge joins two groups, so FairSIN has nothing to add to X.", stacklevel=5
            )
            return None
        order = training.rng.permutation(len(rows))
        held, kept = order[: max(len(rows) // 10, 1)], order[len(rows) // 10 :]

        def pair(some: np.ndarray) -> tuple[Tensor, Tensor]:
            return reader.tensor(x[rows[some]]), reader.tensor(means[some])

        def error(inputs: Tensor, targets: Tensor) -> Tensor:
            return nn.functional.mse_loss(estimator(inputs), targets)

        parts = cycle(
            [pair(kept[part]) for part in split_rows(len(kept), _NODES_AN_UPDATE, training.rng)]
        )

        def epoch(number: int) -> dict[str, Any]:
            for _ in range(self.estimator_steps):
                loss = error(*next(parts))
                optimiser.step(loss)
            return {"estimator": loss}

        if self.variant == "full":
            return epoch
        held_out = pair(held)
        train(
            estimator,
            epoch,
            name="FairSIN's estimator",
            max_epochs=-(-_PRETRAINING_STEPS // self.estimator_steps),
            validate=lambda: {"score": -error(*held_out).item()},
        )
        return None


def _balancing_delta(data: GraphData) -> float:
    assert data.groups is not None
    within, known = (
        each.sum() for each in count_neighbours(data.links.incoming, data.groups.codes)
    )
    if within == known:
        return 0.0
    by_chance = np.sum((data.groups.sizes / data.groups.sizes.sum()) ** 2)
    return max(within / (known - within) * (1 / by_chance - 1) - 1, 0.0)


def between_groups(A: Any, data: GraphData) -> Any:
    """A with only the edges whose ends are known to be in different groups."""
    assert data.groups is not None
    own, other = data.groups.codes.repeat(np.diff(A.indptr)), data.groups.codes[A.indices]
    differ = (own != other) & (own >= 0) & (other >= 0)
    return sparse.csr_array((A.data * differ, A.indices, A.indptr), shape=A.shape)


def heterogeneous_means(x: np.ndarray, data: GraphData) -> tuple[np.ndarray, np.ndarray]:
    """The nodes with a neighbour in another group, and the mean x of those neighbours."""
    between = between_groups(data.links.incoming, data)
    totals = between.sum(axis=1)
    rows = np.flatnonzero(totals)
    return rows, (between @ x)[rows] / totals[rows, None]
