"""How Graphair's augmenter draws a fair view: the pairs that it scores, and the sampling."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from ..._graph.data import Links
from ...nn import Block, Plan, relaxed_bernoulli
from ...nn._sparse import Pattern, SparseMatrix


@dataclass(frozen=True, eq=False)
class _Normalised:
    """D^-1/2 A D^-1/2 as a product, which spares the passes over a dense A."""

    adjacency: Tensor
    factors: Tensor

    def __matmul__(self, h: Tensor) -> Tensor:
        return self.factors * (self.adjacency @ (self.factors * h))

    def detach(self) -> "_Normalised":
        return _Normalised(self.adjacency.detach(), self.factors.detach())


def make_block(adjacency: Any, plan: Plan) -> Block:
    """The block of a whole graph, from its incoming adjacency with loops, dense or sparse."""
    if isinstance(adjacency, Tensor):
        targets = torch.arange(len(adjacency), device=adjacency.device)
        return Block(_Normalised(adjacency, adjacency.sum(dim=1, keepdim=True).rsqrt()), targets)
    if plan.whole_graph:  # PyG's layers add their own loops
        adjacency = adjacency.select(adjacency.pattern.rows != adjacency.pattern.columns)
    pattern, values = adjacency.pattern, adjacency.values
    if plan.operator == "gcn":
        factors = pattern.row_sums(values).rsqrt()
        values = (
            values
            * factors.index_select(0, pattern.rows)
            * factors.index_select(0, pattern.columns)
        )
    return Block(SparseMatrix(pattern, values), torch.arange(pattern.n_rows, device=values.device))


class Pairs(ABC):
    """The pairs of nodes that may be edges of a view, and the edge reconstruction loss on them.

    As ``published``, the loss is a mean over all pairs. Edges then count for next to nothing, every
    pair ends at a probability of about a half, and the view is mostly random edges. Otherwise the
    edges carry half of the loss, and there are as many candidates for new edges as there are edges.
    """

    is_edge: Tensor
    loss_weights: Tensor
    new_chance: Tensor | float  # of a pair being a candidate

    def __init__(self, links: Links, published: bool) -> None:
        self.directed, self.n_nodes = links.directed, links.A.shape[0]
        self.n_edges = links.A.nnz
        self.n_others = self.n_nodes * (self.n_nodes - 1) - self.n_edges
        self.edge_share = self.n_edges / max(self.n_edges + self.n_others, 1) if published else 0.5
        self.typical_weight = float(links.A.data.mean()) if self.n_edges else 1.0

    @abstractmethod
    def score(self, z: Tensor) -> Tensor:
        """The logit of each pair: the dot product of its ends' rows of z."""

    @abstractmethod
    def draw(self, probabilities: Tensor) -> Any:
        """The incoming adjacency, with loops, of one draw of the edges."""

    def loss(self, scores: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            scores, self.is_edge, self.loss_weights, reduction="sum"
        )

    def perturb(self, scores: Tensor) -> Any:
        """Draw each pair with half its predicted probability and half the original adjacency."""
        return self.draw((scores.sigmoid() * self.new_chance).add_(self.is_edge).mul_(0.5))


class AllPairs(Pairs):
    """Every pair, in dense matrices. With ``as_sparse``, a draw is a SparseMatrix of all pairs."""

    def __init__(self, links: Links, published: bool, device: Any, *, as_sparse: bool) -> None:
        super().__init__(links, published)
        weights = torch.tensor(links.incoming.toarray(), device=device)
        self.is_edge = (weights > 0).float()
        self.loss_weights = torch.where(
            weights > 0,
            self.edge_share / max(self.n_edges, 1),
            (1 - self.edge_share) / max(self.n_others, 1),
        ).fill_diagonal_(0)
        chance = 1.0 if published else min(1.0, self.n_edges / max(self.n_others, 1))
        self.new_chance = torch.where(weights > 0, 1.0, chance).fill_diagonal_(0)
        is_weighted = bool((links.A.data != 1).any())
        self._weights = (
            torch.where(weights > 0, weights, self.typical_weight) if is_weighted else None
        )
        self._pattern = None
        if as_sparse:
            self._pattern = Pattern.of(sparse.csr_array(np.ones(weights.shape, bool)), device)

    def score(self, z: Tensor) -> Tensor:
        return z @ z.T

    def draw(self, probabilities: Tensor) -> Any:
        noise = torch.rand_like(probabilities)
        if not self.directed:
            noise = torch.add(noise, noise.T).frac_()  # symmetric, and still uniform
        drawn = relaxed_bernoulli(probabilities, noise)
        if self._weights is not None:
            drawn = drawn * self._weights
        drawn.detach().fill_diagonal_(1)
        return drawn if self._pattern is None else SparseMatrix(self._pattern, drawn.view(-1))


class SampledPairs(Pairs):
    """The edges and about as many other pairs, weighted so that the loss keeps its expectation."""

    new_chance = 1.0

    def __init__(
        self, links: Links, published: bool, device: Any, rng: np.random.Generator
    ) -> None:
        super().__init__(links, published)
        n = self.n_nodes
        edges = (
            links.incoming
            if self.directed
            else links.cache.get("upper", lambda: sparse.triu(links.A, format="csr"))
        )
        others = _random_pairs(n, max(edges.nnz, 1), self.directed, rng)
        # Edges are positive and the other pairs negative; a drawn pair that is an edge is dropped.
        candidates = edges - (others > edges.astype(bool)).astype(np.float32)
        is_edge = candidates.data > 0
        n_drawn = max(len(is_edge) - edges.nnz, 1)
        loss_weights = np.where(
            is_edge, self.edge_share / max(edges.nnz, 1), (1 - self.edge_share) / n_drawn
        )
        self._scored = Pattern.of(candidates, device)
        self.is_edge, self.loss_weights, self._weights = (
            torch.tensor(each, dtype=torch.float32, device=device)
            for each in (
                is_edge,
                loss_weights,
                np.where(is_edge, candidates.data, self.typical_weight),
            )
        )
        # Number the pairs from 1, to learn which pair each entry of the view's matrix comes from.
        # Self-loops get the number after the last pair, for which draw() appends a weight of 1.
        numbered = sparse.csr_array(
            (np.arange(1, len(is_edge) + 1), candidates.indices, candidates.indptr), shape=(n, n)
        )
        loops = sparse.eye_array(n, dtype=int, format="csr") * (len(is_edge) + 1)
        entries = (numbered if self.directed else numbered + numbered.T) + loops
        self._pattern = Pattern.of(entries, device)
        self._pair_of_entry = torch.tensor(entries.data - 1, device=device)

    def score(self, z: Tensor) -> Tensor:
        return self._scored.dots(z, z)

    def draw(self, probabilities: Tensor) -> Any:
        values = functional.pad(relaxed_bernoulli(probabilities) * self._weights, (0, 1), value=1.0)
        return SparseMatrix(self._pattern, values.index_select(0, self._pair_of_entry))


def _random_pairs(n_nodes: int, count: int, directed: bool, rng: np.random.Generator) -> Any:
    """A mask of pairs of different nodes, all equally likely; above the diagonal if undirected."""
    ends = rng.integers(n_nodes, size=(2, count), dtype=np.int32)
    first, second = ends[:, ends[0] != ends[1]]
    if not directed:
        first, second = np.minimum(first, second), np.maximum(first, second)
    return sparse.csr_array((np.ones(len(first), bool), (first, second)), shape=(n_nodes, n_nodes))
