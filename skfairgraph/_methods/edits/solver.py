"""EDITS's optimisation: column weights and edge changes against a linear critic.

The critic measures G = rᵀ(Z w₀ + B Z w₁ + B² Z w₂), the gap between the groups' means, where
Z = X̄ diag(θ) and B is the edited adjacency. All its gradients are products with vectors, and
that for B has rank two. So B is stored on the edges and on some candidate pairs alone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..._graph.arrays import dense, row_slices, unit_columns
from ..._graph.data import GraphData
from ..._graph.outliers import Fences, soften
from ...nn._sparse import SparseMatrix

_CRITIC_CLIP, _CRITIC_STEPS, _DROPOUT, _MOMENTUM = 0.02, 8, 0.2, 0.9  # as published
_COLUMN_L1, _EDGE_L1 = 5e-6, 5e-4  # the published weights of the two L1 terms
# Two empirical choices: the epochs between two draws of the candidate pairs, and the number of
# random partners that are tried for each candidate.
_REFRESH_EPOCHS, _TRIES = 50, 4
_SQUARE_SHARE = 0.01  # of the newest gradient in RMSprop's running average, as in torch
_TINY = 1e-30  # keeps a divisor from zero
# The published weights of G suit one size of graph: on larger ones its gradient falls below the
# L1 terms, and every edge is removed. So G is scaled to start with this largest gradient on a pair.
_FIRST_GRADIENT = 0.2


@dataclass(frozen=True)
class Settings:
    """The parameters of an edit."""

    mu: float
    kappa: float
    threshold: float
    closing: float
    n_candidates: int | None
    learning_rate: float
    max_epochs: int
    seed: int


class _RMSprop:
    """RMSprop with one scale for all weights; with a scale each, all would fall at one speed."""

    def __init__(self, weights: Tensor) -> None:
        self.weights, self.square = weights, weights.new_zeros(())

    def step(self, gradient: Tensor, rate: float) -> None:
        self.square.lerp_(gradient.square().max(), _SQUARE_SHARE)
        self.weights.addcdiv_(gradient, self.square.sqrt() + _TINY, value=-rate)


class Solver:
    """Holds θ, the critic and B − Ā, and advances them an epoch at a time."""

    def __init__(
        self, data: GraphData, settings: Settings, fences: Fences, device: torch.device
    ) -> None:
        assert data.groups is not None
        self.settings, self.directed, self.device = settings, data.links.directed, device
        self.edges = data.links.incoming.astype(bool).astype(np.float32)
        self.rng = np.random.default_rng(settings.seed)
        X = soften(dense(data.X), fences)
        self.x = self._tensor(unit_columns(X - X.mean(axis=0, dtype=float)))
        sizes = np.maximum(data.groups.sizes, 1)
        # The last value, at the code -1, is for the nodes of unknown group.
        self.r = self._tensor(np.array([-1 / sizes[0], 1 / sizes[1], 0])[data.groups.codes])
        # Without this, the second hop outweighs the rest by the square of the degree.
        degrees = np.diff(self.edges.indptr) + 1.0
        self.hop_weights = self._tensor(
            1 / np.array([[1], [degrees.mean()], [np.mean(degrees**2)]])
        )
        self.theta = self.x.new_ones(self.x.shape[1])
        self._store(self.edges * 0, self.edges * 0)
        gaps = self._column_gaps(self._backward_hops(self.r))
        self.critic = _CRITIC_CLIP * gaps / (gaps.abs().max() + _TINY)
        self._column_scale = 1 / float((self.critic * gaps).sum(dim=0).norm() + _TINY)
        self._theta_steps, self._critic_steps = _RMSprop(self.theta), _RMSprop(self.critic)
        self._edge_scale = 0.0  # set in the first epoch

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    def _store(self, change: Any, candidates: Any) -> None:
        """Keep ``change`` on the edges, on the pairs that it has raised, and on the candidates."""
        stored = self.edges + (change > 0) + candidates
        stored = stored if self.directed else stored + stored.T
        stored.sum_duplicates()
        self.pattern = SparseMatrix.of(stored, self.device).pattern
        where = stored.tocoo().coords
        self.is_edge, self.change = (
            self._tensor(each[where] if stored.nnz else np.empty(0))
            for each in (self.edges, change)
        )
        self.velocity = torch.zeros_like(self.change)
        self._bounds = -self.is_edge, 1 - self.is_edge
        self.weights = self.is_edge + self.change  # B, which every epoch reads twice

    def _backward_hops(self, r: Tensor) -> Tensor:
        """The columns r, Bᵀr and BᵀBᵀr. B has loops, which are never edited."""
        matrix = SparseMatrix(self.pattern, self.weights)
        matrix = matrix.transposed if self.directed else matrix
        hops = [r.unsqueeze(1)]
        for _ in range(2):
            hops.append(hops[-1] + matrix @ hops[-1])
        return torch.cat(hops, dim=1)

    def _column_gaps(self, hops: Tensor) -> Tensor:
        """The gap between the groups' means, for each hop and each column of X̄."""
        return hops.T @ self.x * self.hop_weights

    def edge_gradient(self, hops: Tensor) -> tuple[Tensor, Tensor]:
        """Two matrices whose product ``left @ right.T`` is ∂G/∂B, symmetrised if undirected."""
        u, v = (self.x @ (self.critic * self.hop_weights * self.theta)[1:].T).split(1, dim=1)
        u = u + v + SparseMatrix(self.pattern, self.weights) @ v
        left, right = hops[:, :2], torch.cat([u, v], dim=1)
        if self.directed:
            return left, right
        return torch.cat([left, right], dim=1) / 2, torch.cat([right, left], dim=1)

    def _candidates(self, left: Tensor, right: Tensor) -> Any:
        """For each node, the pairs that G most wants to link."""
        n_nodes, count = len(left), self.settings.n_candidates
        if count is None or count >= n_nodes - 1:
            return sparse.csr_array(1 - np.eye(n_nodes, dtype=np.float32))
        # The best of all pairs are the same few nodes for a whole group, and links to such hubs
        # would mark the group. So each node takes the best of its own random partners.
        best = []
        for rows in row_slices(n_nodes, _TRIES * count):
            tried = self.rng.integers(n_nodes, size=(len(left[rows]), _TRIES * count))
            gradients = torch.linalg.vecdot(left[rows].unsqueeze(1), right[tried])
            chosen = gradients.topk(count, largest=False).indices.numpy(force=True)
            best.append(np.take_along_axis(tried, chosen, axis=1).ravel())
        ends = np.arange(n_nodes).repeat(count), np.concatenate(best)
        return sparse.csr_array(((ends[0] != ends[1]).astype(np.float32), ends), self.edges.shape)

    def epoch(self, number: int) -> dict[str, Any]:
        """One step each for θ and for B, and then the critic's steps."""
        settings = self.settings
        is_late = number >= 0.8 * settings.max_epochs  # as published: the last 100 of 500 epochs
        rate = settings.learning_rate / (3 if is_late else 1)
        if number % _REFRESH_EPOCHS == 0:
            self._draw_candidates(is_first=not number)
        kept = self._tensor(self.rng.random(len(self.r)) >= _DROPOUT) / (1 - _DROPOUT)
        hops = self._backward_hops(self.r * kept)
        gaps = self._column_gaps(hops)
        self._step_columns(gaps, rate)
        self._step_edges(hops, rate)
        self._step_critic(gaps, rate)
        return {"gap": (self.critic * gaps * self.theta).sum()}

    def _draw_candidates(self, is_first: bool) -> None:
        left, right = self.edge_gradient(self._backward_hops(self.r))
        change = SparseMatrix(self.pattern, self.change).to_scipy()
        self._store(change, self._candidates(left, right))
        if is_first and len(self.change):
            largest = float(self.pattern.dots(left, right).abs().max() + _TINY)
            self._edge_scale = _FIRST_GRADIENT / largest

    def _step_columns(self, gaps: Tensor, rate: float) -> None:
        settings = self.settings
        away = self.theta - 1  # the columns have unit length, so ‖Z − X̄‖ = ‖θ − 1‖
        of_gap = settings.kappa * self._column_scale * (self.critic * gaps).sum(dim=0)
        self._theta_steps.step(settings.mu * away / (away.norm() + 1e-12) + of_gap, rate)
        self.theta.sub_(_COLUMN_L1 * settings.learning_rate).clamp_(0, 1)

    def _step_edges(self, hops: Tensor, rate: float) -> None:
        """SGD with momentum on ‖B − Ā‖² + the scaled G, and then the L1 term."""
        of_gap = self.pattern.dots(*self.edge_gradient(hops))
        self.velocity.mul_(_MOMENTUM).add_(self.change, alpha=2)
        self.velocity.add_(of_gap, alpha=self._edge_scale)
        self.change.sub_(self.velocity, alpha=rate).sub_(_EDGE_L1 * self.settings.learning_rate)
        torch.add(self.is_edge, self.change.clamp_(*self._bounds), out=self.weights)

    def _step_critic(self, gaps: Tensor, rate: float) -> None:
        for _ in range(_CRITIC_STEPS):
            self._critic_steps.step(-gaps * self.theta, rate)
            # Scaled and not clipped, or a column with the least gap would be pushed as hard as any.
            self.critic /= (self.critic.abs().max() / _CRITIC_CLIP).clamp(min=1)

    def edits(self) -> Any:
        """+1 for each pair to link and −1 for each edge to remove, as an incoming adjacency."""
        change, threshold = self.change, self.settings.threshold
        if not len(change):
            return self.edges  # which is empty too
        # The L1 term lowers every edge a little, so an edge must fall further to be removed.
        floor = 2 * _EDGE_L1
        added = change > threshold * change.max().clamp(min=0)
        removed = change < (threshold * change.min()).clamp(max=-floor)
        edits = added.float() - removed.float()

        # Rounding a small change to a whole edge overshoots. So the largest changes are made
        # first, and the edits stop once they have closed the share ``closing`` of the gap.
        hops = self._backward_hops(self.r)
        gap = self.settings.closing * (self.critic * self._column_gaps(hops) * self.theta).sum()
        order = (change * edits).argsort(descending=True, stable=True)
        closed = -(self.pattern.dots(*self.edge_gradient(hops)) * edits)[order].cumsum(dim=0)
        if closed.max() > gap:
            edits[change.abs() <= change[order[(closed > gap).int().argmax()]].abs()] = 0
        return SparseMatrix(self.pattern, edits).to_scipy()
