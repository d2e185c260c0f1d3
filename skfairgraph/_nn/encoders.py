"""The encoders: PyG's layers, rearranged to read batches.

Each layer aggregates first and applies its weights second, which gives the same result as PyG's
order and lets the first aggregation be computed ahead. The tests load the same weights into both.
"""

from collections.abc import Callable
from inspect import signature
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .batches import Batch, Block, Plan
from .layers import BatchNorm, Dropout, Linear
from .sparse import SparseMatrix


class Encoder(nn.Module):
    """Layers of one kind. A subclass says what a layer is, and how it aggregates."""

    operator = "gcn"
    ends_linear = False  # if so, a ReLU and dropout go between layers
    narrows_first = False  # it starts with weights that may as well come before aggregation

    def __init__(self, n_features: int, width: int, n_layers: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.plan = self.make_plan(n_layers)
        self.layers = nn.ModuleList()
        for depth, (n_in, n_out) in enumerate(pairwise([n_features] + [width] * n_layers), 1):
            parts = self.make_layer(n_in, n_out, dropout)
            if self.ends_linear and depth < n_layers:
                parts += [nn.ReLU(inplace=True), Dropout(dropout)]
            self.layers.append(nn.Sequential(*parts))
        self.is_linear = n_layers == 1 and all(isinstance(each, Linear) for each in parts)

    def make_plan(self, n_layers: int) -> Plan:
        return Plan(self.operator, hops=1, n_blocks=n_layers - 1)

    def make_layer(self, n_in: int, n_out: int, dropout: float) -> list[nn.Module]:
        raise NotImplementedError

    @property
    def input_layer(self) -> Linear:
        """The layer that reads the features."""
        return next(each for each in self.modules() if isinstance(each, Linear))

    def aggregate(self, block: Block, h: Tensor) -> Tensor:
        gathered = block.matrix @ h
        if self.plan.keeps_own:
            return torch.cat([gathered, h.index_select(0, block.targets)], dim=1)
        return gathered

    def forward(self, batch: Batch) -> Tensor:
        """Embed a batch. With a block for every layer, ``batch.x`` is not aggregated yet."""
        h, blocks = batch.x, batch.blocks
        n_without = len(self.layers) - len(blocks)
        for depth, layer in enumerate(self.layers):
            parts = list(layer.children())
            if depth >= n_without:
                if not depth and self.narrows_first:
                    h = parts.pop(0)(h)
                h = self.aggregate(blocks[depth - n_without], h)
            for part in parts:
                h = part.forward(h)  # calling a module costs as much as a small layer does
        return h


class GCN(Encoder):
    """A linear layer without bias, and then ``GCNConv``."""

    ends_linear = narrows_first = True

    def make_layer(self, n_in: int, n_out: int, dropout: float) -> list[nn.Module]:
        layers: list[nn.Module] = [Linear(n_in, n_out, bias=False)] if not self.layers else []
        convolution = Linear(n_out, n_out)
        nn.init.xavier_uniform_(convolution.weight)
        nn.init.zeros_(convolution.bias)
        return [*layers, convolution]


class GIN(Encoder):
    """``GINConv`` with ε = 0 around a linear layer and batch norm."""

    operator = "sum"
    ends_linear = True

    def make_layer(self, n_in: int, n_out: int, dropout: float) -> list[nn.Module]:
        # Batch norm cancels a bias, whose gradient would be rounding noise for Adam to amplify.
        return [Linear(n_in, n_out, bias=False), BatchNorm(n_out)]


class SAGE(Encoder):
    """``SAGEConv`` with the mean, and then ReLU, batch norm and dropout."""

    def make_plan(self, n_layers: int) -> Plan:
        return Plan("mean", hops=1, n_blocks=n_layers - 1, keeps_own=True)

    def make_layer(self, n_in: int, n_out: int, dropout: float) -> list[nn.Module]:
        return [Linear(2 * n_in, n_out), nn.ReLU(inplace=True), BatchNorm(n_out), Dropout(dropout)]


class SGC(Encoder):
    """``SGConv``: ``n_layers`` GCN aggregations, and then one linear layer."""

    def __init__(self, n_features: int, width: int, n_layers: int, dropout: float) -> None:
        super().__init__(n_features, width, 1, dropout)
        self.plan = Plan("gcn", hops=n_layers, n_blocks=0)

    def make_layer(self, n_in: int, n_out: int, dropout: float) -> list[nn.Module]:
        return [Linear(n_in, n_out)]


class MLP(Encoder):
    """Linear layers, each with ReLU and dropout. It does not read the edges."""

    def make_plan(self, n_layers: int) -> Plan:
        return Plan("sum", hops=0, n_blocks=0)

    def make_layer(self, n_in: int, n_out: int, dropout: float) -> list[nn.Module]:
        return [Linear(n_in, n_out), nn.ReLU(inplace=True), Dropout(dropout)]


class Attention(nn.Module):
    """``GATConv`` with one head. An edge's weight multiplies its attention before normalising."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__()
        self.linear = Linear(n_in, n_out, bias=False)
        nn.init.xavier_uniform_(self.linear.weight)
        self.source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, n_out))[0])
        self.target = nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, n_out))[0])
        self.bias = nn.Parameter(torch.zeros(n_out))

    def forward(self, h: Any, block: Block) -> Tensor:
        h, pattern = self.linear(h), block.matrix.pattern
        of_targets = (h @ self.target).index_select(0, block.targets).index_select(0, pattern.rows)
        scores = (h @ self.source).index_select(0, pattern.columns) + of_targets
        attention = pattern.softmax(functional.leaky_relu(scores, 0.2)) * block.matrix.values
        totals = pattern.row_sums(attention).unsqueeze(1) + 1e-16
        return SparseMatrix(pattern, attention) @ h / totals + self.bias


class GAT(Encoder):
    """``GATConv`` layers. Their aggregation has weights, so none of it is computed ahead."""

    ends_linear = True

    def make_plan(self, n_layers: int) -> Plan:
        return Plan("sum", hops=0, n_blocks=n_layers)

    def make_layer(self, n_in: int, n_out: int, dropout: float) -> list[nn.Module]:
        return [Attention(n_in, n_out)]

    def forward(self, batch: Batch) -> Tensor:
        h = batch.x
        for layer, block in zip(self.layers, batch.blocks, strict=True):
            attention, *rest = layer.children()
            h = attention(h, block)
            for part in rest:
                h = part(h)
        return h


class UserEncoder(nn.Module):
    """A user's PyG model, run on the whole graph."""

    plan = Plan("sum", hops=0, n_blocks=0, whole_graph=True)
    is_linear = False

    def __init__(self, factory: Callable[[int, int], Any], n_features: int, width: int) -> None:
        super().__init__()
        self.model = factory(n_features, width)
        if not isinstance(self.model, nn.Module):
            raise TypeError(
                "encoder(n_features, hidden_size) must return a torch module, "
                f"but it returned {self.model!r}."
            )
        self.takes_weights = "edge_weight" in signature(self.model.forward).parameters
        # A trial run finds the output width, and gives lazy layers their weights.
        trial = self.model.eval()(torch.zeros(2, n_features), torch.tensor([[0, 1], [1, 0]]))
        self.width = trial.shape[1]

    def forward(self, batch: Batch) -> Tensor:
        x, ((edges, targets),) = batch.x, batch.blocks
        if isinstance(x, SparseMatrix):
            raise ValueError(
                "A custom encoder reads dense features, and X is wide and sparse. Reduce it "
                "first with OnFeatures(TruncatedSVD(...)), or use a built-in encoder."
            )
        weights = {"edge_weight": edges.values} if self.takes_weights else {}
        return self.model(x, edges.pattern.edge_index, **weights).index_select(0, targets)


ENCODERS: dict[str, type[Encoder]] = {
    "gcn": GCN,
    "gin": GIN,
    "sage": SAGE,
    "gat": GAT,
    "sgc": SGC,
    "mlp": MLP,
}


def make_encoder(
    encoder: Any, n_features: int, width: int, n_layers: int, dropout: float
) -> Encoder | UserEncoder:
    if callable(encoder):
        return UserEncoder(encoder, n_features, width)
    return ENCODERS[encoder](n_features, width, n_layers, dropout)
