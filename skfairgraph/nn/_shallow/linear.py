"""A network of linear layers alone, as a GCN and an SGC are. They are multiplied into one first."""

import numba
import numpy as np
import torch

from ..._utils.compiled import compiled
from .._batches import Batch
from .._network import Network
from .base import Shallow, affine, affine_gradients


class LinearLayers(Shallow):
    """``head @ (second @ first @ x + bias) + head_bias``. An SGC's ``second`` is the identity."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        layers, head = network.encoder.layers[0], network.head
        second = layers[1].weight if len(layers) > 1 else torch.eye(network.encoder.width)
        self._share(layers[0].weight, second, layers[-1].bias, head.weight, head.bias)
        self._of_joined = np.empty((head.out_features, layers[0].in_features), np.float32)

    def forward(self, first: Batch, second: Batch | None = None) -> np.ndarray:
        return affine(*_join(self._weights), self._read(first, second))

    def _backward(self, gradient: np.ndarray) -> None:
        affine_gradients(gradient, self._inputs, self._of_joined, self._gradients[-1])
        _share_out(self._weights, self._of_joined, self._gradients)


@compiled()
def _join(weights: tuple) -> tuple[np.ndarray, np.ndarray]:
    """The weight and the bias of all the layers as one."""
    first, second, bias, head, head_bias = weights
    offset = head_bias.copy()
    for label in range(len(head)):
        for unit in range(len(bias)):
            offset[label] += head[label, unit] * bias[unit]
    return _product(_product(head, second), first), offset


@compiled()
def _share_out(weights: tuple, of_joined: np.ndarray, gradients: tuple) -> None:
    """Set the layers' gradients, given those of the joined weight and of the head's bias."""
    first, second, bias, head, _ = weights
    of_first, of_second, of_bias, of_head, of_head_bias = gradients
    of_last_two = _product(of_joined, first.T)
    _multiply(_product(head, second).T, of_joined, of_first)
    _multiply(head.T, of_last_two, of_second)
    _multiply(of_last_two, second.T, of_head)
    for unit in range(len(bias)):
        of_bias[unit] = 0
        for label in range(len(head)):
            of_bias[unit] += head[label, unit] * of_head_bias[label]
            of_head[label, unit] += of_head_bias[label] * bias[unit]


@numba.njit
def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return _multiply(left, right, np.empty((len(left), right.shape[1]), np.float32))


@numba.njit
def _multiply(left: np.ndarray, right: np.ndarray, result: np.ndarray) -> np.ndarray:
    """``left @ right``, without BLAS, whose threads would stall on a busy machine."""
    result[:] = 0
    for row in range(len(left)):
        for inner in range(len(right)):
            factor = left[row, inner]
            for column in range(right.shape[1]):
                result[row, column] += factor * right[inner, column]
    return result
