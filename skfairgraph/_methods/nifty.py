"""NIFTY: embeddings that stay the same under noise and under a change of group."""

from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrizations, parametrize

from .._graph.group_columns import group_means, next_groups, rank_columns
from .._utils.params import BOOLEAN, Rules
from ..base import NetworkClassifier, real
from ..metrics._confusion import defined_sum
from ..nn import Batch, Epoch, Network, RawBatch, Reader, Schedule, Trainer, Validate
from ..nn._pyg import linear_layers

# Until batch norm's running statistics settle, the views' agreement is spuriously high.
_SETTLING_EPOCHS = 40


class NIFTYClassifier(NetworkClassifier):
    """A Siamese GNN that must agree on a noisy view and a counterfactual view of each node.

    NIFTY (Agarwal, Lakkaraju and Zitnik, 2021) minimises λ·disagreement + (1 − λ)·classification,
    with spectral normalisation of every weight matrix. The checkpoint is the epoch with the
    lowest such loss on the validation nodes, plus ΔSP + ΔEO times ``gap_weight``. With several
    groups, the counterfactual moves each node to the next one.

    Parameters
    ----------
    encoder : str, torch module or callable, default="gcn"
        As for :class:`FairGNNClassifier`.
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

    makes_features_dense = True
    parameter_rules: ClassVar[Rules] = {
        **dict.fromkeys(["lam", "edge_drop"], real(0, 1, ends="[)")),
        "feature_noise": real(0, 1),
        "shift_proxies": BOOLEAN,
    }

    def __init__(
        self,
        encoder: Any = "gcn",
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
        self.lam = lam
        self.edge_drop = edge_drop
        self.feature_noise = feature_noise
        self.shift_proxies = shift_proxies

    def make_network(self) -> Network:
        network = super().make_network()
        width = network.encoder.width

        def two_layers() -> list[nn.Module]:
            first, second = nn.Linear(width, width, bias=False), nn.Linear(width, width)
            return [first, nn.BatchNorm1d(width), nn.ReLU(), second]

        network.projector = nn.Sequential(*two_layers(), nn.BatchNorm1d(width))
        network.predictor = nn.Sequential(*two_layers())
        users_layers = linear_layers(network.encoder) if callable(self.encoder) else []
        for layer in linear_layers(network):
            if layer not in users_layers:  # those keep the weights that they came with
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
            parametrizations.spectral_norm(layer)
        return network

    def make_schedule(self, trainer: Trainer) -> Schedule:
        return Schedule(self.max_epochs, self.patience, min(_SETTLING_EPOCHS, self.max_epochs // 2))

    def make_epoch(self, trainer: Trainer) -> Epoch:
        network: Any = trainer.network
        batches = trainer.labelled_batches(raw=True)
        for_agreement = trainer.optimiser(network.encoder, network.projector, network.predictor)
        for_labels = trainer.optimiser(network.encoder, network.head)
        sampler = self._view_sampler(trainer.reader)

        def epoch(number: int) -> dict[str, Any]:
            views = sampler.draw(next(batches))
            with parametrize.cached():  # one power iteration for all views
                distance = disagreement(network, views)
            for_agreement.step(self.lam * distance)
            with parametrize.cached():
                loss = _mean_loss(trainer, views)
            # Adam ignores the scale of a loss, so λ acts only through the gradients carried over.
            for_labels.step((1 - self.lam) * loss, carry_over=for_agreement)
            return {"loss": loss, "disagreement": distance}

        return epoch

    def make_validation(self, trainer: Trainer) -> Validate:
        usual, shift = super().make_validation(trainer), trainer.reader.tensor(self.logit_shift_)
        views = self._view_sampler(trainer.observed_reader).draw(trainer.validation_batch(raw=True))

        def validate() -> dict[str, float]:
            with parametrize.cached():
                figures = usual()
                loss = _mean_loss(trainer, views, shift)
                loss += self.lam * disagreement(trainer.network, views)
            gaps = defined_sum(figures["delta_sp"], figures["delta_eo"])
            return {**figures, "score": -loss.item() - self.gap_weight * gaps}

        return validate

    def _view_sampler(self, reader: Reader) -> "ViewSampler":
        return ViewSampler(reader, self.edge_drop, self.feature_noise, self.shift_proxies)


class ViewSampler:
    """Draws a noisy view of a batch as it is, and one of each of its counterfactuals."""

    def __init__(self, reader: Reader, edge_drop: float, noise: float, shift_proxies: bool) -> None:
        self.reader, self.edge_drop = reader, edge_drop
        _, copies = rank_columns(reader.data)  # the columns that are s itself
        chances = np.full(reader.data.X.shape[1], float(noise))
        chances[copies] = 0
        self.shift_chances = reader.tensor(chances)  # that a view shifts each column at random
        self.moves = _counterfactual_moves(reader, copies, shift_proxies)
        self._counterfactuals: WeakKeyDictionary[RawBatch, list[RawBatch]] = WeakKeyDictionary()

    def draw(self, batch: RawBatch) -> list[Batch]:
        if batch not in self._counterfactuals:
            self._counterfactuals[batch] = [self._moved(batch, each) for each in self.moves]
        return [self._noisy(each) for each in [batch, *self._counterfactuals[batch]]]

    def _moved(self, batch: RawBatch, moves: np.ndarray | None) -> RawBatch:
        groups = self.reader.data.groups
        if groups is None or moves is None:
            return batch.with_features(batch.x)
        return batch.with_features(batch.x + self.reader.tensor(moves[groups.codes[batch.sources]]))

    def _noisy(self, batch: RawBatch) -> Batch:
        shift = torch.bernoulli(self.shift_chances) * torch.randn((), device=batch.x.device)
        return batch.with_features(batch.x + shift).drop_edges(self.edge_drop).aggregated()


def _counterfactual_moves(reader: Reader, copies: np.ndarray, shift_proxies: bool) -> list[Any]:
    """For each counterfactual, what to add to the features of each group's nodes.

    The last row, of zeros, is for unknown groups. Without groups, a second noisy view stands in.
    """
    groups = reader.data.groups
    if groups is None:
        return [None]
    if not (len(copies) or shift_proxies):
        raise ValueError("shift_proxies=False needs s as a column of X, and there is none.")
    means = group_means(reader.features, groups)
    both = np.zeros((len(means) + 1, means.shape[1]), dtype=np.float32)
    present = np.flatnonzero(groups.sizes)
    both[present] = means[next_groups(groups)[present]] - means[present]
    proxies = both.copy()
    proxies[:, copies] = 0
    if not len(copies):
        return [proxies]
    # The copies of s and the proxies also move separately. If they only moved together, a model
    # could use both, with weights that cancel.
    return [both - proxies, proxies, both] if shift_proxies else [both - proxies]


def disagreement(network: Any, views: list[Batch]) -> Tensor:
    """Minus the mean cosine of prediction and projection, between the first view and the others."""
    together = network.projector(torch.cat([network.embed(view) for view in views]))
    projected, predicted = (
        each.unflatten(0, (len(views), -1)) for each in (together, network.predictor(together))
    )
    cosine, fixed = nn.functional.cosine_similarity, projected.detach()
    there, back = cosine(predicted[:1], fixed[1:], dim=2), cosine(predicted[1:], fixed[:1], dim=2)
    return -(there + back).mean() / 2


def _mean_loss(trainer: Trainer, views: list[Batch], shift: Tensor | None = None) -> Tensor:
    """The task's loss as a mean over the views, with any ``shift`` added to the logits."""
    logits = (trainer.network(view) for view in views)
    losses = [
        trainer.task.loss(each if shift is None else each + shift, view)
        for each, view in zip(logits, views, strict=True)
    ]
    return torch.stack(losses).mean()
