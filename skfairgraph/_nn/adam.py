"""Adam without the overhead of ``torch.optim``, which is most of a small model's update.

This is the only module that uses private names of torch. A test holds it to ``torch.optim.Adam``.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


class Adam:
    """The updates of ``torch.optim.Adam(fused=True)``, by a direct call of its kernel.

    It asks autograd for its own parameters' gradients alone, so several optimisers can work on
    one network with nothing to zero or freeze in between.
    """

    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float = 0.0
    ) -> None:
        self.parameters = tuple(each for each in parameters if each.requires_grad)
        self.learning_rate, self.weight_decay = float(learning_rate), float(weight_decay)
        self._weights = [each.data for each in self.parameters]
        self._means = [torch.zeros_like(each) for each in self._weights]
        self._squares = [torch.zeros_like(each) for each in self._weights]
        self._n_steps, self._one = self._weights[0].new_zeros(()), self._weights[0].new_ones(())
        self._penalties: list[tuple[int, Callable[[Tensor, Tensor], Tensor]]] = []

    def penalise(self, parameter: Tensor, add_to: Callable[[Tensor, Tensor], Tensor]) -> None:
        """Penalise one parameter: ``add_to(gradient, weights)`` adds the penalty's gradient."""
        place = [each is parameter for each in self.parameters].index(True)
        self._penalties.append((place, add_to))

    def step(
        self, output: Tensor, slope: Tensor | None = None, *, carrying: "Adam | None" = None
    ) -> None:
        """Take one step down a loss: ``output``, or one whose gradient there is ``slope``.

        With ``carrying``, that optimiser's last gradients are added for the parameters they share.
        """
        gradients = _gradients(output, slope, self.parameters)
        if carrying is not None:
            carried = dict(zip(carrying.parameters, carrying._last_gradients, strict=True))
            gradients = [
                gradient + carried.get(each, 0)
                for each, gradient in zip(self.parameters, gradients, strict=True)
            ]
        self._apply(gradients)

    def _apply(self, gradients: list[Tensor]) -> None:
        self._last_gradients = gradients
        for place, add_to in self._penalties:
            gradients[place] = add_to(gradients[place], self._weights[place])
        torch._fused_adam_(
            self._weights,
            gradients,
            self._means,
            self._squares,
            [],
            [self._n_steps.add_(self._one)] * len(gradients),
            lr=self.learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.weight_decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )


def step_together(loss: Tensor, *optimisers: Adam) -> None:
    """One step of each optimiser, from one backward pass."""
    gradients = iter(_gradients(loss, None, sum((each.parameters for each in optimisers), ())))
    for optimiser in optimisers:
        optimiser._apply([next(gradients) for _ in optimiser.parameters])


def _gradients(output: Tensor, slope: Tensor | None, inputs: tuple[Tensor, ...]) -> list[Tensor]:
    """``torch.autograd.grad(output, inputs, slope, materialize_grads=True)``, without checks."""
    slope = torch.ones_like(output) if slope is None else slope
    found = torch.autograd.Variable._execution_engine.run_backward(
        (output,), (slope,), False, False, inputs, True, accumulate_grad=False
    )
    return [
        torch.zeros_like(each) if gradient is None else gradient.contiguous()
        for each, gradient in zip(inputs, found, strict=True)
    ]
