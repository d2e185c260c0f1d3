"""Graphair's three networks: the augmenter, the adversary and the encoder."""

from typing import Any

import torch
from torch import Tensor, nn

from ..._graph.arrays import CELLS_AT_ONCE
from ..._tasks.logits import Head
from ...nn import Batch, Block, make_encoder, relaxed_bernoulli
from ...nn._sparse import SparseMatrix
from .guard import Guard

N_LAYERS = 2  # as published


def on_graph(x: Any, block: Block) -> Batch:
    """The batch of all nodes of a graph, in which every layer aggregates by the same block."""
    return Batch(x, (block,) * N_LAYERS)


def _mlp(width: int, last: nn.Module) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(inplace=True), last)


class Augmenter(nn.Module):
    """A GNN whose output z scores the pairs of nodes and the features that a fair view keeps."""

    def __init__(self, encoder: Any, n_features: int, hidden_size: int) -> None:
        super().__init__()
        self.encoder = make_encoder(encoder, n_features, hidden_size, N_LAYERS)
        width = self.encoder.width
        self.for_edges = _mlp(width, nn.Linear(width, width))
        self.for_mask = _mlp(width, nn.Linear(width, n_features))

    def draw_mask(self, z: Tensor, x: Any) -> Tensor:
        """Ones for the entries of x that stay: for all of them, or for those stored if sparse."""
        if not isinstance(x, SparseMatrix):
            return relaxed_bernoulli(self.for_mask(z).sigmoid_())
        last: Any = self.for_mask[-1]
        scores = x.pattern.dots(self.for_mask[:-1](z), last.weight) + last.bias[x.pattern.columns]
        return relaxed_bernoulli(scores.sigmoid())

    def mask(self, z: Tensor, x: Any) -> tuple[Any, Tensor]:
        """The masked features, and their mean squared distance from x."""
        if isinstance(x, SparseMatrix):
            kept = x.values * self.draw_mask(z, x)
            return SparseMatrix(x.pattern, kept), _squared_error(kept, x.values) / max(len(kept), 1)
        # Parts that fit a CPU's cache keep the time linear in the nodes.
        step = len(x) if x.is_cuda else max(1, CELLS_AT_ONCE // x.shape[1])
        parts = [
            (own * self.draw_mask(some, own), own)
            for some, own in zip(z.split(step), x.split(step), strict=True)
        ]
        error = torch.stack([_squared_error(*pair) for pair in parts]).sum() / x.numel()
        return torch.cat([kept for kept, _ in parts]), error


def _squared_error(kept: Tensor, values: Tensor) -> Tensor:
    return nn.functional.mse_loss(kept, values, reduction="sum")


class GraphairNetwork(nn.Module):
    """All that a fit trains. With a ``code_size``, it has a guard for the encoder's output."""

    def __init__(
        self, encoder: Any, n_features: int, hidden_size: int, n_groups: int, code_size: int | None
    ) -> None:
        super().__init__()
        self.augmenter = Augmenter(encoder, n_features, hidden_size)
        self.encoder: Any = make_encoder(encoder, n_features, hidden_size, N_LAYERS)
        width, n_groups = self.encoder.width, max(n_groups, 1)
        self.adversary = nn.Sequential(
            make_encoder(encoder, n_features, hidden_size, N_LAYERS),
            _mlp(width, Head(width, n_groups)),
        )
        self.after_encoder = nn.Sequential()  # see add_projections
        self.guard = None if code_size is None else Guard(n_features, width, code_size, n_groups)

    def embed(self, batch: Batch) -> Tensor:
        return self.after_encoder(self.encoder(batch))
