"""What the shallow networks share: their weights, their inputs, and the product of the two."""

from abc import ABC, abstractmethod
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from ..._utils.compiled import compiled
from .._batches import Batch
from .._network import Network

ANY_ORDER = {"reassoc", "contract"}  # sums may be split, which lets them run as vectors
_AT_ONCE = 4  # columns in one pass of a product, which would otherwise wait on memory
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
    padded = np.zeros((n_outputs, len(inputs[0])), np.float32)
    for unit in range(n_outputs):
        for column in range(n_columns):
            padded[unit, column] = weight[unit, column]
        padded[unit, n_columns] = bias[unit]
    output, start = np.zeros((n_outputs, inputs[0].shape[1] + inputs[1].shape[1]), np.float32), 0
    for x in inputs:
        for j in range(0, len(x), _AT_ONCE):
            for unit in range(n_outputs):
                row, w = output[unit, start : start + x.shape[1]], padded[unit]
                a, b, c, d = w[j], w[j + 1], w[j + 2], w[j + 3]
                for i in range(len(row)):
                    row[i] += a * x[j, i] + b * x[j + 1, i] + c * x[j + 2, i] + d * x[j + 3, i]
        start += x.shape[1]
    return output


@compiled(fastmath=ANY_ORDER)
def affine_gradients(
    gradient: np.ndarray, inputs: tuple, of_weight: np.ndarray, of_bias: np.ndarray
) -> None:
    """Set the gradients of :func:`affine`'s weight and bias, given that of its output."""
    n_outputs, n_columns = of_weight.shape
    padded, start = np.zeros((n_outputs, len(inputs[0])), np.float32), 0
    for x in inputs:
        for j in range(0, len(x), _AT_ONCE):
            for unit in range(n_outputs):
                row, sums = gradient[unit, start : start + x.shape[1]], padded[unit]
                a, b, c, d = sums[j], sums[j + 1], sums[j + 2], sums[j + 3]
                for i in range(len(row)):
                    a += row[i] * x[j, i]
                    b += row[i] * x[j + 1, i]
                    c += row[i] * x[j + 2, i]
                    d += row[i] * x[j + 3, i]
                sums[j], sums[j + 1], sums[j + 2], sums[j + 3] = a, b, c, d
        start += x.shape[1]
    for unit in range(n_outputs):
        for column in range(n_columns):
            of_weight[unit, column] = padded[unit, column]
        of_bias[unit] = padded[unit, n_columns]
