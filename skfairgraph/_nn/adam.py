"""Adam on one flat vector."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """The updates of ``torch.optim.Adam``, whose overhead is most of a small model's step.

    It asks autograd for its own parameters' gradients alone, so several optimisers can work on
    one network with nothing to zero or freeze in between.
    """

    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float = 0.0
    ) -> None:
        self.parameters = [each for each in parameters if each.requires_grad]
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        sizes = [each.numel() for each in self.parameters]
        self._mean, self._square, self._flat = self.parameters[0].new_zeros(3, sum(sizes))
        self._parts = [
            (each.data, part.view_as(each))
            for each, part in zip(self.parameters, self._flat.split(sizes), strict=True)
        ]
        self._n_steps = 0

    def step(self, loss: Tensor, *, retain_graph: bool = False) -> None:
        """Move the parameters one step down the gradient of ``loss``."""
        gradients = torch.autograd.grad(
            loss, self.parameters, retain_graph=retain_graph, materialize_grads=True
        )
        for (weights, part), gradient in zip(self._parts, gradients, strict=True):
            torch.add(gradient, weights, alpha=self.weight_decay, out=part)
        self._n_steps += 1
        self._mean.lerp_(self._flat, 1 - _BETA_1)
        self._square.lerp_(self._flat.square_(), 1 - _BETA_2)
        correction = math.sqrt(1 - _BETA_2**self._n_steps)
        torch.div(self._mean, self._square.sqrt().add_(_EPSILON * correction), out=self._flat)
        rate = self.learning_rate * correction / (1 - _BETA_1**self._n_steps)
        for weights, part in self._parts:
            weights.sub_(part, alpha=rate)
