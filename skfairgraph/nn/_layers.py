"""The layers in which the built-in encoders differ from torch's."""

import random
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.1  # of batch norm, as in torch
_SPARE_DRAWS = 2**16  # beyond one mask, so that two updates seldom get the same one


def affine(x: Any, weight: Tensor, bias: Tensor | None) -> Tensor:
    """torch's ``linear``, also for sparse features."""
    if isinstance(x, Tensor):
        return nn.functional.linear(x, weight, bias)
    output = x @ weight.T
    return output if bias is None else output + bias


class Linear(nn.Linear):
    """A linear layer that also reads sparse features."""

    def forward(self, input: Any) -> Tensor:
        return affine(input, self.weight, self.bias)


class BatchNorm(nn.BatchNorm1d):
    """Batch norm with its default settings, without the bookkeeping for the others."""

    def forward(self, input: Tensor) -> Tensor:
        state = self.weight, self.bias, self.running_mean, self.running_var
        return torch.batch_norm(input, *state, self.training, MOMENTUM, self.eps, True)


class Dropout(nn.Module):
    """Dropout whose masks are random windows on one long draw.

    On a CPU, drawing a new mask costs more than all the rest of an update. The input has the shape
    (nodes, width).

    Parameters
    ----------
    rate : float
        The probability that a value is set to zero in training.

    Examples
    --------
    >>> import torch
    >>> from skfairgraph.nn import Dropout
    >>> Dropout(0.5)(torch.ones(100, 4)).unique()
    tensor([0., 2.])
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self._draw = torch.empty(0)

    def forward(self, input: Tensor) -> Tensor:
        """The input times a new mask in training, and otherwise the input itself."""
        return input * self.mask_for(input) if self.training and self.rate else input

    def mask_for(self, input: Tensor) -> Tensor:
        """A new mask of zeros and of 1 / (1 − rate), which must not be changed."""
        draw, start = self.next_window(input.numel(), input)
        return draw.as_strided(input.shape, (input.shape[1], 1), start)

    def next_window(self, size: int, like: Tensor) -> tuple[Tensor, int]:
        """The long draw, with the dtype and device of ``like``, and where a new mask starts."""
        if self._draw.shape[0] < size + _SPARE_DRAWS // 4:
            kept = like.new_empty(size + _SPARE_DRAWS).bernoulli_(1 - self.rate)
            self._draw = kept / (1 - self.rate)
            self._starts = random.Random(int(torch.randint(2**62, ())))
        return self._draw, self._starts.randrange(self._draw.shape[0] - size)
