"""FairSIN: neutralise a node's group by adding what its neighbours of other groups look like."""

import math
import warnings
from dataclasses import replace
from itertools import cycle
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from .._graph.aggregation import aggregate
from .._graph.data import GraphData, Links
from .._graph.operators import operator_rows
from .._utils.params import BOOLEAN, Rules
from ..base import NetworkClassifier, integer, one_of, real
from ..metrics._homophily import count_neighbours
from ..nn import Adam, Batch, Epoch, Network, RawBatch, Schedule, Trainer, train
from ..nn._sampling import split_rows

_NODES_AN_UPDATE = 1024  # M takes twenty updates an epoch, so each is kept small
_PRETRAINING_STEPS = 200  # of M in variant F; the best of them on held-out nodes is kept
_ESTIMATOR_DECAY = 1e-3  # M's weight decay, as published


class NeutralisingNetwork(Network):
    """A network that reads X + δ·M(X) from a raw batch, and any other batch as it is."""

    def __init__(self, plain: Network, n_features: int, width: int, delta: float) -> None:
        super().__init__(plain.encoder, plain.head)
        self.delta = delta
        last = nn.Linear(width, n_features)
        for weights in last.parameters():
            nn.init.zeros_(weights)  # X is unchanged until M has learned something
        hidden = nn.Linear(n_features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        self.estimator = nn.Sequential(*hidden, last)

    def neutralised(self, batch: Batch) -> Batch:
        """The batch with X + δ·M(X) aggregated. One that is not raw stays as it is."""
        if not isinstance(batch, RawBatch):
            return batch
        return batch.with_features(batch.x + self.delta * self.estimator(batch.x)).aggregated()

    def embed(self, batch: Batch) -> Tensor:
        return self.encoder(self.neutralised(batch))


class FairSINClassifier(NetworkClassifier):
    """A GNN on features to which those of heterogeneous neighbours are added.

    FairSIN (Yang, Liu, Yan and Shi, 2024) fits a small network M to predict, from a node's
    features, the mean features of its neighbours in other groups. It then classifies X + δ·M(X).

    The variant ``"G"`` uses the groups at prediction: it weights the edges of the graph that it
    predicts on by that graph's groups. Given a graph without groups, it reads the edges as they
    are, without a warning, and its predictions differ. The other variants do not read the groups
    to predict.

    Parameters
    ----------
    encoder : str, torch module or callable, default="gcn"
        As for :class:`FairGNNClassifier`.
    variant : {"full", "F", "G"}, default="full"
        ``"full"`` trains M beside the classifier, and ``"F"`` before it. ``"G"`` has no M, and
        multiplies the weight of each edge between groups by 1 + δ. It leaves the edges of nodes
        of unknown group as they are.
    delta : float or "auto", default="auto"
        The strength δ. Zero is the plain GNN. ``"auto"`` is 1, or for ``"G"`` the value at which
        edges between groups get the weight that they would have without homophily. That
        value is worked out for each graph, the one to predict on too.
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

    makes_features_dense = True
    parameter_rules: ClassVar[Rules] = {
        **dict.fromkeys(["estimator_steps", "classifier_steps"], integer(1)),
        **dict.fromkeys(["oppose_discriminator", "neutralise_to_predict"], BOOLEAN),
        "variant": one_of("full", "F", "G"),
        "delta": real(0) | one_of("auto"),
        "discriminator_steps": integer(0),
    }

    def __init__(
        self,
        encoder: Any = "gcn",
        *,
        variant: str = "full",
        delta: Any = "auto",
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
        super().__init__(
            encoder,
            hidden_size=hidden_size,
            n_layers=n_layers,
            dropout=dropout,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            max_epochs=max_epochs,
            patience=patience,
            batch_size=batch_size,
            gap_weight=gap_weight,
            validation_fraction=validation_fraction,
            class_weight=class_weight,
            pos_label=pos_label,
            device=device,
            verbose=verbose,
            random_state=random_state,
        )
        self.variant = variant
        self.delta = delta
        self.estimator_steps = estimator_steps
        self.classifier_steps = classifier_steps
        self.discriminator_steps = discriminator_steps
        self.oppose_discriminator = oppose_discriminator
        self.neutralise_to_predict = neutralise_to_predict

    def needs_groups(self) -> bool:
        return self.delta != 0 or self.discriminator_steps > 0

    def _has_estimator(self) -> bool:
        return self.variant != "G" and self.delta != 0

    def prepare_graph(self, data: GraphData) -> GraphData:
        if self.variant != "G" or data.groups is None:
            return data

        def reweight() -> GraphData:
            delta = _balancing_delta(data) if self.delta == "auto" else self.delta
            A = data.links.A + np.float32(delta) * between_groups(data.links.A, data)
            return replace(data, links=Links(A, data.links.directed))

        return data.cache.get(("FairSIN-G", self.delta), reweight)

    def make_network(self) -> Network:
        network = super().make_network()
        if self._has_estimator():
            delta = 1 if self.delta == "auto" else self.delta
            network = NeutralisingNetwork(network, self.n_features_in_, self.hidden_size, delta)
            network.reads_raw_batches = self.neutralise_to_predict
        return network

    def make_epoch(self, trainer: Trainer) -> Epoch:
        network: Any = trainer.network
        task, raw = trainer.task, self._has_estimator()
        if self.variant == "G" and self.delta != 0 and not network.encoder.uses_edge_weights():
            raise ValueError(
                "variant='G' works through the weights of the edges, and this encoder ignores "
                "them. Use one that reads edge_weight, such as GCNConv, or another variant."
            )
        for_encoder, for_head = trainer.optimiser(network.encoder), trainer.optimiser(network.head)
        labelled = trainer.labelled_batches(raw=raw)
        estimate, others = None, []  # M's share of an epoch, and its optimiser, if there is an M
        if raw:
            parameters = network.estimator.parameters()
            for_estimator = Adam(parameters, self.learning_rate, _ESTIMATOR_DECAY)
            estimate, others = self._estimator_epoch(trainer, for_estimator), [for_estimator]
        n_rounds = self.discriminator_steps if self.variant == "full" and task.has_groups else 0
        if n_rounds:
            discriminator = trainer.adversary()
            everyone = trainer.group_batches(_NODES_AN_UPDATE, raw=raw)

        def epoch(number: int) -> dict[str, Any]:
            losses = dict(estimate(number)) if estimate else {}
            ready: dict[Batch, Batch] = {}  # M is fixed in these steps, so a batch is read once
            for _ in range(self.classifier_steps):
                batch = next(labelled)
                if batch not in ready:
                    with torch.no_grad():
                        ready[batch] = network.neutralised(batch) if raw else batch
                losses["loss"] = task.loss(network(ready[batch]), batch)
                for_encoder.step(losses["loss"], for_head)
            for _ in range(n_rounds):
                batch = next(everyone)
                h = network.embed(batch)
                discriminator.learn(h.detach(), batch.memberships)
                losses["discriminator"] = loss = discriminator.loss(h, batch.memberships)
                for_encoder.step(-loss if self.oppose_discriminator else loss, *others)
            return losses

        return epoch

    def _estimator_epoch(self, trainer: Trainer, optimiser: Adam) -> Epoch | None:
        """M's share of an epoch, or None where M is fitted here and now, or cannot be."""
        reader, estimator = trainer.reader, trainer.network.get_submodule("estimator")
        if reader.data.groups is None:
            return None
        x = reader.features
        rows, means = heterogeneous_means(x, reader.data)
        if not len(rows):
            warnings.warn(
                "No edge joins two groups, so FairSIN has nothing to add to X.", stacklevel=5
            )
            return None
        order = trainer.rng.permutation(len(rows))
        n_held = len(rows) // 10  # with under ten nodes, one both trains and is held out
        held, kept = order[: max(n_held, 1)], order[n_held:]

        def pair(some: np.ndarray) -> tuple[Tensor, Tensor]:
            return reader.tensor(x[rows[some]]), reader.tensor(means[some])

        def error(inputs: Tensor, targets: Tensor) -> Tensor:
            return nn.functional.mse_loss(estimator(inputs), targets)

        parts = cycle(
            [pair(kept[part]) for part in split_rows(len(kept), _NODES_AN_UPDATE, trainer.rng)]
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
            Schedule(max_epochs=math.ceil(_PRETRAINING_STEPS / self.estimator_steps)),
            validate=lambda: {"score": -error(*held_out).item()},
            name="FairSIN's estimator",
        )
        return None


def _balancing_delta(data: GraphData) -> float:
    """The δ that gives the edges between groups the share of the weight that chance would."""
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
    between = between_groups(data.links.A, data).copy()
    between.eliminate_zeros()
    links = Links(between, data.links.directed)
    rows = np.flatnonzero(np.diff(links.incoming.indptr))
    return rows, aggregate([operator_rows(links, "mean", rows)], x)
