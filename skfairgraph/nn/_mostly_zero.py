"""Features that are mostly zeros, such as word counts, multiplied without filling them in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ._scaling import Scaling, scale
from ._sparse import SparseMatrix

MOST_FILLED = 0.05  # the share of the cells; a stored entry costs about as much as ten dense ones
_LEAST_COLUMNS = 128  # a narrower product is cheap either way


def split_at_zero(
    X: Any, scaled: Callable[[], np.ndarray], scaling: Scaling
) -> tuple[Any, np.ndarray] | None:
    """The ``scaled`` features as a sparse matrix plus one row, if X is mostly zeros.

    Scaling centres the columns, which turns every zero of a column into the same other number.
    """
    if X.shape[1] < _LEAST_COLUMNS or (X != 0).sum() > MOST_FILLED * X.shape[0] * X.shape[1]:
        return None
    (zero,) = scale(np.zeros((1, X.shape[1])), scaling)
    rows, columns = X.nonzero()
    excess = scaled()[rows, columns] - zero[columns]
    return sparse.csr_array((excess, (rows, columns)), shape=X.shape), zero


@dataclass(frozen=True, eq=False)
class MostlyZero:
    """Stands in for the dense ``x`` of a batch, where all that is needed is ``x @ weights``."""

    excess: SparseMatrix  # with ``zero``, the scaled features of the nodes that the hops start from
    zero: Tensor
    hops: tuple[SparseMatrix, ...]
    mean: Tensor | None  # with ``factor``, the scaling of the aggregates
    factor: Tensor | None
    own: Tensor | None  # the rows that stand beside the aggregates, if any do
    dense: Callable[[], Tensor]  # makes the tensor that this stands in for

    def __matmul__(self, weights: Tensor) -> Tensor:
        weights, of_own = weights.tensor_split([len(self.zero)])
        if self.factor is not None:
            weights = weights * self.factor.unsqueeze(1)
        product = self._features_times(weights)
        for matrix in self.hops:
            product = matrix @ product
        if self.mean is not None:
            product = product - self.mean @ weights
        if self.own is not None:
            product = product + self._features_times(of_own).index_select(0, self.own)
        return product

    def column_sizes(self) -> Tensor:
        """Each column's standard deviation, for the group lasso."""
        return self.dense().std(dim=0)

    def _features_times(self, weights: Tensor) -> Tensor:
        return self.excess @ weights + self.zero @ weights


@dataclass(frozen=True, eq=False)
class Stacked:
    """The rows of several batches' ``x``, one below the other."""

    parts: tuple[Any, ...]

    def __matmul__(self, weights: Tensor) -> Tensor:
        return torch.cat([each @ weights for each in self.parts])
