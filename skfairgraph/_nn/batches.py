"""From a graph to what an encoder reads for some of its nodes.

The first aggregation of most encoders has no weights, so it is computed once for a graph and
cached on it. Later layers get blocks: their aggregation matrix, cut down to the nodes needed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from .._graph.arrays import row_slices
from .._graph.data import GraphData
from .._graph.operators import compact, count_edges_into, operator_rows
from .scaling import column_moments, fit_scaling, scale
from .sparse import SparseMatrix

# A training batch samples the neighbours of a layer that would have more edges than this.
MAX_EXACT_EDGES = 250_000
_SAMPLED_EDGES = 50_000
_MAX_KEPT_BATCHES = 32


class Plan(NamedTuple):
    """Which aggregations an encoder needs."""

    operator: str  # see operator_rows
    hops: int  # those that come before any weight
    n_blocks: int  # those that come after
    keeps_own: bool = False  # the node's own row stands beside the aggregate, as in SAGE
    whole_graph: bool = False  # a user's model, which may reach any node


class Block(NamedTuple):
    """One layer's aggregation, from its source nodes to its target nodes."""

    matrix: Any  # a SparseMatrix, or anything else with a product
    targets: Tensor  # their positions among the sources


class Batch(NamedTuple):
    """The input of the first layer that has weights, and a block for each later aggregation."""

    x: Any  # a Tensor, or a SparseMatrix for wide sparse features
    blocks: tuple[Block, ...] = ()
    rows: Any = None  # the nodes of x, in the whole graph


@dataclass(frozen=True, eq=False)
class Reader:
    """Makes batches for one encoder, with the scaling that was fitted for it."""

    plan: Plan
    scaling: dict[str, np.ndarray]
    device: Any = "cpu"
    dtype: torch.dtype = torch.float32

    @classmethod
    def fit(
        cls, plan: Plan, data: GraphData, device: Any = "cpu", *, aggregates: bool = True
    ) -> "Reader":
        """Fit the scaling of the features, and of their ``aggregates``, on all nodes.

        It needs no labels, so folds share it.
        """
        scaling = data.cache.get("scaling", lambda: fit_scaling(data.X))
        if aggregates and plan.hops and "mean" in scaling:
            reader = cls(plan, scaling)
            key = ("aggregate scaling", plan.operator, plan.hops)
            scaling = data.cache.get(key, lambda: reader._with_aggregate_scaling(data))
        return cls(plan, scaling, device)

    def _with_aggregate_scaling(self, data: GraphData) -> dict[str, np.ndarray]:
        """Averaging narrows a column and summing widens it, so each gets its spread back."""
        mean, deviation = column_moments(self._aggregate_all(data, self.plan.hops))
        before = self.scaling["deviation"]
        factor = before / np.maximum(deviation, 1e-2 * before + 1e-12)
        return {
            **self.scaling,
            "aggregate_mean": mean.astype(np.float32),
            "aggregate_factor": factor.astype(np.float32),
        }

    def tensor(self, array: Any) -> Any:
        """A copy of a NumPy or SciPy array on the device, with floats in the reader's dtype."""
        if sparse.issparse(array):
            return SparseMatrix.of(array, self.device, self.dtype)
        dtype = self.dtype if array.dtype.kind == "f" else None
        return torch.tensor(array, dtype=dtype, device=self.device)

    def batch(
        self, data: GraphData, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> Batch:
        """The batch for these nodes. With a generator, large neighbourhoods are sampled."""
        return self._batch(data, rows, rng)[0]

    def _batch(
        self, data: GraphData, rows: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[Batch, bool]:
        if self.plan.whole_graph:
            edges = Block(self.tensor(data.links.incoming), self.tensor(rows))
            return Batch(self.tensor(self.features(data)), (edges,)), True
        blocks: list[Block] = []
        is_exact = True
        for _ in range(self.plan.n_blocks):
            sample = None
            if rng is not None and count_edges_into(data.links, rows).sum() > MAX_EXACT_EDGES:
                sample, is_exact = (_SAMPLED_EDGES, rng), False
            matrix = operator_rows(data.links, self.plan.operator, rows, sample)
            matrix, sources = compact(matrix, rows)
            blocks.insert(0, Block(self.tensor(matrix), self.tensor(sources.searchsorted(rows))))
            rows = sources
        return Batch(self.tensor(self._inputs(data, rows)), tuple(blocks), rows), is_exact

    def cycle(
        self, data: GraphData, parts: list[np.ndarray], rng: np.random.Generator
    ) -> Callable[[], tuple[int, Batch]]:
        """A function that gives the parts' numbers and batches in turn, for ever."""
        kept: dict[int, Batch] = {}
        turns = count()

        def next_batch() -> tuple[int, Batch]:
            part = next(turns) % len(parts)
            if part in kept:
                return part, kept[part]
            batch, is_exact = self._batch(data, parts[part], rng)
            if is_exact and len(parts) <= _MAX_KEPT_BATCHES:
                kept[part] = batch
            return part, batch

        return next_batch

    def unaggregated(self) -> "Reader":
        """A reader that leaves the first aggregation undone, for methods that change its input."""
        scaling = {name: each for name, each in self.scaling.items() if "aggregate" not in name}
        plan = Plan(self.plan.operator, hops=0, n_blocks=self.plan.n_blocks + 1)
        return Reader(plan, scaling, self.device, self.dtype)

    def aggregate(self, batch: Batch) -> Batch:
        """From a batch of the ``unaggregated`` reader to one of this reader."""
        first, *later = batch.blocks
        own = batch.x.index_select(0, first.targets)
        return Batch(self.first_input(first.matrix @ batch.x, own), tuple(later))

    def first_input(self, gathered: Tensor, own: Tensor) -> Tensor:
        """A batch's x, from its nodes' aggregated features and their own."""
        mean, factor = self._aggregate_scaling
        x = (gathered - mean).mul_(factor)
        return torch.cat([x, own], dim=1) if self.plan.keeps_own else x

    @cached_property
    def _aggregate_scaling(self) -> list[Tensor]:
        return [self.tensor(self.scaling[f"aggregate_{name}"]) for name in ("mean", "factor")]

    def features(self, data: GraphData) -> Any:
        """The scaled features of all nodes, before any aggregation."""
        return self._aggregate_all(data, 0)

    def _inputs(self, data: GraphData, rows: np.ndarray) -> Any:
        x = self._aggregate(data, rows, self.plan.hops)
        if "aggregate_mean" in self.scaling:
            x = (x - self.scaling["aggregate_mean"]) * self.scaling["aggregate_factor"]
        if not self.plan.keeps_own:
            return x
        both = [x, self._aggregate(data, rows, 0)]
        return sparse.hstack(both, format="csr") if sparse.issparse(x) else np.hstack(both)

    def _aggregate(self, data: GraphData, rows: np.ndarray, hops: int) -> Any:
        """The scaled features of these nodes after some aggregations."""
        is_dense, is_much = "mean" in self.scaling, 20 * len(rows) > data.n_nodes
        if (is_dense or not hops) and (is_much or self._key(hops) in data.cache):
            everything = self._aggregate_all(data, hops)
            return everything.take(rows, axis=0) if is_dense else everything[rows]
        if not hops:
            return scale(data.X[rows], self.scaling)
        matrix, sources = compact(operator_rows(data.links, self.plan.operator, rows), rows)
        return _multiply(matrix, self._aggregate(data, sources, hops - 1))

    def _aggregate_all(self, data: GraphData, hops: int) -> Any:
        def compute() -> Any:
            if not hops:
                return scale(data.X, self.scaling)
            before = self._aggregate_all(data, hops - 1)
            after, nodes = np.empty_like(before), np.arange(data.n_nodes)
            for rows in row_slices(data.n_nodes, 1 + data.links.A.nnz // data.n_nodes):
                matrix = operator_rows(data.links, self.plan.operator, nodes[rows])
                after[rows] = _multiply(matrix, before)
            return after

        return data.cache.get(self._key(hops), compute)

    def _key(self, hops: int) -> tuple[Any, ...]:
        scaling = (self.scaling.get(name) for name in ("offset", "mean", "factor"))
        contents = tuple(None if each is None else each.tobytes() for each in scaling)
        return "aggregate", self.plan.operator if hops else None, hops, contents


def _multiply(matrix: Any, x: Any) -> Any:
    if sparse.issparse(x):
        return matrix @ x
    return (SparseMatrix.of(matrix) @ torch.from_numpy(x)).numpy()


def split_rows(n_rows: int, size: int | None, rng: np.random.Generator) -> list[np.ndarray]:
    """The positions ``0 … n_rows - 1`` in random parts of at most ``size``."""
    if size is None or n_rows <= size:
        return [np.arange(n_rows)]
    return np.array_split(rng.permutation(n_rows), -(-n_rows // size))
