"""FairGB: training on blends of nodes from opposite cells, a cell being a class and a group."""

from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from ..base import NetworkClassifier, Rule, boolean, integer, one_of, real
from ..nn import Batch, Dropout, Epoch, Plan, Schedule, Trainer

_BLEND_SHAPE = 2  # a node's share of its blend is drawn from Beta(2, 2), as published
# A model that has only just met the blends is nearly constant, and its gaps of zero would win.
_SETTLING_EPOCHS = 100


class NormalisedSAGE(nn.Module):
    """The paper's encoder: mean-SAGE layers whose outputs have unit length.

    Batch norm stands only between layers. After the last one it would see blends alone, and learn
    statistics that real nodes do not have.
    """

    def __init__(self, n_features: int, width: int, n_layers: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.plan = Plan("mean", hops=1, n_blocks=n_layers - 1, keeps_own=True)
        self.first = nn.Linear(2 * n_features, width)
        self.between = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.BatchNorm1d(width), Dropout(dropout))
            for _ in range(n_layers - 1)
        )
        self.later = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(n_layers - 1))

    def forward(self, batch: Batch) -> Tensor:
        h = functional.normalize(self.first(batch.x))
        for block, between, layer in zip(batch.blocks, self.between, self.later, strict=True):
            h = between(h)
            both = torch.cat([block.matrix @ h, h.index_select(0, block.targets)], dim=1)
            h = functional.normalize(layer(both))
        return h


class FairGBClassifier(NetworkClassifier):
    """A GNN trained on blends of nodes, with an equal share of the gradient for each cell.

    A cell is the training nodes of one class and one group. In each epoch of FairGB (Li et
    al., 2024), every training node is blended with a partner of the same group and another
    class, or of the same class and another group. The blend is linked to some of their
    neighbours, and is trained on both labels. Nodes without a partner, or of unknown group, keep
    their own features.

    Parameters
    ----------
    encoder : str, torch module or callable, default=None
        As for :class:`FairGNNClassifier`. None is the paper's SAGE, with unit-length outputs.
    eta : float, default=0.5
        The share η of epochs whose partners differ in class. In the others they differ in group.
    blend, balance : bool, default=True
        Train on blends, and equalise the cells' gradients. With neither, it is the plain GNN.
    blend_neighbours : bool, default=True
        Draw a blend's neighbours from those of both its nodes, by their shares, as in the paper.
        False takes those of the first alone, as the authors' code does, and can widen the gaps.
    warmup_epochs : int, default=5
        The first epochs, which train the plain GNN.
    hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, patience, batch_size
        As for :class:`FairGNNClassifier`, whose attributes this model has too.
    gap_weight, validation_fraction, class_weight, pos_label, device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import FairGBClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(600, random_state=0)
    >>> model = FairGBClassifier(max_epochs=60, random_state=0).fit(G[:300], y[:300])
    >>> model.score(G[300:], y[300:]) > 0.65
    True
    """

    makes_features_dense = True
    parameter_rules: ClassVar[dict[str, Rule]] = {
        "encoder": NetworkClassifier.all_parameter_rules()["encoder"] | one_of(None),
        "eta": real(0, 1),
        **dict.fromkeys(["blend", "balance", "blend_neighbours"], boolean()),
        "warmup_epochs": integer(0),
    }

    def __init__(
        self,
        encoder: Any = None,
        *,
        eta: float = 0.5,
        blend: bool = True,
        balance: bool = True,
        blend_neighbours: bool = True,
        warmup_epochs: int = 5,
        hidden_size: int = 16,
        n_layers: int = 2,
        dropout: float = 0.5,
        learning_rate: float = 0.01,
        weight_decay: float = 1e-5,
        max_epochs: int = 600,
        patience: int | None = 200,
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
        self.eta = eta
        self.blend = blend
        self.balance = balance
        self.blend_neighbours = blend_neighbours
        self.warmup_epochs = warmup_epochs

    def needs_groups(self) -> bool:
        return self.blend or self.balance

    def make_encoder(self) -> Any:
        if self.encoder is not None:
            return super().make_encoder()
        return NormalisedSAGE(self.n_features_in_, self.hidden_size, self.n_layers, self.dropout)

    def make_schedule(self, trainer: Trainer) -> Schedule:
        settling = min(self.warmup_epochs + _SETTLING_EPOCHS, self.max_epochs // 2)
        return Schedule(self.max_epochs, self.patience, settling if self.needs_groups() else 0)

    def make_epoch(self, trainer: Trainer) -> Epoch:
        network, task, reader, rng = trainer.network, trainer.task, trainer.reader, trainer.rng
        nodes = task.train
        groups = reader.data.groups_of(nodes.rows)
        if not (self.needs_groups() and task.has_groups and (groups >= 0).any()):
            return super().make_epoch(trainer)
        optimiser, labelled = trainer.optimiser(network), trainer.labelled_batches()
        other_class = Partners(same=groups, other=nodes.labels)
        other_group = Partners(same=nodes.labels, other=groups)
        weights = nodes.weights / nodes.weights.mean()
        size = min(len(nodes), trainer.batch_size or len(nodes))

        def blended_loss() -> Tensor:
            own = partner = rng.choice(len(nodes), size, replace=False)
            if self.blend:
                partner = (other_class if rng.random() < self.eta else other_group).draw(own, rng)
            share = rng.beta(_BLEND_SHAPE, _BLEND_SHAPE, size)
            logits = network(self._blends(trainer, nodes.rows[own], nodes.rows[partner], share))
            # Each blend has two losses: on its own node's label, and on its partner's.
            both = np.concatenate([own, partner])
            losses = task.losses(logits.repeat(2, 1), reader.tensor(nodes.labels[both]))
            factors = np.concatenate([share, 1 - share]) * weights[both]
            if self.balance:
                errors = -np.expm1(-losses.numpy(force=True))  # 1 − the label's probability
                factors *= cell_weights(factors * errors, nodes.labels[both], groups[both])
            return losses.dot(reader.tensor(factors)) / size

        def epoch(number: int) -> dict[str, Any]:
            if number < self.warmup_epochs:
                batch = next(labelled)
                loss = task.loss(network(batch), batch)
            else:
                loss = blended_loss()
            optimiser.step(loss)
            return {"loss": loss}

        return epoch

    def _blends(
        self, trainer: Trainer, own: np.ndarray, partner: np.ndarray, share: np.ndarray
    ) -> Batch:
        """New nodes, each with ``share`` of one node of the graph and the rest of its partner."""
        reader, rng = trainer.reader, trainer.rng
        graph = reader.data.incoming
        incoming = graph[own]
        if self.blend:
            if self.blend_neighbours:
                kept = np.where(own == partner, 1, share)  # or some of its edges would count twice
                incoming = thinned(incoming, kept, rng) + thinned(graph[partner], 1 - kept, rng)
            incoming = some_neighbours(incoming, graph, rng)
        first, second = (reader.aggregate(rows, n_hops=0) for rows in (own, partner))
        features = share[:, None] * first + (1 - share[:, None]) * second
        return reader.batch_of_new_nodes(features, incoming, rng)


class Partners:
    """Draws for a node one that has its code in ``same``, and a different one in ``other``.

    A node is its own partner where there is none, or where one of its codes is unknown.
    """

    def __init__(self, same: np.ndarray, other: np.ndarray) -> None:
        # Sorted by both codes, the nodes that share ``same`` form a run, and a cell is part of it.
        is_known = (same >= 0) & (other >= 0)
        runs = np.where(is_known, same, -1)
        cells = np.where(is_known, same * (other.max() + 1) + other, -1)
        self.order = np.argsort(cells, kind="stable")
        self.run_start, run_size = _spans(runs, self.order)
        self.cell_start, self.cell_size = _spans(cells, self.order)
        self.n_partners = run_size - self.cell_size

    def draw(self, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        partners, has_any = nodes.copy(), self.n_partners[nodes] > 0
        nodes = nodes[has_any]
        places = self.run_start[nodes] + rng.integers(self.n_partners[nodes])
        places += self.cell_size[nodes] * (places >= self.cell_start[nodes])  # skips its own cell
        partners[has_any] = self.order[places]
        return partners


def _spans(codes: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each node's code starts among the sorted codes, and how many nodes have it."""
    starts, ends = (codes[order].searchsorted(codes, side) for side in ("left", "right"))
    return starts, ends - starts


def thinned(rows: Any, chances: np.ndarray, rng: np.random.Generator) -> Any:
    """The CSR array with each entry kept at its row's chance."""
    kept = rows.copy()
    kept.data *= rng.random(rows.nnz) < chances.repeat(np.diff(rows.indptr))
    kept.eliminate_zeros()
    return kept


def some_neighbours(rows: Any, graph: Any, rng: np.random.Generator) -> Any:
    """These rows of the graph, each cut at random to the degree of a random node."""
    counts, others = np.diff(rows.indptr), rng.integers(graph.shape[0], size=rows.shape[0])
    limits = np.minimum(counts, graph.indptr[others + 1] - graph.indptr[others])
    # Sorting by the row's number plus a random fraction shuffles the entries within each row.
    shuffled = np.argsort(np.arange(len(counts)).repeat(counts) + rng.random(rows.nnz))
    ranks = np.arange(rows.nnz) - rows.indptr[:-1].repeat(counts)
    kept = shuffled[ranks < limits.repeat(counts)]
    indptr = np.concatenate([[0], limits.cumsum()])
    return sparse.csr_array((rows.data[kept], rows.indices[kept], indptr), shape=rows.shape)


def cell_weights(gradients: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A weight for each loss, that scales its cell's total gradient down to the smallest one."""
    weights, is_known = np.ones(len(labels)), groups >= 0
    if not is_known.any():
        return weights
    n_groups = groups.max() + 1
    cells, places = np.unique((labels * n_groups + groups)[is_known], return_inverse=True)
    totals = np.bincount(places, gradients[is_known])
    # A class with an empty cell would always pull less than the others, and end up never predicted.
    # So its other cells make up the share.
    n_cells = np.bincount(cells // n_groups)[cells // n_groups]
    weights[is_known] = (n_cells.max() / n_cells * totals.min() / (totals + 1e-6))[places]
    weights[~is_known] = weights[is_known].mean()
    return weights
