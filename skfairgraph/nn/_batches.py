"""What a network reads for some nodes, and what a loss needs to know about them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ._sparse import SparseMatrix

if TYPE_CHECKING:
    from ._reader import Reader


class Block(NamedTuple):
    """One layer's aggregation, from its source nodes to its target nodes."""

    matrix: Any  # a SparseMatrix, or anything else with a product
    targets: Tensor  # their positions among the sources


@dataclass(frozen=True, eq=False)
class Batch:
    """Some nodes, ready for a network: ``network(batch)`` has a row for each.

    Attributes
    ----------
    x : Tensor of shape (n_sources, n_inputs)
        The input of the first layer that has weights. Most built-in encoders get it aggregated
        already; to change the features themselves, ask for a :class:`RawBatch`.
    blocks : tuple
        The aggregations that are left for the encoder to do.
    nodes, sources : ndarray
        The positions in the whole graph of the batch's nodes, and of the rows of ``x``.
    s : Tensor of shape (n_nodes,)
        The code of each node's group, or -1 where that is unknown.
    y, weights : Tensor of shape (n_nodes,)
        For labelled nodes, the codes of their classes, and weights whose mean is about 1.
    targets : Tensor
        For labelled nodes, what the task's loss reads. For classes, it is one-hot times weights.

    Examples
    --------
    >>> batch = next(trainer.labelled_batches())
    >>> len(trainer.network(batch)) == len(batch.y) == len(batch.s)
    True
    """

    x: Any
    blocks: tuple[Block, ...] = ()
    nodes: Any = None
    sources: Any = None
    s: Any = None
    n_groups: int = 0
    y: Any = None
    weights: Any = None
    targets: Any = None

    @cached_property
    def memberships(self) -> Tensor:
        """One-hot ``s``, of shape (n_nodes, n_groups). An unknown group is a row of zeros."""
        return (self.s == torch.arange(self.n_groups, device=self.s.device)[:, None]).float().t()

    def with_features(self, x: Tensor) -> Self:
        """The same batch with another ``x`` of the same shape. Gradients pass through it."""
        return replace(self, x=x)

    def aggregated(self) -> "Batch":
        """The batch as an encoder reads it."""
        return self


@dataclass(frozen=True, eq=False)
class RawBatch(Batch):
    """A batch whose ``x`` is the scaled features of all the nodes that it depends on.

    It is for methods that change features or edges, and works with every encoder. It costs an
    aggregation each time that a network reads it, unless that is done once by :meth:`aggregated`.

    Examples
    --------
    >>> batch = next(trainer.labelled_batches(raw=True))
    >>> logits = trainer.network(batch.with_features(2 * batch.x).perturbed(edge_drop=0.1))
    """

    reader: "Reader" = None  # type: ignore[assignment]

    def aggregated(self) -> Batch:
        x, n_hops = self.x, self.reader.plan.hops
        for block in self.blocks[:n_hops]:
            x = block.matrix @ x
        return self._with_aggregate(x, self._own(), self.blocks[n_hops:])

    def perturbed(self, *, edge_drop: float = 0.0, shift: Tensor | None = None) -> Batch:
        """The batch with each edge dropped at this rate, and ``shift`` added to each row of x."""
        shift = torch.zeros_like(self.x[0]) if shift is None else shift
        if self.reader.plan.hops == 1 and not self.x.requires_grad:
            return self._corrected(edge_drop, shift)
        return self._aggregated_anew(edge_drop, shift)

    def _aggregated_anew(self, edge_drop: float, shift: Tensor) -> Batch:
        blocks = tuple(self._thinned(block, edge_drop) for block in self.blocks)
        return replace(self, x=self.x + shift, blocks=blocks).aggregated()

    def _corrected(self, edge_drop: float, shift: Tensor) -> Batch:
        """``_aggregated_anew`` as a small correction to one aggregation, which is kept."""
        first, *later = self.blocks
        pattern, values = first.matrix.pattern, first.matrix.values
        aggregate, own, totals = self._unperturbed
        dropped, remaining, factors = self._draw_drops(first, totals, edge_drop)
        lost = self.x[pattern.columns[dropped]] * values[dropped].unsqueeze(1)
        aggregate = aggregate.addr(remaining, shift).index_add_(0, pattern.rows[dropped], -lost)
        return self._with_aggregate(
            aggregate * factors.unsqueeze(1),
            None if own is None else own + shift,
            tuple(self._thinned(block, edge_drop) for block in later),
        )

    @cached_property
    def _unperturbed(self) -> tuple[Tensor, Tensor | None, Tensor]:
        matrix = self.blocks[0].matrix
        return matrix @ self.x, self._own(), matrix.pattern.row_sums(matrix.values)

    def _thinned(self, block: Block, rate: float) -> Block:
        pattern, values = block.matrix.pattern, block.matrix.values
        dropped, _, factors = self._draw_drops(block, pattern.row_sums(values), rate)
        values = values.index_fill(0, dropped, 0) * factors.index_select(0, pattern.rows)
        matrix = SparseMatrix(pattern, values)
        # A user's model may ignore weights, so its edges must really go.
        return block._replace(
            matrix=matrix.select(values > 0) if self.reader.plan.whole_graph else matrix
        )

    def _draw_drops(self, block: Block, totals: Tensor, rate: float) -> tuple[Tensor, ...]:
        """The entries to drop, each row's remaining weight, and a factor that restores a mean."""
        pattern, values = block.matrix.pattern, block.matrix.values
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        count = rng.binomial(len(values), rate)
        dropped = self.reader.tensor(rng.choice(len(values), count, replace=False))
        remaining = totals.index_add(0, pattern.rows[dropped], -values[dropped])
        if self.reader.plan.operator == "sum":
            return dropped, remaining, torch.ones_like(remaining)
        # What is left of a row that lost every entry is rounding error.
        return dropped, remaining, torch.where(remaining > 1e-4 * totals, totals / remaining, 0)

    def _own(self) -> Tensor | None:
        keeps_own = self.reader.plan.keeps_own
        return self.x.index_select(0, self.blocks[0].targets) if keeps_own else None

    def _with_aggregate(self, x: Tensor, own: Tensor | None, blocks: tuple[Block, ...]) -> Batch:
        x = self.reader.scale_aggregate(x)
        x = x if own is None else torch.cat([x, own], dim=1)
        labels = self.y, self.weights, self.targets
        return Batch(x, blocks, self.nodes, None, self.s, self.n_groups, *labels)
