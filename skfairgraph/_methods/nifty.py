"""NIFTY: embeddings that stay the same under noise and under a change of group."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrizations, parametrize

from .._graph.data import GraphData
from .._nn.adam import Adam
from .._nn.batches import Batch, Reader
from .._nn.layers import BatchNorm
from .._nn.loop import Epoch, Validate
from .._nn.losses import cross_entropy, label_targets
from .._params import BOOLEAN, Rules, real
from .classifier import NetworkClassifier, Training
from .nifty_views import Views
from .task import Task


class NIFTYClassifier(NetworkClassifier):
    """A Siamese GNN that must agree on a noisy view and a counterfactual view of each node.

    NIFTY (Agarwal, Lakkaraju and Zitnik, 2021) minimises λ·disagreement + (1 − λ)·classification,
    with spectral normalisation of every weight matrix. The checkpoint is the epoch with the
    lowest such loss on the validation nodes, plus ΔSP + ΔEO times ``gap_weight``. With several
    groups, the counterfactual moves each node to the next one.

    Parameters
    ----------
    encoder : {"gcn", "gin", "sage"}, default="gcn"
        The backbone.
    lam : float, default=0.6
        The weight λ of agreement.
    edge_drop, feature_noise : float, default=0.001 and 0.1
        In each view, the chance that an edge is dropped, and that a column is shifted at random.
    shift_proxies : bool, default=True
        The published counterfactual flips the column of X that is a copy of s. The model then
        turns to proxies, and its gaps can end wider than a plain GNN's. This adds views in which
        the other columns move by the difference between the groups' means.
    hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, patience, batch_size
        As for :class:`FairGNNClassifier`, whose attributes this model has too.
    gap_weight, validation_fraction, class_weight, pos_label, device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import NIFTYClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(600, include_s=True, random_state=0)
    >>> model = NIFTYClassifier(max_epochs=150, random_state=0).fit(G[:300], y[:300])
    >>> model.score(G[300:], y[300:]) > 0.65
    True
    """

    _makes_features_dense = True
    _rules: ClassVar[Rules] = {
        **NetworkClassifier._rules,
        **dict.fromkeys(["lam", "edge_drop"], real(0, 1, ends="[)")),
        "feature_noise": real(0, 1),
        "shift_proxies": BOOLEAN,
    }

    def __init__(
        self,
        encoder: str = "gcn",
        *,
        lam: float = 0.6,
        edge_drop: float = 0.001,
        feature_noise: float = 0.1,
        shift_proxies: bool = True,
        hidden_size: int = 16,
        n_layers: int = 1,
        dropout: float = 0.0,
        learning_rate: float = 0.005,
        weight_decay: float = 1e-5,
        max_epochs: int = 1000,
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
        self._store(locals())

    def _make_network(self) -> Any:
        network, width = super()._make_network(), self.hidden_size

        def two_layers() -> list[nn.Module]:
            return [
                nn.Linear(width, width, False),
                BatchNorm(width),
                nn.ReLU(),
                nn.Linear(width, width),
            ]

        network.projector = nn.Sequential(*two_layers(), BatchNorm(width))
        network.predictor = nn.Sequential(*two_layers())
        for layer in [each for each in network.modules() if isinstance(each, nn.Linear)]:
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
            parametrizations.spectral_norm(layer)
        return network

    def _loop_options(self, task: Task) -> dict[str, Any]:
        # Until batch norm's running statistics settle, all projections agree for no reason.
        return {"min_epochs": min(40, self.max_epochs // 2)}

    def _make_epoch(self, training: Training) -> Epoch:
        network, reader = training.network, training.edited_reader
        rates = self.learning_rate, self.weight_decay
        siamese = nn.ModuleList([network.encoder, network.projector, network.predictor])
        agreeing = Adam(siamese.parameters(), *rates)
        learning = Adam([*network.encoder.parameters(), *network.head.parameters()], *rates)
        next_labelled = training.labelled_batches(reader.unaggregated())
        drawer = self._views(training.task.edited, reader)

        def epoch(number: int) -> dict[str, Any]:
            batch, targets, part = next_labelled()
            views = drawer.draw(batch, part)
            with parametrize.cached():  # one power iteration for all views
                apart = disagreement(network, views)
            agreeing.step(self.lam * apart)
            with parametrize.cached():
                loss = _classification(network, views, targets)
            # Adam ignores the scale of a loss, so λ acts only through the carry-over.
            learning.step((1 - self.lam) * loss, carrying=agreeing)
            return {"loss": loss, "disagreement": apart}

        return epoch

    def _make_validate(self, training: Training) -> Validate:
        usual, nodes = super()._make_validate(training), training.validation
        network, reader, data = training.network, training.reader, training.task.observed
        views = self._views(data, reader).draw(reader.unaggregated().batch(data, nodes.rows))
        weights = nodes.weights / nodes.weights.sum()
        targets = reader.tensor(label_targets(nodes.labels, weights, len(self.classes_)))

        def validate() -> dict[str, float]:
            with parametrize.cached():
                figures = usual()
                loss = _classification(network, views, targets, training.logit_shift)
                loss += self.lam * disagreement(network, views)
            gaps = np.nansum([figures["delta_sp"], figures["delta_eo"]])
            return {**figures, "score": -loss.item() - self.gap_weight * gaps}

        return validate

    def _views(self, data: GraphData, reader: Reader) -> Views:
        return Views(data, reader, self.edge_drop, self.feature_noise, self.shift_proxies)


def disagreement(network: Any, views: list[Batch]) -> Tensor:
    """Minus the mean cosine of prediction and projection, between the first view and the others."""
    together = network.projector(torch.cat([network.embed(view) for view in views]))
    projected, predicted = (
        each.unflatten(0, (len(views), -1)) for each in (together, network.predictor(together))
    )
    cosine, fixed = nn.functional.cosine_similarity, projected.detach()
    there, back = cosine(predicted[:1], fixed[1:], dim=2), cosine(predicted[1:], fixed[:1], dim=2)
    return -(there + back).mean() / 2


def _classification(network: Any, views: list[Batch], targets: Tensor, shift: Any = 0) -> Tensor:
    logits = torch.cat([network(view) for view in views], dim=1) + shift
    return cross_entropy(logits, targets.tile(len(views))) / len(views)
