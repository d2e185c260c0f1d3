"""ReLU, batch norm and dropout in training, as one step that works in place.

One after another, each would allocate and fill a matrix of all nodes by all hidden units, both
ways. On a CPU that costs more than the layer's products.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._utils.compiled import compiled
from ._layers import BatchNorm, Dropout

_ROWS_A_SUM = 128  # are added up in float32, and those sums in float64


def activate(h: Tensor, parts: list[Any]) -> Tensor:
    """h after these parts of a layer. It may overwrite h, and the gradient that it is handed."""
    kinds = tuple(map(type, parts))
    # Batch norm refuses a single row, and says so.
    if parts and parts[-1].training and h.is_cpu and len(h) > 1:
        if kinds == (nn.ReLU, Dropout) and parts[-1].rate:
            return _ReluDropout.apply(h, parts[-1])
        if kinds == (nn.ReLU, BatchNorm, Dropout):
            _, norm, dropout = parts
            return _ReluNormDropout.apply(h, norm.weight, norm.bias, norm, dropout)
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


class _ReluNormDropout(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, h: Tensor, weight: Tensor, bias: Tensor, norm: Any, dropout: Dropout
    ) -> Tensor:
        tensors = h, dropout.mask_for(h), weight, bias, norm.running_mean, norm.running_var
        inputs, mask, scales, *others = (each.detach().numpy() for each in tensors)
        output = torch.empty_like(h)
        moments = _forward(output.numpy(), inputs, mask, scales, *others, norm.eps, norm.momentum)
        context.arrays = inputs, mask, scales, *moments
        return output

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = gradients[0].contiguous()
        of_weight, of_bias = map(torch.from_numpy, _backward(gradient.numpy(), *context.arrays))
        return gradient, of_weight, of_bias, None, None


@compiled(error_model="numpy")
def _forward(
    output: np.ndarray,
    h: np.ndarray,
    mask: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    running_mean: np.ndarray,
    running_variance: np.ndarray,
    epsilon: float,
    momentum: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the output and update the running moments. Returns the mean and 1 / the deviation."""
    (n_nodes, width), zero = h.shape, np.float32(0)
    # Sums about the first row keep the variance of a unit that is far from zero.
    first, totals = np.maximum(h[0], zero), np.zeros((2, width))
    sums, squares = np.empty_like(first), np.empty_like(first)
    for start in range(0, n_nodes, _ROWS_A_SUM):
        sums[:] = squares[:] = 0
        for node in range(start, min(start + _ROWS_A_SUM, n_nodes)):
            for unit in range(width):
                value = max(h[node, unit], zero) - first[unit]
                sums[unit] += value
                squares[unit] += value * value
        totals[0] += sums
        totals[1] += squares
    shift = totals[0] / n_nodes
    mean, variance = (first + shift).astype(h.dtype), totals[1] / n_nodes - shift * shift
    running_mean += momentum * (mean - running_mean)
    running_variance += momentum * (variance * n_nodes / (n_nodes - 1) - running_variance)
    inverse = (1 / np.sqrt(variance + epsilon)).astype(h.dtype)
    factor = inverse * weight
    for node in range(n_nodes):
        for unit in range(width):
            centred = max(h[node, unit], zero) - mean[unit]
            output[node, unit] = (centred * factor[unit] + bias[unit]) * mask[node, unit]
    return mean, inverse


@compiled(error_model="numpy")
def _backward(
    gradient: np.ndarray,
    h: np.ndarray,
    mask: np.ndarray,
    weight: np.ndarray,
    mean: np.ndarray,
    inverse: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Turn the output's gradient into that of h. Returns those of the norm's weight and bias."""
    (n_nodes, width), zero = h.shape, np.float32(0)
    of_weight, of_bias = np.zeros_like(weight), np.zeros_like(weight)
    for node in range(n_nodes):
        for unit in range(width):
            kept = gradient[node, unit] * mask[node, unit]
            gradient[node, unit] = kept
            of_bias[unit] += kept
            of_weight[unit] += kept * (max(h[node, unit], zero) - mean[unit])
    of_weight *= inverse
    factor, share = inverse * weight, np.float32(1 / n_nodes)
    level, slope = of_bias * share, of_weight * inverse * share
    for node in range(n_nodes):
        for unit in range(width):
            change = gradient[node, unit] - level[unit] - (h[node, unit] - mean[unit]) * slope[unit]
            gradient[node, unit] = change * factor[unit] * np.float32(h[node, unit] > 0)
    return of_weight, of_bias
