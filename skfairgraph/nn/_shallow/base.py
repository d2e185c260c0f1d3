"""What the shallow networks share: their weights, their inputs, and the product of the two."""

from abc import ABC, abstractmethod
from typing import Any
from weakref import WeakKeyDictionary

import numba
import numpy as np
import torch
from torch import Tensor

from ..._utils.compiled import ANY_ORDER, compiled
from .._batches import Batch
from .._network import Network

# A pass of a product joins four columns and two outputs, or it would mostly wait on memory.
_AT_ONCE = 4
_NO_NODES = np.empty((0, 0), np.float32)


class Shallow(ABC):
    """The passes through a network, whose weights they share."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._by_column: WeakKeyDictionary[Batch, np.ndarray] = WeakKeyDictionary()

    @abstractmethod
    def forward(self, first: Batch, second: Batch | None = None) -> np.ndarray:
        """The logits for the nodes of one or two batches, with a row for each class."""

    @abstractmethod
    def _backward(self, gradient: np.ndarray) -> None:
        """Set ``_gradients``, given that of the last logits."""

    def gradients_of(self, gradient: np.ndarray, parameters: tuple[Tensor, ...]) -> list[Any]:
        """The parameters' gradients, given that of the last logits. The next call reuses them."""
        self._backward(gradient)
        return [self._gradient_by_id.get(id(each)) for each in parameters]

    def _share(self, *tensors: Tensor) -> None:
        """Note these weights as arrays for compiled code, and make room for their gradients."""
        self._shared = tensors  # so that their ids stay theirs
        self._gradient_by_id = {id(each): torch.zeros_like(each) for each in tensors}
        self._weights = tuple(each.detach().numpy() for each in tensors)
        self._gradients = tuple(each.numpy() for each in self._gradient_by_id.values())

    def _read(self, first: Batch, second: Batch | None) -> tuple[np.ndarray, np.ndarray]:
        x = self._columns_of(first)
        self._inputs = x, _NO_NODES if second is None else self._columns_of(second)
        return self._inputs

    def _columns_of(self, batch: Batch) -> np.ndarray:
        """The batch's columns as rows, a row of ones for the bias, and zeros to fill a pass."""
        x = self._by_column.get(batch)
        if x is None:
            n_nodes, n_columns = batch.x.shape
            n_rows = (n_columns // _AT_ONCE + 1) * _AT_ONCE
            x = self._by_column[batch] = np.zeros((n_rows, n_nodes), np.float32)
            x[:n_columns], x[n_columns] = batch.x.numpy().T, 1
        return x


@compiled(fastmath=ANY_ORDER)
def affine(weight: np.ndarray, bias: np.ndarray, inputs: tuple) -> np.ndarray:
    """``weight @ x + bias`` for each x of the inputs, side by side."""
    n_outputs, n_columns = weight.shape
    padded = np.zeros((n_outputs + n_outputs % 2, len(inputs[0])), np.float32)
    for unit in range(n_outputs):
        for column in range(n_columns):
            padded[unit, column] = weight[unit, column]
        padded[unit, n_columns] = bias[unit]
    output, start = np.zeros((len(padded), inputs[0].shape[1] + inputs[1].shape[1]), np.float32), 0
    for x in inputs:
        end = start + x.shape[1]
        for j in range(0, len(x), _AT_ONCE):
            for unit in range(0, n_outputs, 2):
                first, second = output[unit, start:end], output[unit + 1, start:end]
                a0, a1, a2, a3 = _four(padded, unit, j)
                b0, b1, b2, b3 = _four(padded, unit + 1, j)
                for i in range(len(first)):
                    x0, x1, x2, x3 = x[j, i], x[j + 1, i], x[j + 2, i], x[j + 3, i]
                    first[i] += a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
                    second[i] += b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
        start = end
    return output[:n_outputs]


@compiled(fastmath=ANY_ORDER)
def affine_gradients(
    gradient: np.ndarray, inputs: tuple, of_weight: np.ndarray, of_bias: np.ndarray
) -> None:
    """Set the gradients of :func:`affine`'s weight and bias, given that of its output."""
    n_outputs, n_columns = of_weight.shape
    padded, start = np.zeros((n_outputs + n_outputs % 2, len(inputs[0])), np.float32), 0
    for x in inputs:
        end = start + x.shape[1]
        for j in range(0, len(x), _AT_ONCE):
            for unit in range(0, n_outputs, 2):
                first = gradient[unit, start:end]
                second = gradient[min(unit + 1, n_outputs - 1), start:end]
                a0, a1, a2, a3 = _four(padded, unit, j)
                b0, b1, b2, b3 = _four(padded, unit + 1, j)
                for i in range(len(first)):
                    x0, x1, x2, x3 = x[j, i], x[j + 1, i], x[j + 2, i], x[j + 3, i]
                    a, b = first[i], second[i]
                    a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
                    b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
                for row, sums in ((unit, (a0, a1, a2, a3)), (unit + 1, (b0, b1, b2, b3))):
                    for place in range(_AT_ONCE):
                        padded[row, j + place] = sums[place]
        start = end
    for unit in range(n_outputs):
        for column in range(n_columns):
            of_weight[unit, column] = padded[unit, column]
        of_bias[unit] = padded[unit, n_columns]


@numba.njit
def _four(matrix: np.ndarray, row: int, j: int) -> tuple:
    return matrix[row, j], matrix[row, j + 1], matrix[row, j + 2], matrix[row, j + 3]
