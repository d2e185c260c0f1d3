"""What a network reads for some nodes, and what a loss needs to know about them."""

from collections.abc import Callable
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
    """One layer's aggregation, from its source nodes to its target nodes.

    Attributes
    ----------
    matrix
        ``matrix @ h`` takes a row for each source, and gives a row for each target.
    targets : Tensor
        The targets' positions among the sources.

    Examples
    --------
    >>> batch = next(trainer.labelled_batches(raw=True))
    >>> block = batch.blocks[0]
    >>> source, target = block.edges()
    >>> alike = (batch.x[source] * batch.x[target]).sum(dim=1).sigmoid()
    >>> len(block.weighted(alike).matrix @ batch.x) == len(batch.y)
    True
    """

    matrix: Any  # a SparseMatrix, or anything else with a product
    targets: Tensor

    def edges(self) -> tuple[Tensor, Tensor]:
        """The positions among the sources of each edge's source and target. Loops are edges."""
        pattern = self.matrix.pattern
        return pattern.columns.long(), self.targets.index_select(0, pattern.rows)

    def weighted(self, factors: Tensor) -> "Block":
        """The block with each of its :meth:`edges` times a factor, which gradients reach."""
        return self._replace(matrix=SparseMatrix(self.matrix.pattern, self.matrix.values * factors))


@dataclass(frozen=True, eq=False)
class Batch:
    """Some nodes, ready for a network: ``network(batch)`` has a row for each.

    Attributes
    ----------
    x : Tensor of shape (n_sources, n_inputs)
        The input of the first layer that has weights. Most built-in encoders get it aggregated
        already; to change the features themselves, ask for a :class:`RawBatch`.
    blocks : tuple of Block
        The aggregations that are left for the encoder to do.
    nodes, sources : ndarray
        The positions in the whole graph of the batch's nodes, and of the rows of ``x``.
    s : Tensor of shape (n_nodes,)
        The code of each node's group, or -1 where that is unknown.
    n_groups : int
        The number of groups in the whole graph.
    y, weights : Tensor of shape (n_nodes,)
        For labelled nodes, the codes of their classes, and weights whose mean is about 1. The
        task's loss reads both, and ``dataclasses.replace`` changes them.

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

    @cached_property
    def memberships(self) -> Tensor:
        """One-hot ``s``, of shape (n_nodes, n_groups). An unknown group is a row of zeros."""
        return (self.s == torch.arange(self.n_groups, device=self.s.device)[:, None]).float().t()

    @cached_property
    def _labels_as_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """``y`` and ``weights``, for compiled code."""
        return self.y.numpy(force=True), self.weights.numpy(force=True)

    def with_features(self, x: Tensor) -> Self:
        """The same batch with another ``x`` of the same shape. Gradients pass through it."""
        if x.shape != self.x.shape:
            raise ValueError(f"x must have the shape {tuple(self.x.shape)}, not {tuple(x.shape)}.")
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
    >>> logits = trainer.network(batch.with_features(2 * batch.x).drop_edges(0.1))
    """

    reader: "Reader" = None  # type: ignore[assignment]

    def aggregated(self) -> Batch:
        """The batch as an encoder reads it: ``x`` is aggregated and scaled. Gradients pass."""
        x, plan = self.x, self.reader.plan
        for block in self.blocks[: plan.hops]:
            x = block.matrix @ x
        x = self.reader.scale_aggregate(x)
        if plan.keeps_own:
            x = torch.cat([x, self.x.index_select(0, self.blocks[0].targets)], dim=1)
        labels = {"y": self.y, "weights": self.weights}
        return Batch(x, self.blocks[plan.hops :], self.nodes, None, self.s, self.n_groups, **labels)

    def drop_edges(self, rate: float) -> Self:
        """The batch with each edge of each layer dropped at this rate. A mean stays a mean."""
        return replace(self, blocks=tuple(self._thinned(block, rate) for block in self.blocks))

    def _thinned(self, block: Block, rate: float) -> Block:
        values = block.matrix.values
        # Drawing the few edges that go is far cheaper than a draw for each edge.
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        count = rng.binomial(len(values), rate)
        dropped = self.reader.tensor(rng.choice(len(values), count, replace=False))
        kept = values.index_fill(0, dropped, 0)
        if self.reader.plan.whole_graph:  # its model may ignore weights, so edges must really go
            return block._replace(matrix=block.matrix.select(kept > 0))
        return self._with_values(block, kept)

    def reweight_edges(self, factors: Callable[[Tensor, Tensor], Tensor]) -> Self:
        """The batch with each edge's weight times a factor. A mean stays a mean.

        ``factors(source, target)`` is given the rows of ``x`` at the two ends of a layer's edges,
        and gradients pass through it. A node's loop to itself keeps the factor 1.
        """
        blocks, rows = [], torch.arange(len(self.x), device=self.x.device)
        for block in self.blocks:
            # A user's model runs on every node, and the targets are picked from its output.
            layer = block._replace(targets=rows) if self.reader.plan.whole_graph else block
            source, target = (rows.index_select(0, end) for end in layer.edges())
            scales = factors(source, target).masked_fill(source == target, 1)
            blocks.append(self._with_values(block, block.matrix.values * scales))
            rows = rows.index_select(0, block.targets)
        return replace(self, blocks=tuple(blocks))

    def _with_values(self, block: Block, values: Tensor) -> Block:
        """The block with other weights. Unless it is a sum, each node's total stays as it was."""
        pattern = block.matrix.pattern
        if self.reader.plan.operator != "sum":
            before, after = (
                torch.segment_reduce(each, "sum", offsets=pattern.indptr)
                for each in (block.matrix.values, values)
            )
            values = values * (before / after.clamp(min=1e-12)).index_select(0, pattern.rows)
        return block._replace(matrix=SparseMatrix(pattern, values))
