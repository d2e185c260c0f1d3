"""FairGKD: a student imitates a blend of two experts, one of the features and one of the edges."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ..base import NetworkClassifier, Rule, boolean, integer, real
from ..nn import (
    Batch,
    Epoch,
    Network,
    Plan,
    Schedule,
    Trainer,
    Validate,
    info_nce,
    make_encoder,
    train,
)

# The contrastive loss compares all pairs of this many nodes. That bounds an update's cost, and
# is more than the 100 labels of the usual split of Bail.
_PAIRED_NODES = 256


class StructureEncoder(nn.Module):
    """A GCN layer whose input is all ones, so that it sees the edges alone."""

    plan = Plan("gcn", hops=0, n_blocks=1)

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width, self.linear = width, nn.Linear(1, width)

    def forward(self, batch: Batch) -> Tensor:
        ones = self.linear.bias.new_ones(len(batch.sources), 1)
        return self.linear(batch.blocks[0].matrix @ ones)


class FairGKDClassifier(NetworkClassifier):
    """A GNN that imitates teachers which saw only part of the graph, without reading the groups.

    FairGKD (Zhu et al., 2024) trains a plain GNN, an expert on the features alone and
    an expert on the edges alone. A projector maps the experts' embeddings toward the plain GNN's,
    and its output is the teacher. The student minimises w·classification + (1 − w)·a contrastive
    loss against the teacher, where w leans to the loss that has fallen less. The checkpoint is the
    epoch with the least sum of the two on the validation nodes.

    Parameters
    ----------
    encoder : str, torch module or callable, default="gcn"
        That of the plain GNN and of the student, as for :class:`FairGNNClassifier`.
    temperature : float, default=0.5
        The temperature τ of the contrastive loss, at least 0.02.
    gamma : float, default=0.25
        How far w follows the losses. At zero it stays a half.
    distil : bool, default=True
        False is the plain GNN.
    stage_epochs : int, default=200
        The epochs of each of the four fits that come before the student's.
    gap_weight : float, default=0.0
        The weight of the gaps in the checkpoint. Above zero it reads the validation nodes' groups.
    hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, patience, batch_size
        As for :class:`FairGNNClassifier`, whose attributes this model has too.
    validation_fraction, class_weight, pos_label, device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import FairGKDClassifier, Graph
    >>> from skfairgraph.datasets import make_biased_graph
    >>> (X, A, s), y = make_biased_graph(600, random_state=0)
    >>> G = Graph(X, A)  # no groups
    >>> model = FairGKDClassifier(stage_epochs=30, random_state=0).fit(G[:300], y[:300])
    >>> model.score(G[300:], y[300:]) > 0.65
    True
    """

    parameter_rules: ClassVar[dict[str, Rule]] = {
        "temperature": real(0.02),  # below it, opposite views overflow float32
        "gamma": real(0),
        "distil": boolean(),
        "stage_epochs": integer(1),
    }

    def __init__(
        self,
        encoder: Any = "gcn",
        *,
        temperature: float = 0.5,
        gamma: float = 0.25,
        distil: bool = True,
        stage_epochs: int = 200,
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
        self.temperature = temperature
        self.gamma = gamma
        self.distil = distil
        self.stage_epochs = stage_epochs

    def needs_groups(self) -> bool:
        return self.gap_weight > 0

    def make_epoch(self, trainer: Trainer) -> Epoch:
        if not self.distil:
            return super().make_epoch(trainer)
        network, task = trainer.network, trainer.task
        # It has a row for each node, so it stays with the trainer and out of the fitted model.
        teacher = trainer.shared["teacher"] = self._teach(trainer)
        optimiser, batches = trainer.optimiser(network), trainer.labelled_batches()
        first_losses: list[Tensor] = []

        def epoch(number: int) -> dict[str, Any]:
            batch = next(batches)
            h = network.embed(batch)
            rows, nodes = _sample(trainer, batch)
            loss = task.loss(network.head(h), batch)
            contrast = contrastive_loss(h[rows], teacher[nodes], self.temperature)
            losses = torch.stack([loss, contrast])
            if not first_losses:
                first_losses.append(losses.detach())
            weights = loss_weights(losses.detach(), first_losses[0], self.gamma)
            optimiser.step(weights.dot(losses))
            return {"loss": loss, "contrastive": contrast, "label_weight": weights[0]}

        return epoch

    def _teach(self, trainer: Trainer) -> Tensor:
        """The teacher's embedding of every node."""
        width, n_classes = trainer.network.encoder.width, len(self.classes_)
        experts = [
            make_encoder("mlp", self.n_features_in_, width, n_layers=2, dropout=self.dropout),
            StructureEncoder(width),
        ]
        plain = self._embeddings(trainer, self.make_network())
        networks = [Network(each, nn.Linear(width, n_classes)) for each in experts]
        of_experts = torch.cat([self._embeddings(trainer, each) for each in networks], dim=1)
        layers = nn.Linear(2 * width, width), nn.Linear(width, width), nn.Linear(width, width)
        projector = nn.Sequential(*layers).to(trainer.device)
        optimiser, batches = trainer.optimiser(projector), trainer.labelled_batches()

        def epoch(number: int) -> dict[str, Any]:
            _, nodes = _sample(trainer, next(batches))
            loss = contrastive_loss(projector(of_experts[nodes]), plain[nodes], self.temperature)
            optimiser.step(loss)
            return {"contrastive": loss}

        train(projector, epoch, Schedule(self.stage_epochs), name="FairGKD's projector")
        with torch.no_grad():
            return projector(of_experts)

    def _embeddings(self, trainer: Trainer, network: Network) -> Tensor:
        """Every node's embedding, once the network is trained on the labels alone."""
        stage, schedule = trainer.for_network(network), Schedule(self.stage_epochs)
        # The last epoch is kept. The best one would pass validation labels on to the student.
        train(network, super().make_epoch(stage), schedule, name="FairGKD's expert")
        return stage.embed_all()

    def make_validation(self, trainer: Trainer) -> Validate:
        network, task, batch = trainer.network, trainer.task, trainer.validation_batch()
        score = task.make_scorer(trainer.validation_nodes, gap_weight=0)
        shift = trainer.reader.tensor(self.logit_shift_)
        rows, nodes = _sample(trainer, batch)

        def validate() -> dict[str, float]:
            h = network.embed(batch)
            logits = network.head(h)
            figures, loss = score(logits), task.loss(logits + shift, batch)
            if self.distil:
                loss += contrastive_loss(
                    h[rows], trainer.shared["teacher"][nodes], self.temperature
                )
            gaps = np.nansum([figures["delta_sp"], figures["delta_eo"]])
            return {**figures, "score": -loss.item() - self.gap_weight * gaps}

        return validate


def _sample(trainer: Trainer, batch: Batch) -> tuple[Tensor, Tensor]:
    """Some of a batch's nodes, as its rows and as positions in the whole graph."""
    rows = trainer.rng.permutation(len(batch.nodes))[:_PAIRED_NODES]
    return trainer.reader.tensor(rows), trainer.reader.tensor(batch.nodes[rows])


def contrastive_loss(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Twice the sum of the two directions' losses, of which ``info_nce`` is the mean."""
    return 4 * info_nce(first, second, temperature=temperature)


def loss_weights(losses: Tensor, first_losses: Tensor, gamma: float) -> Tensor:
    """Weights that add up to 1, in proportion to (loss / its first value) to the power γ."""
    ratios = losses.clamp(min=1e-12) / first_losses.clamp(min=1e-12)
    return (gamma * ratios.log()).softmax(dim=0)
