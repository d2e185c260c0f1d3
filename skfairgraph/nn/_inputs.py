"""A batch's ``x``: a tensor, or for sparse features something that stands in for one."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from .._graph.aggregation import neighbourhood
from ._aggregates import AGGREGATE_SCALING, Aggregates
from ._mostly_zero import MOST_FILLED, MostlyZero, split_at_zero
from ._scaling import is_centred
from ._sparse import SparseProduct

if TYPE_CHECKING:
    from ._reader import Plan


class Inputs:
    """Makes the input of an encoder's first layer with weights, for any nodes of one graph.

    ``tensor`` copies an array to the network's device and dtype. With ``skips_zeros``, the input
    may be a MostlyZero.
    """

    def __init__(
        self, aggregates: Aggregates, plan: "Plan", tensor: Callable[[Any], Any], skips_zeros: bool
    ) -> None:
        self._aggregates, self._data, self._plan = aggregates, aggregates.data, plan
        self._tensor, self._skips_zeros = tensor, skips_zeros
        scaling = aggregates.scaling
        self._is_centred = is_centred(scaling)
        self._scaling = {
            name: tensor(scaling[name]) for name in AGGREGATE_SCALING if name in scaling
        }

    @property
    def are_dense(self) -> bool:
        """Whether every input is a tensor."""
        return self._is_centred and not (self._skips_zeros and self._split_at_zero())

    def of(self, rows: np.ndarray) -> Any:
        """The input of these nodes: a Tensor, a MostlyZero or a SparseProduct."""
        if not self._is_centred:
            return self._sparse(rows)
        if self._skips_zeros and (inputs := self._mostly_zero(rows)):
            return inputs
        return self._dense(rows)

    def from_arrays(self, aggregated: np.ndarray, own: np.ndarray | None) -> Tensor:
        """The input of nodes with these aggregated features, and with these of their own."""
        x = self.scale_aggregate(self._tensor(aggregated))
        return torch.cat([x, self._tensor(own)], 1) if self._plan.keeps_own else x

    def scale_aggregate(self, x: Tensor) -> Tensor:
        scaling = self._scaling
        if "aggregate_limit" in scaling:
            x = x.clamp(-scaling["aggregate_limit"], scaling["aggregate_limit"])
        return (x - scaling["aggregate_mean"]).mul_(scaling["aggregate_factor"]) if scaling else x

    def _dense(self, rows: np.ndarray) -> Tensor:
        own = self._aggregates.of(rows, 0) if self._plan.keeps_own else None
        return self.from_arrays(self._aggregates.keeping_label_columns(rows, self._plan.hops), own)

    def _sparse(self, rows: np.ndarray) -> SparseProduct:
        """Aggregating sparse features would fill them in, so the first weights go before it."""
        hops, sources = neighbourhood(self._data.links, self._plan.operator, rows, self._plan.hops)
        factors = [*(hop.matrix for hop in reversed(hops)), self._aggregates.of(sources, 0)]
        if self._plan.keeps_own:  # [A X, X_own] = [A, I] @ [[X, 0], [0, X_own]]
            A, X = factors
            factors = [
                sparse.hstack([A, sparse.eye_array(len(rows), format="csr")], "csr"),
                sparse.block_diag([X, X[hops[0].targets]], "csr"),
            ]
        return SparseProduct(tuple(map(self._tensor, factors)))

    def _mostly_zero(self, rows: np.ndarray) -> MostlyZero | None:
        """None where that would be no faster."""
        if (split := self._split_at_zero()) is None:
            return None
        plan, (all_excess, zero) = self._plan, split
        hops, sources = neighbourhood(self._data.links, plan.operator, rows, plan.hops)
        excess, matrices = all_excess[sources], [hop.matrix for hop in hops]
        if sum(each.nnz for each in [excess, *matrices]) > MOST_FILLED * len(rows) * len(zero):
            return None
        return MostlyZero(
            excess=self._tensor(excess),
            zero=self._tensor(zero),
            hops=tuple(map(self._tensor, matrices)),
            mean=self._scaling.get("aggregate_mean"),
            factor=self._scaling.get("aggregate_factor"),
            own=self._tensor(hops[0].targets) if plan.keeps_own else None,
            dense=partial(self._dense, rows),
        )

    def _split_at_zero(self) -> tuple[Any, np.ndarray] | None:
        """None where X is not mostly zeros, or where the inputs are not linear in it."""
        data, aggregates = self._data, self._aggregates
        if data.n_label_columns or "aggregate_limit" in self._scaling:
            return None
        return data.cache.get(
            ("split at zero", aggregates.scaling_key),
            lambda: split_at_zero(data.X, partial(aggregates.of_all, 0), aggregates.scaling),
        )
