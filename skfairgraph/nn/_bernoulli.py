"""Draws of zeros and ones that a gradient can pass through."""

from typing import Any

import torch
from torch import Tensor


def relaxed_bernoulli(probabilities: Tensor, noise: Tensor | None = None) -> Tensor:
    """Zeros and ones, with the gradient of a relaxed draw at temperature 1.

    Parameters
    ----------
    probabilities : Tensor
        The probability of a one in each place.
    noise : Tensor of the same shape, default=None
        The draw is ``probabilities > noise``. By default the noise is uniform between 0 and 1.

    Examples
    --------
    >>> import torch
    >>> from skfairgraph.nn import relaxed_bernoulli
    >>> relaxed_bernoulli(torch.tensor([0.0, 1.0]))
    tensor([0., 1.])
    """
    return _Bernoulli.apply(
        probabilities, torch.rand_like(probabilities) if noise is None else noise
    )


class _Bernoulli(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, p: Tensor, u: Tensor) -> Tensor:
        context.save_for_backward(p, u)
        return torch.gt(p, u, out=torch.empty_like(p))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        # The relaxed draw σ(logit p − logit u) is p (1 − u) / (p (1 − u) + (1 − p) u).
        p, u = context.saved_tensors
        denominator = torch.add(p, u).addcmul_(p, u, value=-2)
        derivative = torch.addcmul(u, u, u, value=-1).div_(denominator.square_().clamp_(min=1e-12))
        return derivative.mul_(gradients[0]), None
