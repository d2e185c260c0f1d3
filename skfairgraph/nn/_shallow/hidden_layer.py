"""A linear layer, any of ReLU, batch norm and dropout, and the head: as in GIN, SAGE and an MLP.

Each unit's row is finished while it is in the processor's cache.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import nn

from ..._utils.compiled import ANY_ORDER, compiled
from .._batches import Batch
from .._layers import MOMENTUM, BatchNorm, Dropout
from .._network import Network
from .base import Shallow, affine, affine_gradients

_NO_DROPOUT = -1  # as the start of a mask


class HiddenLayer(Shallow):
    """The passes through one hidden layer. A part that the layer lacks is skipped, or neutral."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        (first, *others), head = network.encoder.layers[0], network.head
        parts: dict[type, Any] = {type(each): each for each in others}
        width = self._width = first.out_features
        norm: Any = parts.get(BatchNorm) or BatchNorm(width)  # a new one is neutral
        bias = torch.zeros(width) if first.bias is None else first.bias
        self._share(first.weight, bias, norm.weight, norm.bias, head.weight, head.bias)
        self._parts = nn.ReLU in parts, BatchNorm in parts
        self._norm = norm.running_mean.numpy(), norm.running_var.numpy(), norm.eps
        self._dropout = parts.get(Dropout, Dropout(0))
        self._draw, self._draw_by_unit = torch.empty(0), np.empty((width, 0), np.float32)

    def forward(self, first: Batch, second: Batch | None = None) -> np.ndarray:
        hidden = affine(*self._weights[:2], self._read(first, second))
        training, mask = self._network.training, (self._draw_by_unit, _NO_DROPOUT)
        if training and self._dropout.rate:
            mask = self._next_mask(hidden.size)
        logits, moments = _units_to_logits(
            hidden, self._weights[2:], self._parts, mask, self._norm, training
        )
        self._last_pass = hidden, mask, moments
        return logits

    def _backward(self, gradient: np.ndarray) -> None:
        hidden, mask, moments = self._last_pass
        weights, gradients = self._weights[2:], self._gradients[2:]
        _logits_to_units(hidden, weights, self._parts, mask, moments, gradient, gradients)
        affine_gradients(hidden, self._inputs, *self._gradients[:2])

    def _next_mask(self, size: int) -> tuple[np.ndarray, int]:
        """The dropout's long draw with a row for each unit, and where the mask starts in it."""
        draw, start = self._dropout.next_window(size, self._draw)
        if draw is not self._draw:
            by_node = nn.functional.pad(draw, (0, -len(draw) % self._width)).view(-1, self._width)
            self._draw, self._draw_by_unit = draw, by_node.t().contiguous().numpy()
        return self._draw_by_unit, start


@numba.njit
def _factors_of(unit: int, mask: tuple, ones: np.ndarray) -> np.ndarray:
    """One unit's column of the mask that ``Dropout.mask_for`` would give."""
    draw, start = mask
    column, row = divmod(start + unit, len(draw))
    return ones if start == _NO_DROPOUT else draw[row, column : column + len(ones)]


@compiled(fastmath=ANY_ORDER, error_model="numpy")
def _units_to_logits(
    hidden: np.ndarray, weights: tuple, parts: tuple, mask: tuple, norm: tuple, training: bool
) -> tuple[np.ndarray, tuple]:
    """The logits, and the units' means and inverse deviations. ReLU overwrites ``hidden``."""
    scale, shift, head, head_bias = weights
    (has_relu, has_norm), (running_mean, running_variance, eps) = parts, norm
    width, n_nodes = hidden.shape
    zero, ones = np.float32(0), np.ones(n_nodes, np.float32)
    logits, means, inverses = np.empty((len(head), n_nodes), np.float32), shift.copy(), shift.copy()
    for label in range(len(head)):
        logits[label] = head_bias[label]
    for unit in range(width):
        h, factors, total, squares = hidden[unit], _factors_of(unit, mask, ones), zero, zero
        for node in range(n_nodes):
            h[node] = zero if has_relu & (h[node] < 0) else h[node]
            total += h[node]
        mean, variance = running_mean[unit], running_variance[unit]
        if has_norm and training:
            mean = np.float32(total / n_nodes)
            for node in range(n_nodes):
                squares += (h[node] - mean) * (h[node] - mean)
            variance = np.float32(squares / n_nodes)
            running_mean[unit] += MOMENTUM * (mean - running_mean[unit])
            running_variance[unit] += MOMENTUM * (squares / (n_nodes - 1) - running_variance[unit])
        means[unit], inverses[unit] = mean, 1 / np.sqrt(variance + eps) if has_norm else 1
        for label in range(len(head)):
            row, to_logit = logits[label], head[label, unit]
            gain, offset = to_logit * scale[unit] * inverses[unit], to_logit * shift[unit]
            for node in range(n_nodes):
                row[node] += ((h[node] - mean) * gain + offset) * factors[node]
    return logits, (means, inverses)


@compiled(fastmath=ANY_ORDER, error_model="numpy")
def _logits_to_units(
    hidden: np.ndarray,
    weights: tuple,
    parts: tuple,
    mask: tuple,
    moments: tuple,
    gradient: np.ndarray,
    gradients: tuple,
) -> None:
    """Set the gradients of these weights, and overwrite ``hidden`` with its own."""
    scale, shift, head, _ = weights
    of_scale, of_shift, of_head, of_head_bias = gradients
    (has_relu, has_norm), (means, inverses) = parts, moments
    width, n_nodes = hidden.shape
    zero, ones, of_output = np.float32(0), np.ones(n_nodes, np.float32), np.empty_like(hidden[0])
    for label in range(len(head)):
        total = zero
        for node in range(n_nodes):
            total += gradient[label, node]
        of_head_bias[label] = total
    for unit in range(width):
        h, factors = hidden[unit], _factors_of(unit, mask, ones)
        mean, inverse = means[unit], inverses[unit]
        of_output[:], of_scale[unit], of_shift[unit] = 0, 0, 0
        for label in range(len(head)):
            row, to_logit, total, along = gradient[label], head[label, unit], zero, zero
            for node in range(n_nodes):
                passed = row[node] * factors[node]
                of_output[node] += to_logit * passed
                total += passed
                along += passed * (h[node] - mean)
            of_head[label, unit] = along * inverse * scale[unit] + total * shift[unit]
            of_scale[unit] += to_logit * along * inverse
            of_shift[unit] += to_logit * total
        # Batch norm takes out of the gradient what would only move the batch's mean and variance.
        share, gain = np.float32(has_norm / n_nodes), scale[unit] * inverse
        of_mean, of_variance = share * of_shift[unit], share * of_scale[unit] * inverse
        for node in range(n_nodes):
            passed = gain * (of_output[node] - of_mean - of_variance * (h[node] - mean))
            h[node] = zero if has_relu & (h[node] <= 0) else passed
