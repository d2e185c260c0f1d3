"""Small layers, in the forms that are fast on narrow matrices."""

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
        if len(self._draw) < size + 2**14:
            self._draw = input.new_empty(size + 2**16).bernoulli_(1 - self.rate) / (1 - self.rate)
        start = int(torch.randint(len(self._draw) - size, ()))
        return input * self._draw[start : start + size].view_as(input)
