"""Small layers, in the forms that are fast on narrow matrices."""

import random
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from .sparse import SparseMatrix


class Linear(nn.Linear):
    """A linear layer that also reads a SparseMatrix."""

    def forward(self, input: Any) -> Tensor:
        if not isinstance(input, SparseMatrix):
            return nn.functional.linear(input, self.weight, self.bias)
        output = input @ self.weight.T
        return output if self.bias is None else output + self.bias


class Head(nn.Linear):
    """From embeddings to logits with a row for each class.

    torch's softmax and its gradient are many times faster that way than along a short last axis.
    """

    def forward(self, input: Tensor) -> Tensor:
        return torch.addmm(self.bias.unsqueeze(1), self.weight, input.T)

    def after(self, layers: Iterable[Linear], input: Tensor) -> Tensor:
        """The logits of ``layers(input)``, with the small weight matrices multiplied first."""
        weight: Tensor = self.weight
        bias: Tensor = self.bias
        for layer in reversed(list(layers)):
            bias = bias if layer.bias is None else torch.addmv(bias, weight, layer.bias)
            weight = weight.mm(layer.weight)
        return torch.addmm(bias.unsqueeze(1), weight, input.T)


class BatchNorm(nn.BatchNorm1d):
    """Batch norm with its default settings, without the bookkeeping for the others."""

    def forward(self, input: Tensor) -> Tensor:
        state = self.weight, self.bias, self.running_mean, self.running_var
        return torch.batch_norm(input, *state, self.training, 0.1, self.eps, True)


class Dropout(nn.Module):
    """Dropout whose masks are random windows on one long draw.

    On a CPU, drawing a new mask costs more than all the rest of an update.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self._draw = torch.empty(0)

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return input
        size = input.numel()
        if self._draw.shape[0] < size + 2**14:
            self._draw = input.new_empty(size + 2**16).bernoulli_(1 - self.rate) / (1 - self.rate)
            self._starts = random.Random(int(torch.randint(2**62, ())))
        start = self._starts.randrange(self._draw.shape[0] - size)
        return input * self._draw.as_strided(input.shape, (input.shape[1], 1), start)
