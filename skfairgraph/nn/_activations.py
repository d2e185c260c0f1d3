"""ReLU and dropout in training, as one step that works in place.

One after the other, they would allocate and fill three matrices of all nodes by all hidden units.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._utils.compiled import compiled
from ._layers import Dropout


def activate(h: Tensor, parts: list[Any]) -> Tensor:
    """h after these parts of a layer. It may overwrite h, and the gradient that it is handed."""
    is_relu_and_dropout = tuple(map(type, parts)) == (nn.ReLU, Dropout)
    if is_relu_and_dropout and parts[1].training and parts[1].rate and h.is_cpu:
        return _ReluDropout.apply(h, parts[1])
    for part in parts:
        h = part(h)
    return h


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, h: Tensor, dropout: Dropout) -> Tensor:
        context.mark_dirty(h)
        context.save_for_backward(h.relu_().mul_(dropout.mask_for(h)))
        context.factor = np.float32(1 / (1 - dropout.rate))
        return h

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        gradient, (output,) = gradients[0].contiguous(), context.saved_tensors
        _pass_where_positive(gradient.numpy(), output.detach().numpy(), context.factor)
        return gradient, None


@compiled()
def _pass_where_positive(gradient: np.ndarray, output: np.ndarray, factor: float) -> None:
    for node in range(len(gradient)):
        for unit in range(gradient.shape[1]):
            gradient[node, unit] *= factor * np.float32(output[node, unit] > 0)
