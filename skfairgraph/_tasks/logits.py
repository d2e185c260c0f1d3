"""Logits and their loss.

Logits have the usual shape, (nodes, classes), and lie in memory class by class. On a CPU, torch's
softmax and matrix products are several times faster that way than along a short last axis.
"""

import numpy as np
import torch
from torch import Tensor, nn


class Head(nn.Linear):
    """A linear layer from embeddings to logits."""

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim != 2:
            return super().forward(input)
        return affine_by_class(input, self.weight, self.bias)


def affine_by_class(input: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """torch's ``linear``, laid out as logits are."""
    return torch.addmm(bias.unsqueeze(1), weight, input.t()).t()


def softmax(logits: Tensor) -> Tensor:
    """``logits.softmax(dim=1)``, and faster for a few classes.

    Examples
    --------
    >>> import torch
    >>> from skfairgraph.nn import softmax
    >>> softmax(torch.zeros(1, 2))
    tensor([[0.5000, 0.5000]])
    """
    return logits.t().softmax(dim=0).t()


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """torch's ``cross_entropy`` for targets of the logits' shape, and faster for a few classes.

    Examples
    --------
    >>> import torch
    >>> from skfairgraph.nn import cross_entropy
    >>> cross_entropy(torch.zeros(1, 2), torch.tensor([[0.0, 1.0]]))
    tensor(0.6931)
    """
    if targets.shape != logits.shape:
        raise ValueError(
            f"targets must have the shape of the logits, {tuple(logits.shape)}, and not "
            f"{tuple(targets.shape)}. For class codes, use torch's cross_entropy."
        )
    total = logits.t().log_softmax(dim=0).view(-1).dot(targets.t().reshape(-1))
    return total / -len(logits)


def one_hot(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """A row for each node, laid out as logits are. That of an unknown code is all zeros."""
    return (codes == np.arange(n_codes)[:, None]).astype(np.float32).T
