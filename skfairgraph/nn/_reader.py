"""From a graph to batches.

A batch's ``x`` has had the aggregations that come before any weight. Later layers get blocks: their
aggregation matrix, cut down to the nodes needed.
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

from .._graph.aggregation import Hop, neighbourhood
from .._graph.arrays import CELLS_AT_ONCE
from .._graph.data import GraphData
from .._graph.operators import compact, new_operator_rows
from ._aggregates import Aggregates
from ._batches import Batch, Block, RawBatch
from ._inputs import Inputs
from ._sampling import MAX_KEPT_BATCHES
from ._scaling import Scaling, is_centred, scaling_of
from ._sparse import SparseMatrix

_USUAL_WIDTH = 32  # of the hidden layers, whose values take room beside narrow or sparse features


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
    plan : Plan
        The aggregations that the encoder needs.
    scaling : dict of ndarray
        How the features are scaled, as in a fitted model's ``scaling_``.
    device, dtype
        Where the tensors of its batches lie, and the type of their floats.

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
        """A reader whose scaling is fitted on all nodes. It needs no labels, so folds share it.

        With ``aggregates``, the features are scaled again after the plan's ``hops``.
        """
        scaling = scaling_of(data)
        if aggregates and plan.hops and is_centred(scaling):
            fit_scaling = partial(Aggregates(data, plan.operator, scaling).fit_scaling, plan.hops)
            scaling = data.cache.get(("aggregate scaling", plan.operator, plan.hops), fit_scaling)
        return cls(data, plan, scaling, device)

    @property
    def features(self) -> Any:
        """The scaled features of all nodes, as an array that must not be changed."""
        return self._aggregates.of_all(0)

    def aggregate(self, rows: np.ndarray, n_hops: int) -> Any:
        """The scaled features of the nodes at these positions after ``n_hops``, as an array."""
        return self._aggregates.keeping_label_columns(rows, n_hops)

    def scale_aggregate(self, x: Tensor) -> Tensor:
        """Scale aggregated features, as those of a ready batch are."""
        return self._inputs.scale_aggregate(x)

    def tensor(self, array: Any) -> Any:
        """A copy of a NumPy or SciPy array on the device, with floats in the network's dtype."""
        return _as_tensor(array, self.device, self.dtype)

    def batch(self, nodes: Any, *, raw: bool = False, **labels: Tensor) -> Any:
        """The :class:`Batch`, or with ``raw`` the :class:`RawBatch`, of some nodes.

        ``nodes`` are their positions in the whole graph. The keywords ``y`` and ``weights`` become
        the batch's attributes of those names.
        """
        return self._batch(np.asarray(nodes), raw, None, labels)[0]

    def batches(self, nodes: np.ndarray, *, raw: bool = False) -> Iterator[Any]:
        """Batches that hold these nodes once, in order, and with all of their neighbours."""
        self._aggregates.prepare_to_read(len(nodes), 0 if raw else self.plan.hops)
        if self.plan.n_blocks or self.plan.whole_graph:
            step = len(nodes)  # parts would each repeat the layers that they share
        else:
            n_columns = self.data.X.shape[1] if is_centred(self.scaling) else 0
            step = max(CELLS_AT_ONCE // max(n_columns, _USUAL_WIDTH), 1)
        return (
            self.batch(rows, raw=raw) for rows in np.split(nodes, range(step, len(nodes), step))
        )

    def cycle(
        self,
        parts: Sequence[np.ndarray],
        rng: np.random.Generator | None,
        *,
        raw: bool = False,
        labels: Sequence[dict[str, Tensor]] | None = None,
    ) -> Iterator[Any]:
        """The batch of each part's nodes in turn, without end.

        With ``rng``, large neighbourhoods are sampled anew at each turn. ``labels`` has the ``y``
        and the ``weights`` of each part.
        """
        kept: dict[int, Batch] = {}
        for number, nodes in cycle(enumerate(parts)):
            batch = kept.get(number)
            if batch is None:
                batch, is_sampled = self._batch(nodes, raw, rng, labels[number] if labels else {})
                if not is_sampled and len(parts) <= MAX_KEPT_BATCHES:
                    kept[number] = batch
            yield batch

    def batch_of_new_nodes(
        self, x: np.ndarray, incoming: Any, rng: np.random.Generator | None = None
    ) -> Batch:
        """The batch of some made-up nodes, which have edges from the graph and none into it.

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
            of_neighbours = self._aggregates.of(neighbours, n_hops)
            aggregated = edges @ of_neighbours + loops[:, None] * aggregated
        inputs = self._inputs.from_arrays(aggregated, x)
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
        return Batch(torch.cat([self._inputs.of(sources), inputs]), tuple(blocks))

    def _with_new_nodes(
        self, edges: Any, loops: np.ndarray, matrix: Any, targets: np.ndarray
    ) -> Block:
        """The block of ``matrix``, with new nodes after its sources and after its targets."""
        n_new, n_sources = edges.shape
        no_edges = sparse.csr_array((matrix.shape[0], n_new))
        parts = [[matrix, no_edges], [edges, sparse.diags_array(loops, format="csr")]]
        targets = np.concatenate([targets, n_sources + np.arange(n_new)])
        return Block(self.tensor(sparse.block_array(parts, format="csr")), self.tensor(targets))

    def _batch(
        self, nodes: np.ndarray, raw: bool, rng: np.random.Generator | None, labels: dict[str, Any]
    ) -> tuple[Batch, bool]:
        """The batch, and whether any of its neighbourhoods is a sample."""
        plan, is_sampled = self.plan, False
        if raw or plan.whole_graph:
            self._require_dense_features()
        if plan.whole_graph:
            x, edges, sources = self._whole_graph
            blocks: tuple[Block, ...] = (Block(edges, self.tensor(nodes)),)
        else:
            n_blocks = plan.n_blocks + (plan.hops if raw else 0)
            hops, sources = neighbourhood(self.data.links, plan.operator, nodes, n_blocks, rng)
            blocks = tuple(
                Block(self.tensor(each.matrix), self.tensor(each.targets)) for each in hops
            )
            x = self.tensor(self._aggregates.of(sources, 0)) if raw else self._inputs.of(sources)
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
    def _aggregates(self) -> Aggregates:
        return Aggregates(self.data, self.plan.operator, self.scaling)

    @cached_property
    def _inputs(self) -> Inputs:
        # Not self.tensor: that cycle would keep the graph alive until the garbage collector runs.
        tensor = partial(_as_tensor, device=self.device, dtype=self.dtype)
        return Inputs(self._aggregates, self.plan, tensor, self.skips_zeros)

    @cached_property
    def _whole_graph(self) -> tuple[Tensor, SparseMatrix, np.ndarray]:
        """The features, the edges and the positions of all nodes, for a user's model."""
        edges = self.tensor(self.data.links.incoming)
        return self.tensor(self.features), edges, np.arange(self.data.n_nodes)


def _as_tensor(array: Any, device: Any, dtype: torch.dtype) -> Any:
    if sparse.issparse(array):
        return SparseMatrix.of(array, device, dtype)
    return torch.tensor(array, dtype=dtype if array.dtype.kind == "f" else None, device=device)
