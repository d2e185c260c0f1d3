"""FairINV: equal losses in the environments on which a plain model is least stable."""

from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..base import NetworkClassifier, Rule, integer, real
from ..nn import Adam, Batch, Epoch, RawBatch, Schedule, Trainer, softmax, train

_N_ENVIRONMENTS = 2  # in each partition, as published


class Partition(nn.Module):
    """Scores the edges, and from the graph so weighted puts labelled nodes into environments.

    ``embeddings`` are those of all nodes under the frozen reference model.
    """

    def __init__(self, encoder: Any, embeddings: Tensor, n_classes: int) -> None:
        super().__init__()
        self.encoder, self.embeddings, self.n_classes = encoder, embeddings, n_classes
        self.edge_scorer = nn.Linear(2 * embeddings.shape[1], 1)
        self.head = nn.Linear(encoder.width + n_classes, _N_ENVIRONMENTS)

    def reweighted(self, batch: RawBatch, *, invert: bool = False) -> RawBatch:
        """The batch with each edge weighted by its score v, or with ``invert`` by 1 − v."""
        # The score is linear in the two ends, so each end's part is worked out once for its node.
        h = self.embeddings.index_select(0, batch.reader.tensor(batch.sources))
        as_source, as_target = self.edge_scorer.weight.view(2, -1) @ h.T

        def scores(source: Tensor, target: Tensor) -> Tensor:
            logits = as_source.gather(0, source) + as_target.gather(0, target)
            logits = logits + self.edge_scorer.bias
            return (-logits if invert else logits).sigmoid()

        return batch.reweight_edges(scores)

    def forward(self, batch: RawBatch) -> Tensor:
        """Each node's membership of each environment."""
        h = self.encoder(self.reweighted(batch))
        labels = functional.one_hot(batch.y, self.n_classes)
        return softmax(self.head(torch.cat([h, labels], dim=1)))


class FairINVClassifier(NetworkClassifier):
    """A GNN with even losses across environments that it infers, without reading the groups.

    FairINV (Zhu et al., 2024) first trains a plain GNN, and learns edge weights
    v and a partition of the training nodes under which that GNN is least stable. It does so several
    times. A new GNN then reads each graph with the weights 1 − v, and minimises the variance of the
    environments' losses + α·their mean. It predicts from the graph as it is.

    Parameters
    ----------
    encoder : str, torch module or callable, default="gcn"
        As for :class:`FairGNNClassifier`. One that ignores edge weights gets the partitions alone.
    alpha : float, default=10.0
        The weight α of the mean loss. A smaller one evens the losses out more.
    n_partitions : int, default=3
        The partitions, each into two environments. Zero is the plain GNN.
    partition_learning_rate : float, default=0.1
        The rate at which a partition is learned.
    stage_epochs : int, default=100
        The epochs of each plain GNN, and of each partition.
    gap_weight : float, default=0.0
        The weight of the gaps in the checkpoint. Above zero, as in the paper, it reads the
        validation nodes' groups.
    hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, patience, batch_size
        As for :class:`FairGNNClassifier`, whose attributes this model has too.
    validation_fraction, class_weight, pos_label, device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import FairINVClassifier, Graph
    >>> from skfairgraph.datasets import make_biased_graph
    >>> (X, A, s), y = make_biased_graph(600, random_state=0)
    >>> G = Graph(X, A)  # no groups
    >>> model = FairINVClassifier(stage_epochs=30, random_state=0).fit(G[:300], y[:300])
    >>> model.score(G[300:], y[300:]) > 0.65
    True
    """

    makes_features_dense = True
    parameter_rules: ClassVar[dict[str, Rule]] = {
        **dict.fromkeys(["alpha", "partition_learning_rate"], real(0, ends="()")),
        "n_partitions": integer(0),
        "stage_epochs": integer(1),
    }

    def __init__(
        self,
        encoder: Any = "gcn",
        *,
        alpha: float = 10.0,
        n_partitions: int = 3,
        partition_learning_rate: float = 0.1,
        stage_epochs: int = 100,
        hidden_size: int = 16,
        n_layers: int = 1,
        dropout: float = 0.5,
        learning_rate: float = 0.01,
        weight_decay: float = 1e-5,
        max_epochs: int = 500,
        patience: int | None = 100,
        batch_size: int | str | None = "auto",
        gap_weight: float = 0.0,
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
        self.alpha = alpha
        self.n_partitions = n_partitions
        self.partition_learning_rate = partition_learning_rate
        self.stage_epochs = stage_epochs

    def needs_groups(self) -> bool:
        return self.gap_weight > 0

    def make_epoch(self, trainer: Trainer) -> Epoch:
        if not self.n_partitions:
            return super().make_epoch(trainer)
        partitions = [self._learn_partition(trainer) for _ in range(self.n_partitions)]
        network, task = trainer.network, trainer.task
        optimiser, batches = trainer.optimiser(network), trainer.labelled_batches(raw=True)
        # The partitions are fixed from here on, so a batch that comes again is read only once.
        views: WeakKeyDictionary[RawBatch, list[tuple[Batch, Tensor]]] = WeakKeyDictionary()

        @torch.no_grad()
        def view(partition: Partition, batch: RawBatch) -> tuple[Batch, Tensor]:
            environments = partition(batch).argmax(dim=1)
            reweighted = partition.reweighted(batch, invert=True).aggregated()
            return reweighted, environment_shares(environments, batch.weights)

        def epoch(number: int) -> dict[str, Any]:
            batch = next(batches)
            if batch not in views:
                views[batch] = [view(partition, batch) for partition in partitions]
            losses = torch.cat(
                [shares @ task.losses(network(each), batch.y) for each, shares in views[batch]]
            )
            # The sample variance of a single environment's loss would be NaN.
            mean, variance = losses.mean(), losses.var(correction=int(len(losses) > 1))
            optimiser.step(variance + self.alpha * mean)
            return {"loss": mean, "variance": variance}

        return epoch

    def _learn_partition(self, trainer: Trainer) -> Partition:
        """Train a new plain GNN, and then the partition under which it is least stable."""
        reference, schedule = trainer.for_network(self.make_network()), Schedule(self.stage_epochs)
        train(
            reference.network, super().make_epoch(reference), schedule, name="FairINV's reference"
        )
        embeddings = reference.embed_all()
        partition = Partition(self.make_encoder(), embeddings, len(self.classes_))
        partition.to(trainer.device)
        optimiser = Adam(partition.parameters(), self.partition_learning_rate, self.weight_decay)
        batches = trainer.labelled_batches(raw=True)

        def epoch(number: int) -> dict[str, Any]:
            batch = next(batches)
            with torch.no_grad():
                logits = reference.network.head(embeddings[trainer.reader.tensor(batch.nodes)])
            objective = instability(logits, batch, partition(batch))
            optimiser.step(-objective)
            return {"instability": objective}

        train(partition, epoch, schedule, name="FairINV's partition")
        return partition


def instability(logits: Tensor, batch: Batch, memberships: Tensor) -> Tensor:
    """The sum of the squared derivatives of the environments' losses by a scale on the logits."""
    errors = softmax(logits) - functional.one_hot(batch.y, logits.shape[1])
    derivatives = (errors * logits).sum(dim=1) * batch.weights
    return (derivatives @ memberships / len(logits)).square().sum()


def environment_shares(environments: Tensor, weights: Tensor) -> Tensor:
    """A row for each environment that has nodes, with each node's share of its mean loss."""
    members = (environments == environments.unique().unsqueeze(1)) * weights
    return members / members.sum(dim=1, keepdim=True).clamp(min=1e-12)
