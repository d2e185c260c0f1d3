"""The FairGNN of Dai and Wang."""

from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from .._nn.adam import Adam
from .._nn.layers import Head
from .._nn.loop import Epoch, Validate
from .._nn.losses import cross_entropy
from .._params import Rules, real
from .classifier import NetworkClassifier, Training
from .fair_gnn import FairGNNClassifier

_NODES_AN_UPDATE = 2048


class AdversarialGNNClassifier(NetworkClassifier):
    """A GNN trained against an adversary that reads the group from its embedding.

    This is the method that Dai and Wang (2021) call FairGNN; :class:`FairGNNClassifier` is the
    FairEST paper's penalised GNN. The loss is classification + α·the covariance of group and
    prediction − β·the adversary's loss. Where some groups are unknown, a second GNN first
    estimates them. With several classes or groups, the covariance is the largest one.

    Parameters
    ----------
    encoder : {"gcn", "gin", "sage"}, default="gcn"
        The backbone.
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

    _rules: ClassVar[Rules] = {
        **NetworkClassifier._rules,
        **dict.fromkeys(["alpha", "beta"], real(0)),
        **dict.fromkeys(["min_accuracy", "min_auc"], real(0, 1)),
    }

    def __init__(
        self,
        encoder: str = "gcn",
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
        self._store(locals())

    def _needs_groups(self) -> bool:
        return self.alpha > 0 or self.beta > 0

    def _make_epoch(self, training: Training) -> Epoch:
        network, rates = training.network, (self.learning_rate, self.weight_decay)
        learning, next_labelled = Adam(network.parameters(), *rates), training.labelled_batches()
        is_fair = self._needs_groups() and training.task.has_groups
        self.gaps_in_sample_ = is_fair
        if is_fair:
            adversary = Head(self.hidden_size, training.task.n_groups).to(training.reader.device)
            guessing = Adam(adversary.parameters(), *rates)
            next_nodes = training.group_batches(self._memberships(training), _NODES_AN_UPDATE)

        def epoch(number: int) -> dict[str, Any]:
            batch, targets, _ = next_labelled()
            loss = cross_entropy(network(batch), targets)
            if not is_fair:
                learning.step(loss)
                return {"loss": loss}
            batch, groups, _ = next_nodes()
            h = network.embed(batch)
            covariance = largest_covariance(network.head(h).softmax(dim=0), groups)
            guessed = cross_entropy(adversary(h), groups)
            learning.step(loss + self.alpha * covariance - self.beta * guessed)
            guessing.step(cross_entropy(adversary(h.detach()), groups))
            return {"loss": loss, "covariance": covariance, "adversary": guessed}

        return epoch

    def _memberships(self, training: Training) -> np.ndarray:
        """Each node's group, with a second GNN's probabilities where it is unknown."""
        task = training.task
        graph = task.graph.observed.derive(lambda _: task.edited)
        assert graph.groups is not None
        memberships, known = graph.groups.memberships(), graph.groups.known
        if not known.all():
            seed = int(training.rng.integers(2**31))
            estimator = FairGNNClassifier(
                self.encoder, lam=0, n_layers=self.n_layers, device=self.device, random_state=seed
            )
            estimator._fit(graph[known], graph.groups.codes[known], None, None)
            unknown = np.ix_(estimator.classes_, ~known)
            memberships[unknown] = estimator.predict_proba(graph[~known]).T
        return memberships

    def _make_validate(self, training: Training) -> Validate:
        usual = super()._make_validate(training)

        def validate() -> dict[str, float]:
            figures = dict(usual())
            short = np.fmax(
                self.min_accuracy - figures["accuracy"], self.min_auc - figures["roc_auc"]
            )
            gaps = np.nansum([figures["delta_sp"], figures["delta_eo"]])
            return {**figures, "score": -2 - short if short > 0 else -gaps}  # gaps are at most 2

        return validate if self.min_accuracy or self.min_auc else usual


def largest_covariance(probabilities: Tensor, group_targets: Tensor) -> Tensor:
    """The largest absolute covariance of a class's probability with membership of a group."""
    centred = probabilities - probabilities.mean(dim=1, keepdim=True)
    return (centred @ group_targets.T).abs().max()
