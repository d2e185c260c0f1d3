"""The scaled features after some aggregations, as arrays.

The first aggregation of most encoders has no weights, so it is computed once for a graph and
cached on it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse

from .._graph.aggregation import aggregate, aggregate_all, neighbourhood, with_own_label_columns
from .._graph.arrays import moments_of_rows
from .._graph.cache import MAX_BYTES
from .._graph.data import GraphData
from .._graph.operators import degrees, operator_rows
from .._graph.outliers import find_wide_fences
from ._scaling import Scaling, is_centred, scale
from ._sparse import SparseMatrix

# The entries of a Scaling that apply after the aggregations. The others apply before them.
AGGREGATE_SCALING = ("aggregate_limit", "aggregate_mean", "aggregate_factor")
# For more than this share of the nodes, the whole graph is aggregated, and cached for next time.
_SHARE_WORTH_ALL = 0.05
_MAX_WIDENING = 100  # an aggregate that is nearly constant is mostly rounding error


@dataclass(frozen=True, eq=False)
class Aggregates:
    """The features of one graph, under one scaling and after any number of hops of one operator."""

    data: GraphData
    operator: str
    scaling: Scaling

    def of_all(self, n_hops: int) -> Any:
        """Those of all nodes. The array is cached, and must not be changed."""

        def compute() -> Any:
            if not n_hops:
                return scale(self.data.X, self.scaling)
            return aggregate_all(self.data.links, self.operator, self.of_all(n_hops - 1), _multiply)

        return self.data.cache.get(self._key(n_hops), compute)

    def of(self, rows: np.ndarray, n_hops: int) -> Any:
        """Those of some nodes, from as much as is cached."""
        data = self.data
        if len(rows) > _SHARE_WORTH_ALL * data.n_nodes or self._key(n_hops) in data.cache:
            everything = self.of_all(n_hops)
            return everything[rows] if sparse.issparse(everything) else everything.take(rows, 0)
        if not n_hops:
            return scale(data.X[rows], self.scaling)
        if self._key(n_hops - 1) in data.cache:
            matrix = operator_rows(data.links, self.operator, rows)
            return _multiply(matrix, self.of_all(n_hops - 1))
        hops, sources = neighbourhood(data.links, self.operator, rows, n_hops)
        return aggregate([hop.matrix for hop in hops], self.of(sources, 0), _multiply)

    def keeping_label_columns(self, rows: np.ndarray, n_hops: int) -> Any:
        """As :meth:`of`, but the columns of ``NeighbourLabels`` are each node's own."""
        result, n_own = self.of(rows, n_hops), self.data.n_label_columns
        return with_own_label_columns(result, self.of(rows, 0), n_own) if n_own else result

    def prepare_to_read(self, n_rows: int, n_hops: int) -> None:
        """Before many nodes are read in parts, cache what each part would compute again.

        Where the last aggregate would push the one before it out of the cache, it is never held
        whole: each part makes its own rows of it.
        """
        n_nodes, n_features = self.data.X.shape
        if n_rows > _SHARE_WORTH_ALL * n_nodes and is_centred(self.scaling):
            both_fit = 2 * n_nodes * n_features * np.float32().nbytes < MAX_BYTES
            self.of_all(n_hops if both_fit else max(n_hops - 1, 0))

    def fit_scaling(self, n_hops: int) -> Scaling:
        """The scaling, with that of the aggregates added.

        Averaging narrows a column and summing widens it, so each gets its spread back.
        """
        n_nodes, scaling, limit = self.data.n_nodes, dict(self.scaling), None
        if self.operator == "sum":
            limit = scaling["aggregate_limit"] = self._largest_usual_sums()
        self.prepare_to_read(n_nodes, n_hops)

        def read(rows: slice) -> np.ndarray:
            aggregates = self.of(np.arange(*rows.indices(n_nodes)), n_hops)
            return aggregates if limit is None else aggregates.clip(-limit, limit)

        mean, deviation = moments_of_rows(read, self.data.X.shape)
        before = scaling["deviation"]
        factor = before / np.maximum(deviation, before / _MAX_WIDENING + 1e-12)
        scaling["aggregate_mean"] = mean.astype(np.float32)
        scaling["aggregate_factor"] = factor.astype(np.float32)
        return scaling

    @cached_property
    def scaling_key(self) -> tuple[bytes, ...]:
        """What tells these scaled features from others in the graph's cache."""
        return tuple(
            each.tobytes() for name, each in self.scaling.items() if name not in AGGREGATE_SCALING
        )

    def _key(self, n_hops: int) -> tuple[Any, ...]:
        return "aggregate", self.operator if n_hops else None, n_hops, self.scaling_key

    def _largest_usual_sums(self) -> np.ndarray:
        """For each column, a size that only a hub or a huge edge weight takes a sum beyond."""
        degree, features = find_wide_fences(degrees(self.data.links)[:, None]).high, self.of_all(0)
        peaks = np.maximum(features.max(axis=0), -features.min(axis=0))
        return ((degree + 1) * (peaks + 1e-12)).astype(np.float32)


def _multiply(matrix: Any, x: np.ndarray) -> np.ndarray:
    """``matrix @ x`` on several threads; SciPy's product takes one."""
    return (SparseMatrix.of(matrix) @ torch.from_numpy(x)).numpy()
