"""Losses on logits that have a row for each class."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .sparse import SparseMatrix


def label_targets(labels: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    """For ``cross_entropy``: minus each node's weight in the row of its class, flattened."""
    return -(weights * (labels == np.arange(n_classes)[:, None])).astype(np.float32).ravel()


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """The weighted cross-entropy; a mean where the weights add up to one."""
    return logits.log_softmax(dim=0).view(-1).dot(targets)


def contrast_weights(members: np.ndarray, groups: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Weights over nodes that give each group's rate minus the mean of the groups' rates.

    ``members``, of shape (..., nodes), says which nodes a rate is taken over. ``trust``, of
    shape (..., groups), weighs the groups in the mean. The result has the shape (..., groups,
    nodes). It is zero for a group without members, which leaves that group out of any gap.
    """
    inside = members[..., None, :] & (groups == np.arange(trust.shape[-1])[:, None])
    sizes = inside.sum(axis=-1, keepdims=True, dtype=np.float32)
    rates, trust = inside / np.maximum(sizes, 1), trust[..., None].astype(np.float32) * (sizes > 0)
    mean = (trust * rates).sum(axis=-2, keepdims=True) / (trust.sum(-2, keepdims=True) + 1e-12)
    return (rates - mean) * (sizes > 0)


def contrasts(values: Tensor, weights: Tensor) -> Tensor:
    """Weights of shape (classes, terms, groups, nodes), applied to a row of values a class."""
    return torch.linalg.vecdot(weights, values[:, None, None])


def soft_gaps(probabilities: Tensor, weights: Tensor) -> Tensor:
    """The sum over the terms of the widest gap in mean probability, in the worst class."""
    rates = contrasts(probabilities, weights)
    return (rates.unsqueeze(2) - rates.unsqueeze(3)).amax(dim=(0, 2, 3)).sum()


def group_lasso(weight: Tensor, inputs: Any, strength: float) -> Callable[[], Tensor]:
    """A penalty that drops whole input columns of a layer, each judged at its own spread."""
    if isinstance(inputs, SparseMatrix):
        squares = weight.new_zeros(weight.shape[1])
        squares.index_add_(0, inputs.pattern.columns, inputs.values**2)
        prices = strength * (squares / inputs.pattern.n_rows).sqrt()
    else:
        prices = strength * inputs.std(dim=0)
    return lambda: torch.linalg.vector_norm(weight, dim=0).dot(prices)
