"""NIFTY's noisy and counterfactual views, as small corrections to an aggregation done once."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._graph.arrays import dense
from .._graph.data import GraphData
from .._graph.group_columns import follow_groups, group_means, next_groups, rank_columns
from .._nn.batches import Batch, Block, Reader
from .._nn.scaling import scale
from .._nn.sparse import SparseMatrix


class Views:
    """Draws the views of a batch: of the graph as it is, and then of each counterfactual."""

    def __init__(
        self, data: GraphData, reader: Reader, edge_drop: float, noise: float, shift_proxies: bool
    ) -> None:
        self.reader, self.edge_drop = reader, edge_drop
        worlds = [data.X, *_counterfactuals(data, shift_proxies)]
        self.worlds = [reader.tensor(scale(X, reader.scaling)) for X in worlds]
        chances = np.full(data.X.shape[1], noise, dtype=np.float32)
        chances[rank_columns(data)[1]] = 0
        self.shift_chances = reader.tensor(chances)
        self._aggregated: dict[int, tuple[Batch, Tensor, Tensor, list[tuple[Tensor, Tensor]]]] = {}

    def draw(self, batch: Batch, part: int = 0) -> list[Batch]:
        """From a batch of the unaggregated reader. ``part`` tells apart those that come again."""
        first, *later = batch.blocks
        pattern, values = first.matrix.pattern, first.matrix.values
        if part not in self._aggregated or self._aggregated[part][0] is not batch:
            rows = self.reader.tensor(batch.rows)
            pairs = [(first.matrix @ x[rows], x[rows[first.targets]]) for x in self.worlds]
            self._aggregated[part] = batch, rows, pattern.row_sums(values), pairs
        _, rows, totals, pairs = self._aggregated[part]
        views = []
        for x, (gathered, own) in zip(self.worlds, pairs, strict=True):
            dropped, kept, restore = self._drop(first, totals)
            lost = x[rows[pattern.columns[dropped]]] * values[dropped].unsqueeze(1)
            shift = torch.bernoulli(self.shift_chances) * torch.randn((), device=x.device)
            gathered = gathered.addr(kept, shift).index_add_(0, pattern.rows[dropped], -lost)
            inputs = self.reader.first_input(gathered.mul_(restore.unsqueeze(1)), own + shift)
            views.append(Batch(inputs, tuple(map(self._thinned, later))))
        return views

    def _drop(self, block: Block, totals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Entries to drop, each row's remaining weight, and what keeps an average an average."""
        pattern, values = block.matrix.pattern, block.matrix.values
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        count = rng.binomial(len(values), self.edge_drop)
        dropped = self.reader.tensor(rng.choice(len(values), count, replace=False))
        kept = totals.index_add(0, pattern.rows[dropped], -values[dropped])
        if self.reader.plan.operator == "sum":
            return dropped, kept, torch.ones_like(kept)
        return dropped, kept, torch.where(kept > 1e-4 * totals, totals / kept, 0)

    def _thinned(self, block: Block) -> Block:
        pattern, values = block.matrix.pattern, block.matrix.values
        dropped, _, restore = self._drop(block, pattern.row_sums(values))
        values = values.index_fill(0, dropped, 0) * restore.index_select(0, pattern.rows)
        return Block(SparseMatrix(pattern, values), block.targets)


def _counterfactuals(data: GraphData, shift_proxies: bool) -> list[Any]:
    groups, copies = data.groups, rank_columns(data)[1]
    if groups is None:
        return [data.X]
    if not (len(copies) or shift_proxies):
        raise ValueError("shift_proxies=False needs s as a column of X, and there is none.")
    after, worlds = next_groups(groups), [data.X]
    if len(copies):
        worlds.append(follow_groups(data.X, groups, after, copies[:0], copies))
    if shift_proxies:
        means = group_means(data.X, groups)  # an unknown group indexes the same row twice
        means[:, copies] = 0
        # With and without the flip: in any fewer views, the group would still win a vote.
        worlds += [dense(X) + (means[after] - means[groups.codes]) for X in worlds]
    return worlds[1:]
