"""NIFTY: embeddings that stay the same under noise and under a change of group."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrizations, parametrize

from .._graph.arrays import dense
from .._graph.data import GraphData
from .._graph.group_columns import follow_groups, group_means, next_groups, rank_columns
from .._nn.adam import Adam
from .._nn.batches import Batch, Block, Reader
from .._nn.layers import BatchNorm
from .._nn.loop import Epoch, Validate
from .._nn.losses import cross_entropy, label_targets
from .._nn.scaling import scale
from .._nn.sparse import SparseMatrix
from .._params import BOOLEAN, Rules, real
from .classifier import NetworkClassifier, Training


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

    def _make_epoch(self, training: Training) -> Epoch:
        network, reader = training.network, training.edited_reader
        rates = self.learning_rate, self.weight_decay
        siamese = nn.ModuleList([network.encoder, network.projector, network.predictor])
        agreeing = Adam(siamese.parameters(), *rates)
        learning = Adam([*network.encoder.parameters(), *network.head.parameters()], *rates)
        next_labelled = training.labelled_batches(reader.unaggregated())
        draw_views = self._view_drawer(training.task.edited, reader)

        def epoch(number: int) -> dict[str, Any]:
            batch, targets, _ = next_labelled()
            views = draw_views(batch)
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
        views = self._view_drawer(data, reader)(reader.unaggregated().batch(data, nodes.rows))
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

    def _view_drawer(self, data: GraphData, reader: Reader) -> Callable[[Batch], list[Batch]]:
        """A function from an unaggregated batch to its noisy and its counterfactual views."""
        worlds = [reader.tensor(scale(X, reader.scaling)) for X in self._counterfactuals(data)]
        may_shift = np.ones(data.X.shape[1], dtype=np.float32)
        may_shift[rank_columns(data)[1]] = 0
        chances = reader.tensor(may_shift * np.float32(self.feature_noise))

        def view(x: Tensor, blocks: tuple[Block, ...]) -> Batch:
            noisy = x + torch.bernoulli(chances) * torch.randn((), device=x.device)
            kept = tuple(_drop_edges(each, self.edge_drop, reader.plan.operator) for each in blocks)
            return reader.aggregate(Batch(noisy, kept))

        def views(batch: Batch) -> list[Batch]:
            rows = reader.tensor(batch.rows)
            return [view(x, batch.blocks) for x in (batch.x, *(world[rows] for world in worlds))]

        return views

    def _counterfactuals(self, data: GraphData) -> list[Any]:
        groups, copies = data.groups, rank_columns(data)[1]
        if groups is None:
            return [data.X]
        if not (len(copies) or self.shift_proxies):
            raise ValueError("shift_proxies=False needs s as a column of X, and there is none.")
        after, worlds = next_groups(groups), [data.X]
        if len(copies):
            worlds.append(follow_groups(data.X, groups, after, copies[:0], copies))
        if self.shift_proxies:
            means = group_means(data.X, groups)  # an unknown group indexes the same row twice
            means[:, copies] = 0
            # With and without the flip: in any fewer views, the group would still win a vote.
            worlds += [dense(X) + (means[after] - means[groups.codes]) for X in worlds]
        return worlds[1:]


def _drop_edges(block: Block, rate: float, operator: str) -> Block:
    if not rate:
        return block
    pattern, values = block.matrix.pattern, block.matrix.values
    kept = values * (torch.rand_like(values) >= rate)
    if operator != "sum":  # an average stays an average
        restore = pattern.row_sums(values) / pattern.row_sums(kept).clamp(min=1e-12)
        kept *= restore.index_select(0, pattern.rows)
    return Block(SparseMatrix(pattern, kept), block.targets)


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
