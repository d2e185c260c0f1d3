"""The built-in encoders: our own code for what PyG's layers compute, arranged to read batches.

Each layer aggregates first and applies its weights second, which gives the same result as PyG's
order and lets the first aggregation be computed ahead. The tests load the same weights into both.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .._utils.params import Rule, one_of
from ._batches import Batch, Block
from ._layers import BatchNorm, Dropout, Linear
from ._pyg import PyGEncoder
from ._reader import Plan
from ._sparse import SparseMatrix

_NEGATIVE_SLOPE = 0.2  # of attention's leaky ReLU, as in GATConv


class Encoder(nn.Module):
    """Layers of one kind. A subclass says what a layer is, and how it aggregates."""

    operator = "gcn"
    ends_linear = False  # if so, a ReLU and dropout go between layers
    narrows_first = False  # it starts with weights that may as well come before aggregation

    def __init__(self, n_features: int, width: int, n_layers: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.plan = self.make_plan(n_layers)
        self.layers: Any = nn.ModuleList()
        for depth, (n_in, n_out) in enumerate(pairwise([n_features] + [width] * n_layers), 1):
            parts = self.make_layer(n_in, n_out, dropout)
            if self.ends_linear and depth < n_layers:
                parts += [nn.ReLU(inplace=True), Dropout(dropout)]
            self.layers.append(nn.Sequential(*parts))
        # Whether it has linear layers alone, which can be multiplied into one.
        self.is_linear = n_layers == 1 and all(isinstance(each, Linear) for each in parts)

    def make_plan(self, n_layers: int) -> Plan:
        return Plan(self.operator, hops=1, n_blocks=n_layers - 1)

    def make_layer(self, n_in: int, n_out: int, dropout: float) -> list[nn.Module]:
        raise NotImplementedError

    def input_weights(self) -> list[Tensor]:
        """The weight matrices that read the input, each with a column for each of its columns."""
        return [next(each for each in self.modules() if isinstance(each, Linear)).weight]

    def uses_edge_weights(self) -> bool:
        return bool(self.plan.hops or self.plan.n_blocks)

    def aggregate(self, block: Block, h: Tensor) -> Tensor:
        gathered = block.matrix @ h
        if self.plan.keeps_own:
            return torch.cat([gathered, h.index_select(0, block.targets)], dim=1)
        return gathered

    def forward(self, batch: Batch) -> Tensor:
        """Embed a batch. With a block for every layer, ``batch.x`` is not aggregated yet."""
        batch = batch.aggregated()
        h, blocks, layers = batch.x, batch.blocks, self.layers
        n_without = len(layers) - len(blocks)  # the first layers, which have no block
        for depth, layer in enumerate(layers):
            parts = list(layer)
            if depth >= n_without:
                if not depth and self.narrows_first:
                    h = parts.pop(0)(h)
                h = self.aggregate(blocks[depth - n_without], h)
            for part in parts:
                h = part(h)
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
        h = self.linear(h)
        return self.weighted_means(h, h @ self.source, h @ self.target, block) + self.bias

    @staticmethod
    def weighted_means(h: Tensor, as_source: Tensor, as_target: Tensor, block: Block) -> Tensor:
        """Each target's mean of h, given every node's score at either end of an edge."""
        pattern = block.matrix.pattern
        of_targets = as_target.index_select(0, block.targets).index_select(0, pattern.rows)
        scores = as_source.index_select(0, pattern.columns) + of_targets
        attention = pattern.relative_exp(functional.leaky_relu(scores, _NEGATIVE_SLOPE))
        attention = attention * block.matrix.values
        totals = pattern.row_sums(attention).unsqueeze(1) + 1e-16
        return SparseMatrix(pattern, attention) @ h / totals


class GAT(Encoder):
    """``GATConv`` layers. Their aggregation has weights, so none of it is computed ahead."""

    ends_linear = True

    def make_plan(self, n_layers: int) -> Plan:
        return Plan("sum", hops=0, n_blocks=n_layers)

    def make_layer(self, n_in: int, n_out: int, dropout: float) -> list[nn.Module]:
        return [Attention(n_in, n_out)]

    def forward(self, batch: Batch) -> Tensor:
        h = batch.x  # nothing is aggregated ahead, so a raw batch is the same
        for layer, block in zip(self.layers, batch.blocks, strict=True):
            attention, *rest = layer.children()
            h = attention(h, block)
            for part in rest:
                h = part(h)
        return h


ENCODERS: dict[str, type[Encoder]] = {
    "gcn": GCN,
    "gin": GIN,
    "sage": SAGE,
    "gat": GAT,
    "sgc": SGC,
    "mlp": MLP,
}
PYG_MODEL = Rule("a PyG model, or a function that builds one", callable)
ENCODER = one_of(*ENCODERS) | PYG_MODEL


def make_encoder(
    encoder: Any, n_features: int, hidden_size: int, n_layers: int = 1, dropout: float = 0.0
) -> Encoder | PyGEncoder:
    """A torch module from a :class:`Batch` to embeddings. Its ``width`` is their size.

    The built-in encoders are this package's own code, and do not call PyG. Given the same weights
    and input, their convolutions equal PyG's ``GCNConv``, ``GINConv``, ``SAGEConv``, ``GATConv``
    and ``SGConv`` within rounding. ``"gin"``, ``"sage"`` and ``"gat"`` also use the weights of the
    edges, which those layers of PyG do not.

    Parameters
    ----------
    encoder : {"gcn", "gin", "sage", "gat", "sgc", "mlp"}, torch module or callable
        A built-in encoder, a PyG model, or a function that builds one from
        ``(n_features, hidden_size)``.
    n_features, hidden_size : int
        The width of the input, and of the layers.
    n_layers : int, default=1
        The depth of a built-in encoder. For ``"sgc"`` it is the number of aggregations.
    dropout : float, default=0.0
        The rate of dropout after each layer of ``"sage"`` and ``"mlp"``, and between the layers of
        ``"gcn"``, ``"gin"`` and ``"gat"``. With one layer those three ignore it, and ``"sgc"`` and
        a PyG model always do.

    Returns
    -------
    torch module
        It has a ``width``, and a ``plan`` that tells a :class:`Reader` what batches to make.

    Examples
    --------
    >>> from torch_geometric.nn import GCNConv
    >>> from skfairgraph.nn import make_encoder
    >>> make_encoder("sage", 5, 16).width, make_encoder(GCNConv(-1, 4), 5, 16).width
    (16, 4)
    """
    if callable(encoder):
        return PyGEncoder(encoder, n_features, hidden_size)
    return ENCODERS[encoder](n_features, hidden_size, n_layers, dropout)
