"""From a graph to batches.

The first aggregation of most encoders has no weights, so it is computed once for a graph and
cached on it. Later layers get blocks: their aggregation matrix, cut down to the nodes needed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from .._graph.aggregation import (
    Hop,
    aggregate,
    aggregate_all,
    neighbourhood,
    with_own_label_columns,
)
from .._graph.arrays import CELLS_AT_ONCE, moments_of_rows
from .._graph.cache import MAX_BYTES
from .._graph.data import GraphData
from .._graph.operators import compact, degrees, new_operator_rows, operator_rows
from .._graph.outliers import find_wide_fences
from ._batches import Batch, Block, RawBatch
from ._mostly_zero import MOST_FILLED, MostlyZero, split_at_zero
from ._sampling import MAX_KEPT_BATCHES
from ._scaling import Scaling, is_centred, scale, scaling_of
from ._sparse import SparseMatrix, SparseProduct

# For more than this share of the nodes, the whole graph is aggregated, and cached for next time.
_SHARE_WORTH_ALL = 0.05
_USUAL_WIDTH = 32  # of the hidden layers, whose values take room beside narrow or sparse features
_MAX_WIDENING = 100  # an aggregate that is nearly constant is mostly rounding error


class Plan(NamedTuple):
    """Which aggregations an encoder needs. It has one as ``plan``, and its batches follow it.

    Parameters
    ----------
    operator : {"mean", "sum", "gcn"}
        The neighbours' mean, their sum with the node itself, or that sum normalised as in a GCN.
    hops : int
        The aggregations that come before any weight. ``batch.x`` has had them.
    n_blocks : int
        Those that come after, each as a :class:`Block` in ``batch.blocks``.
    keeps_own : bool, default=False
        The node's own row stands beside the aggregate, as in SAGE.
    whole_graph : bool, default=False
        For a PyG model, which may reach any node.

    Examples
    --------
    >>> from skfairgraph.nn import Plan
    >>> trainer.network.encoder.plan == Plan("gcn", hops=1, n_blocks=0)
    True
    """

    operator: str
    hops: int
    n_blocks: int
    keeps_own: bool = False
    whole_graph: bool = False


@dataclass(frozen=True, eq=False)
class Reader:
    """Makes batches of one graph for one encoder. A :class:`Trainer` has them ready.

    Attributes
    ----------
    data : GraphData
        The arrays of the whole graph, as in ``Graph.data``.

    Examples
    --------
    >>> trainer.network(trainer.reader.batch([3, 1])).shape
    torch.Size([2, 2])
    """

    data: GraphData
    plan: Plan
    scaling: Scaling
    device: Any = "cpu"
    dtype: torch.dtype = torch.float32
    skips_zeros: bool = False  # whether a batch's x may be a MostlyZero

    @classmethod
    def fit(
        cls, data: GraphData, plan: Plan, device: Any = "cpu", *, aggregates: bool = True
    ) -> "Reader":
        """Fit the scaling of the features, and of their ``aggregates``, on all nodes.

        It needs no labels, so folds share it.
        """
        scaling = scaling_of(data)
        if aggregates and plan.hops and is_centred(scaling):
            key = "aggregate scaling", plan.operator, plan.hops
            scaling = data.cache.get(key, cls(data, plan, scaling)._with_aggregate_scaling)
        return cls(data, plan, scaling, device)

    def _with_aggregate_scaling(self) -> Scaling:
        """Averaging narrows a column and summing widens it, so each gets its spread back."""
        n_nodes, n_hops, limits = self.data.n_nodes, self.plan.hops, {}
        if self.plan.operator == "sum":
            limits = {"aggregate_limit": self._largest_usual_sums()}
        self._prepare_to_read(n_nodes, n_hops)

        def read(rows: slice) -> np.ndarray:
            aggregates = self._aggregate(np.arange(*rows.indices(n_nodes)), n_hops)
            limit = limits.get("aggregate_limit")
            return aggregates if limit is None else aggregates.clip(-limit, limit)

        mean, deviation = moments_of_rows(read, self.data.X.shape)
        before = self.scaling["deviation"]
        factor = before / np.maximum(deviation, before / _MAX_WIDENING + 1e-12)
        return {
            **self.scaling,
            **limits,
            "aggregate_mean": mean.astype(np.float32),
            "aggregate_factor": factor.astype(np.float32),
        }

    def _largest_usual_sums(self) -> np.ndarray:
        """For each column, a size that only a hub or a huge edge weight takes a sum beyond."""
        degree = find_wide_fences(degrees(self.data.links)[:, None]).high
        peaks = np.maximum(self.features.max(axis=0), -self.features.min(axis=0))
        return ((degree + 1) * (peaks + 1e-12)).astype(np.float32)

    @property
    def features(self) -> Any:
        """The scaled features of all nodes, as an array that must not be changed."""
        return self._aggregate_all(0)

    def tensor(self, array: Any) -> Any:
        """A copy of a NumPy or SciPy array on the device, with floats in the network's dtype."""
        if sparse.issparse(array):
            return SparseMatrix.of(array, self.device, self.dtype)
        dtype = self.dtype if array.dtype.kind == "f" else None
        return torch.tensor(array, dtype=dtype, device=self.device)

    def batch(self, nodes: Any, *, raw: bool = False, **labels: Tensor) -> Any:
        """The :class:`Batch`, or :class:`RawBatch`, of the nodes at these positions."""
        return self._batch(np.asarray(nodes), raw, None, labels)[0]

    def batches(self, nodes: np.ndarray, *, raw: bool = False) -> Iterator[Any]:
        """Exact batches that hold these nodes once, in order."""
        self._prepare_to_read(len(nodes), 0 if raw else self.plan.hops)
        # Parts would each repeat the layers that they share, so a deep model takes all at once.
        n_columns = self.data.X.shape[1] if is_centred(self.scaling) else 0
        step = max(CELLS_AT_ONCE // max(n_columns, _USUAL_WIDTH), 1)
        step = len(nodes) if self.plan.n_blocks or self.plan.whole_graph else step
        return (
            self.batch(rows, raw=raw) for rows in np.split(nodes, range(step, len(nodes), step))
        )

    def batch_of_new_nodes(
        self, x: np.ndarray, incoming: Any, rng: np.random.Generator | None = None
    ) -> Batch:
        """The batch of some made-up nodes, which hear nodes of the graph and are not heard.

        Parameters
        ----------
        x : ndarray of shape (n_new, n_features)
            Their features, scaled as :attr:`features` are.
        incoming : CSR array of shape (n_new, n_nodes)
            The weights of the edges into them.
        rng : numpy.random.Generator, default=None
            With it, large neighbourhoods are sampled.
        """
        self._require_dense_features()
        plan, links = self.plan, self.data.links
        if plan.whole_graph:
            block = self._with_new_nodes(incoming, np.zeros(len(x)), links.incoming, np.arange(0))
            return Batch(torch.cat([self._whole_graph[0], self.tensor(x)]), (block,))
        edges, loops = new_operator_rows(links, plan.operator, incoming)
        edges, neighbours = compact(edges, np.arange(0))
        aggregated = x
        for n_hops in range(plan.hops):
            aggregated = edges @ self._aggregate(neighbours, n_hops) + loops[:, None] * aggregated
        inputs = self._joined(aggregated, x)
        if not plan.n_blocks:
            return Batch(inputs)
        hops, sources = neighbourhood(links, plan.operator, neighbours, plan.n_blocks - 1, rng)
        # The last layer has the new nodes alone as targets. The others have their neighbours too.
        last = Hop(sparse.csr_array((0, len(neighbours))), np.arange(0), is_sampled=False)
        blocks, rows = [], sources
        for hop in [*hops, last]:
            arrays = edges.data, rows.searchsorted(neighbours)[edges.indices], edges.indptr
            into_new = sparse.csr_array(arrays, shape=(len(x), len(rows)))
            blocks.append(self._with_new_nodes(into_new, loops, hop.matrix, hop.targets))
            rows = rows[hop.targets]
        return Batch(torch.cat([self._inputs(sources), inputs]), tuple(blocks))

    def _with_new_nodes(
        self, edges: Any, loops: np.ndarray, matrix: Any, targets: np.ndarray
    ) -> Block:
        """The block of ``matrix``, with new nodes after its sources and after its targets."""
        n_new, n_sources = edges.shape
        unheard = sparse.csr_array((matrix.shape[0], n_new))
        parts = [[matrix, unheard], [edges, sparse.diags_array(loops, format="csr")]]
        targets = np.concatenate([targets, n_sources + np.arange(n_new)])
        return Block(self.tensor(sparse.block_array(parts, format="csr")), self.tensor(targets))

    def cycle(
        self,
        parts: Sequence[np.ndarray],
        rng: np.random.Generator | None,
        *,
        raw: bool = False,
        labels: Sequence[dict[str, Tensor]] | None = None,
    ) -> Iterator[Any]:
        """The batch of each part in turn, without end. ``rng`` samples large neighbourhoods."""
        kept: dict[int, Batch] = {}
        for number, nodes in cycle(enumerate(parts)):
            batch = kept.get(number)
            if batch is None:
                batch, is_sampled = self._batch(nodes, raw, rng, labels[number] if labels else {})
                if not is_sampled and len(parts) <= MAX_KEPT_BATCHES:
                    kept[number] = batch
            yield batch

    def _batch(
        self, nodes: np.ndarray, raw: bool, rng: np.random.Generator | None, labels: dict[str, Any]
    ) -> tuple[Batch, bool]:
        plan, is_sampled = self.plan, False
        if raw or plan.whole_graph:
            self._require_dense_features()
        if plan.whole_graph:
            x, edges, sources = self._whole_graph
            blocks: tuple[Block, ...] = (Block(edges, self.tensor(nodes)),)
        else:
            n_blocks = plan.n_blocks + plan.hops * raw
            hops, sources = neighbourhood(self.data.links, plan.operator, nodes, n_blocks, rng)
            blocks = tuple(
                Block(self.tensor(each.matrix), self.tensor(each.targets)) for each in hops
            )
            x = self.tensor(self._aggregate(sources, 0)) if raw else self._inputs(sources)
            is_sampled = any(each.is_sampled for each in hops)
        s = self.tensor(self.data.groups_of(nodes))
        fields = x, blocks, nodes, sources, s, self.data.n_groups
        batch = RawBatch(*fields, **labels, reader=self) if raw else Batch(*fields, **labels)
        return batch, is_sampled

    def _require_dense_features(self) -> None:
        if not is_centred(self.scaling):
            raise ValueError(
                "A custom encoder or a raw batch reads dense features, and X is wide and sparse. "
                "Reduce it first with OnFeatures(TruncatedSVD(...)), or use FairGNNClassifier "
                "with a built-in encoder."
            )

    @cached_property
    def _whole_graph(self) -> tuple[Tensor, SparseMatrix, np.ndarray]:
        edges = self.tensor(self.data.links.incoming)
        return self.tensor(self.features), edges, np.arange(self.data.n_nodes)

    def scale_aggregate(self, x: Tensor) -> Tensor:
        """Scale aggregated features, as those of a ready batch are."""
        scaling = self._aggregate_scaling
        if "aggregate_limit" in scaling:
            x = x.clamp(-scaling["aggregate_limit"], scaling["aggregate_limit"])
        return (x - scaling["aggregate_mean"]).mul_(scaling["aggregate_factor"]) if scaling else x

    @cached_property
    def _aggregate_scaling(self) -> dict[str, Tensor]:
        return {
            name: self.tensor(each) for name, each in self.scaling.items() if "aggregate" in name
        }

    def _inputs(self, rows: np.ndarray) -> Any:
        if not is_centred(self.scaling):
            return self._sparse_inputs(rows)
        if self.skips_zeros and (inputs := self._mostly_zero_inputs(rows)):
            return inputs
        return self._dense_inputs(rows)

    def _dense_inputs(self, rows: np.ndarray) -> Tensor:
        own = self._aggregate(rows, 0) if self.plan.keeps_own else None
        return self._joined(self.aggregate(rows, self.plan.hops), own)

    def _joined(self, aggregated: np.ndarray, own: np.ndarray | None) -> Tensor:
        x = self.scale_aggregate(self.tensor(aggregated))
        return torch.cat([x, self.tensor(own)], 1) if self.plan.keeps_own else x

    @property
    def _is_dense(self) -> bool:
        """Whether every batch's x is a tensor."""
        return is_centred(self.scaling) and not (self.skips_zeros and self._split_at_zero())

    def _split_at_zero(self) -> tuple[Any, np.ndarray] | None:
        """None where X is not mostly zeros, or where the inputs are not linear in it."""
        data, key = self.data, ("split at zero", self._scaling_key)
        if data.n_label_columns or "aggregate_limit" in self.scaling:
            return None
        return data.cache.get(
            key, lambda: split_at_zero(data.X, lambda: self.features, self.scaling)
        )

    def _mostly_zero_inputs(self, rows: np.ndarray) -> MostlyZero | None:
        """None where that would be no faster."""
        data, plan, scaling = self.data, self.plan, self._aggregate_scaling
        if (split := self._split_at_zero()) is None:
            return None
        hops, sources = neighbourhood(data.links, plan.operator, rows, plan.hops)
        excess, matrices = split[0][sources], [hop.matrix for hop in hops]
        if sum(each.nnz for each in [excess, *matrices]) > MOST_FILLED * len(rows) * len(split[1]):
            return None
        return MostlyZero(
            self.tensor(excess),
            self.tensor(split[1]),
            tuple(map(self.tensor, matrices)),
            scaling.get("aggregate_mean"),
            scaling.get("aggregate_factor"),
            self.tensor(hops[0].targets) if plan.keeps_own else None,
            partial(self._dense_inputs, rows),
        )

    def _sparse_inputs(self, rows: np.ndarray) -> SparseProduct:
        """Aggregating sparse features would fill them in, so the first weights go before it."""
        hops, sources = neighbourhood(self.data.links, self.plan.operator, rows, self.plan.hops)
        factors = [*(hop.matrix for hop in reversed(hops)), self._aggregate(sources, 0)]
        if self.plan.keeps_own:  # [A X, X_own] = [A, I] @ [[X, 0], [0, X_own]]
            A, X = factors
            factors = [
                sparse.hstack([A, sparse.eye_array(len(rows), format="csr")], "csr"),
                sparse.block_diag([X, X[hops[0].targets]], "csr"),
            ]
        return SparseProduct(tuple(map(self.tensor, factors)))

    def aggregate(self, rows: np.ndarray, n_hops: int) -> Any:
        """The scaled features of these nodes after some aggregations, as an array."""
        result, n_own = self._aggregate(rows, n_hops), self.data.n_label_columns
        return with_own_label_columns(result, self._aggregate(rows, 0), n_own) if n_own else result

    def _aggregate(self, rows: np.ndarray, n_hops: int) -> Any:
        data = self.data
        if len(rows) > _SHARE_WORTH_ALL * data.n_nodes or self._key(n_hops) in data.cache:
            everything = self._aggregate_all(n_hops)
            return everything[rows] if sparse.issparse(everything) else everything.take(rows, 0)
        if not n_hops:
            return scale(data.X[rows], self.scaling)
        if self._key(n_hops - 1) in data.cache:
            matrix = operator_rows(data.links, self.plan.operator, rows)
            return _multiply(matrix, self._aggregate_all(n_hops - 1))
        hops, sources = neighbourhood(data.links, self.plan.operator, rows, n_hops)
        return aggregate([hop.matrix for hop in hops], self._aggregate(sources, 0), _multiply)

    def _prepare_to_read(self, n_rows: int, n_hops: int) -> None:
        """Before many nodes are read in parts, cache what each part would compute again.

        Where the last aggregate would push the one before it out of the cache, it is never held
        whole: each part makes its own rows of it.
        """
        n_nodes, n_features = self.data.X.shape
        if n_rows > _SHARE_WORTH_ALL * n_nodes and is_centred(self.scaling):
            both_fit = 2 * n_nodes * n_features * np.float32().nbytes < MAX_BYTES
            self._aggregate_all(n_hops if both_fit else max(n_hops - 1, 0))

    def _aggregate_all(self, n_hops: int) -> Any:
        def compute() -> Any:
            if not n_hops:
                return scale(self.data.X, self.scaling)
            before = self._aggregate_all(n_hops - 1)
            return aggregate_all(self.data.links, self.plan.operator, before, _multiply)

        return self.data.cache.get(self._key(n_hops), compute)

    def _key(self, n_hops: int) -> tuple[Any, ...]:
        return "aggregate", self.plan.operator if n_hops else None, n_hops, self._scaling_key

    @cached_property
    def _scaling_key(self) -> tuple[bytes, ...]:
        return tuple(
            each.tobytes() for name, each in self.scaling.items() if "aggregate" not in name
        )


def _multiply(matrix: Any, x: np.ndarray) -> np.ndarray:
    """``matrix @ x`` on several threads; SciPy's product takes one."""
    return (SparseMatrix.of(matrix) @ torch.from_numpy(x)).numpy()
