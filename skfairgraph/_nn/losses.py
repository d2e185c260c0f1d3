"""Losses on logits that have a row for each class."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from .sparse import SparseMatrix


def label_targets(labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """For ``cross_entropy``: minus each node's weight, in the row of its class."""
    return -(weights * (labels == np.arange(n_classes)[:, None])).astype(np.float32)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """The weighted cross-entropy; a mean where the weights add up to one."""
    return logits.log_softmax(dim=0).view(-1).dot(targets.reshape(-1))


@numba.njit(cache=True)
def cross_entropy_gradient(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The gradient of ``cross_entropy`` for the logits; zero for the nodes after the targets."""
    gradient, weights = np.zeros_like(probabilities), np.zeros_like(targets[0])
    for row in targets:
        weights -= row
    for label in range(len(targets)):
        for node in range(len(weights)):
            gradient[label, node] = (
                targets[label, node] + probabilities[label, node] * weights[node]
            )
    return gradient


def group_lasso(inputs: Any, strength: float) -> Callable[[Tensor, Tensor], Tensor]:
    """For ``Adam.penalise``: a penalty that drops whole input columns, each at its own spread."""
    if isinstance(inputs, SparseMatrix):
        squares = inputs.values.new_zeros(inputs.pattern.n_columns)
        squares.index_add_(0, inputs.pattern.columns, inputs.values**2)
        prices = strength * (squares / inputs.pattern.n_rows).sqrt()
    else:
        prices = strength * inputs.std(dim=0)
    inverse, tiny = 1 / (prices + 1e-12), torch.full_like(prices, 1e-12)

    def add_to(gradient: Tensor, weight: Tensor) -> Tensor:
        norms = torch.linalg.vector_norm(weight, dim=0)
        return gradient.addcdiv(weight, tiny.addcmul(norms, inverse))

    return add_to
