"""Adam without the overhead of ``torch.optim``, which is most of a small model's update.

This is the only module that uses private names of torch. A test holds it to ``torch.optim.Adam``.
"""

from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from .._utils.compiled import compiled


class FusedLoss(NamedTuple):
    """A loss for ``Adam.step`` that has a faster way to its gradients than autograd's."""

    gradients: Callable[[tuple[Tensor, ...]], list[Any]]  # for these parameters
    terms: Callable[[], dict[str, Any]]  # its parts by name, which cost time to work out


class Adam:
    """The updates of ``torch.optim.Adam``, at a fraction of the cost of a step.

    ``step(loss)`` stands for ``zero_grad()``, ``loss.backward()`` and ``step()``. It asks autograd
    for its own parameters' gradients alone, so several optimisers can work on one network with
    nothing to zero or freeze in between. A method may use ``torch.optim`` just as well.

    Parameters
    ----------
    parameters : iterable of Tensor
        What to update.
    learning_rate, weight_decay : float
        The ``lr`` and ``weight_decay`` of ``torch.optim.Adam``, whose other defaults apply.

    Examples
    --------
    >>> import torch
    >>> from skfairgraph.nn import Adam
    >>> weight = torch.ones(1, requires_grad=True)
    >>> Adam([weight], learning_rate=0.1).step(weight.square().sum())
    >>> weight.detach()
    tensor([0.9000])
    """

    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float = 0.0
    ) -> None:
        self.parameters = tuple(dict.fromkeys(each for each in parameters if each.requires_grad))
        self.learning_rate, self.weight_decay = float(learning_rate), float(weight_decay)
        for each in self.parameters:
            each.data = each.data.contiguous()  # the kernel ignores strides
        self._weights = [each.detach() for each in self.parameters]
        self._means = [torch.zeros_like(each) for each in self._weights]
        self._squares = [torch.zeros_like(each) for each in self._weights]
        device = self._weights[0].device if self._weights else None
        self._all_steps = torch.zeros(len(self._weights), device=device)
        self._steps = list(self._all_steps)  # views, so that one addition counts for all
        self._one = torch.ones((), device=device)
        self._last_gradients: list[Any] = []
        self._lassos: list[tuple[int, np.ndarray]] = []  # a parameter's position, and strengths

    def add_group_lasso(self, weight: Tensor, inputs: Any, strength: float) -> None:
        """Add to every loss ``strength × Σ inputs.std(dim=0) × weight.norm(dim=0)``.

        This penalty drops whole columns of ``inputs``, which is a batch's ``x``.
        """
        spreads = inputs.std(dim=0) if isinstance(inputs, Tensor) else inputs.column_sizes()
        place = [each is weight for each in self.parameters].index(True)
        self._lassos.append((place, strength * spreads.numpy(force=True)))

    def step(
        self, loss: Tensor | FusedLoss, *others: "Adam", carry_over: "Adam | None" = None
    ) -> None:
        """Take one step down a loss, and let the ``others`` take theirs from the same pass.

        With ``carry_over``, that optimiser's last gradients are added for the parameters that the
        two share, as happens in torch where ``zero_grad()`` is left out.
        """
        parameters = sum((each.parameters for each in others), self.parameters)
        if not parameters:
            return
        if isinstance(loss, FusedLoss):
            gradients = loss.gradients(parameters)
        elif loss.numel() == 1:
            gradients = backpropagate(loss, torch.ones_like(loss), parameters)
        else:
            shape = tuple(loss.shape)
            raise ValueError(f"A loss must be one number, and this has the shape {shape}.")
        if carry_over is not None:
            carried = dict(zip(carry_over.parameters, carry_over._last_gradients, strict=True))
            gradients = [
                _sum_of(gradient, carried.get(each))
                for each, gradient in zip(parameters, gradients, strict=True)
            ]
        for optimiser in (self, *others):
            if count := len(optimiser.parameters):
                optimiser._apply(gradients[:count])
                del gradients[:count]

    def _apply(self, gradients: list[Any]) -> None:
        self._last_gradients = gradients
        for place, strengths in self._lassos:
            weight, gradient = self._weights[place], gradients[place]
            gradient = torch.zeros_like(weight) if gradient is None else gradient
            total = _with_lasso(gradient.numpy(force=True), weight.numpy(force=True), strengths)
            total = torch.from_numpy(total)
            gradients[place] = total if weight.is_cpu else total.to(weight.device)
        state = [self._weights, gradients, self._means, self._squares, self._steps]
        is_used = [each is not None for each in gradients]
        if all(is_used):
            self._all_steps.add_(self._one)
        elif any(is_used):  # as in torch, what the loss does not use stays as it is
            self._all_steps.add_(self._all_steps.new_tensor(is_used))
            state = [list(compress(each, is_used)) for each in state]
        else:
            return
        weights, gradients, means, squares, steps = state
        torch._fused_adam_(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            lr=self.learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        for each in weights:  # so that autograd refuses a graph built on the old values
            increment_version(each)


def _sum_of(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """None is the gradient of a parameter that a loss does not use."""
    if first is None:
        return second
    return first if second is None else first + second


@compiled(error_model="numpy")
def _with_lasso(gradient: np.ndarray, weight: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """The gradient plus that of Σ strengths × the lengths of the weight's columns."""
    total, factors = gradient.copy(), np.zeros(weight.shape[1], weight.dtype)
    for row in range(len(weight)):
        for column in range(len(factors)):
            factors[column] += weight[row, column] * weight[row, column]
    for column in range(len(factors)):  # a zero column gets nothing
        factors[column] = strengths[column] / (np.sqrt(factors[column]) + np.float32(1e-12))
    for row in range(len(weight)):
        for column in range(len(factors)):
            total[row, column] += weight[row, column] * factors[column]
    return total


def backpropagate(output: Tensor, start: Tensor, parameters: tuple[Tensor, ...]) -> list[Any]:
    """``torch.autograd.grad(output, parameters, start, allow_unused=True)``, without its checks."""
    gradients = torch.autograd.Variable._execution_engine.run_backward(
        (output,), (start,), False, False, parameters, True, accumulate_grad=False
    )
    return [None if each is None else each.contiguous() for each in gradients]
