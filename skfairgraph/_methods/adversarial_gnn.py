"""The FairGNN of Dai and Wang."""

from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from .._tasks.logits import one_hot
from .._utils.params import Rules
from ..base import NetworkClassifier, real
from ..metrics._confusion import defined_sum
from ..nn import Epoch, Trainer, Validate, softmax
from .fair_gnn import FairGNNClassifier


class AdversarialGNNClassifier(NetworkClassifier):
    """A GNN trained against an adversary that reads the group from its embedding.

    This is the method that Dai and Wang (2021) call FairGNN; :class:`FairGNNClassifier` is the
    FairEST paper's penalised GNN. The loss is classification + α·the covariance of group and
    prediction − β·the adversary's loss. Where some groups are unknown, a second GNN first
    estimates them. With several classes or groups, the covariance is the largest one.

    Parameters
    ----------
    encoder : str, torch module or callable, default="gcn"
        As for :class:`FairGNNClassifier`.
    alpha, beta : float, default=4.0 and 0.01
        The weights of the covariance, and of the adversary.
    min_accuracy, min_auc : float, default=0.0
        With either above zero, the checkpoint is the authors': the smallest gaps among the epochs
        that reach both floors, or else the epoch that comes closest.
    hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, patience, batch_size
        As for :class:`FairGNNClassifier`, whose attributes this model has too.
    gap_weight, validation_fraction, class_weight, pos_label, device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import AdversarialGNNClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(600, include_s=True, random_state=0)
    >>> model = AdversarialGNNClassifier(max_epochs=60, random_state=0).fit(G[:300], y[:300])
    >>> model.score(G[300:], y[300:]) > 0.65
    True
    """

    parameter_rules: ClassVar[Rules] = {
        **dict.fromkeys(["alpha", "beta"], real(0)),
        **dict.fromkeys(["min_accuracy", "min_auc"], real(0, 1)),
    }

    def __init__(
        self,
        encoder: Any = "gcn",
        *,
        alpha: float = 4.0,
        beta: float = 0.01,
        min_accuracy: float = 0.0,
        min_auc: float = 0.0,
        hidden_size: int = 32,
        n_layers: int = 2,
        dropout: float = 0.5,
        learning_rate: float = 0.005,
        weight_decay: float = 1e-5,
        max_epochs: int = 400,
        patience: int | None = 100,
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
        self.alpha = alpha
        self.beta = beta
        self.min_accuracy = min_accuracy
        self.min_auc = min_auc

    def needs_groups(self) -> bool:
        return self.alpha > 0 or self.beta > 0

    def make_epoch(self, trainer: Trainer) -> Epoch:
        network, task = trainer.network, trainer.task
        if not (self.needs_groups() and task.has_groups):
            return super().make_epoch(trainer)
        optimiser, adversary = trainer.optimiser(network), trainer.adversary()
        labelled, everyone = trainer.labelled_batches(), trainer.group_batches(with_unknown=True)
        all_memberships = self._memberships(trainer)

        def epoch(number: int) -> dict[str, Any]:
            batch = next(labelled)
            loss = task.loss(network(batch), batch)
            batch = next(everyone)
            h = network.embed(batch)
            memberships = trainer.reader.tensor(all_memberships[batch.nodes])
            covariance = largest_covariance(softmax(network.head(h)), memberships)
            adversary_loss = adversary.loss(h, memberships)
            optimiser.step(loss + self.alpha * covariance - self.beta * adversary_loss)
            adversary.learn(h.detach(), memberships)
            return {"loss": loss, "covariance": covariance, "adversary": adversary_loss}

        return epoch

    def _memberships(self, trainer: Trainer) -> np.ndarray:
        """Each node's group, with a second GNN's probabilities where it is unknown."""
        task = trainer.task
        # The graph to learn from, as one that the second GNN also validates and predicts on.
        graph, groups = task.graph.observed.derive(lambda _: task.edited), task.edited.groups
        assert groups is not None
        memberships, known = one_hot(groups.codes, task.n_groups), groups.known
        if not known.all():
            seed = int(trainer.rng.integers(2**31))
            estimator = FairGNNClassifier(
                self.encoder, lam=0, n_layers=self.n_layers, device=self.device, random_state=seed
            )
            # Not fit, whose warning of a constant prediction would seem to be about the classes.
            estimator._fit(graph[known], groups.codes[known], None, None)
            unknown = np.ix_(~known, estimator.classes_)
            memberships[unknown] = estimator.predict_proba(graph[~known])
        return memberships

    def make_validation(self, trainer: Trainer) -> Validate:
        usual = super().make_validation(trainer)

        def validate() -> dict[str, float]:
            figures = usual()
            shortfall = np.fmax(
                self.min_accuracy - figures["accuracy"], self.min_auc - figures["roc_auc"]
            )
            gaps = defined_sum(figures["delta_sp"], figures["delta_eo"])
            # The gaps add up to at most 2, so an epoch that reaches the floors beats all others.
            return {**figures, "score": -2 - shortfall if shortfall > 0 else -gaps}

        return validate if self.min_accuracy or self.min_auc else usual


def largest_covariance(probabilities: Tensor, memberships: Tensor) -> Tensor:
    """The largest absolute covariance of a class's probability with membership of a group."""
    centred = probabilities - probabilities.mean(dim=0)
    return (centred.T @ memberships).abs().max() / len(memberships)
