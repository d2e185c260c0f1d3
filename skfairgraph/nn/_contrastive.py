"""InfoNCE between two views, without ever holding all the similarities."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

TEMPERATURE = 0.07  # that of Graphair
# The similarities that are held at once. The first fits a CPU's cache, and a GPU wants far more.
_CELLS_ON_CPU, _CELLS_ON_GPU = 2**19, 2**26
_LEAST_ROWS = 256  # in a part, however many negatives there are


def info_nce(
    first: Tensor,
    second: Tensor,
    negatives: Tensor | None = None,
    *,
    temperature: float = TEMPERATURE,
) -> Tensor:
    """The contrastive loss InfoNCE between two views of the same nodes.

    Each node must pick out its other view from among both views of the other nodes. The loss is the
    mean over the nodes and the two directions, and its memory is linear in the nodes.

    Parameters
    ----------
    first, second : Tensor of shape (n_nodes, width)
        The embeddings of the two views.
    negatives : Tensor of int, default=None
        The positions of a sample of distinct nodes, which stands in for all of them.
    temperature : float, default=0.07
        The similarities are cosines divided by this.

    Examples
    --------
    >>> import torch
    >>> from skfairgraph.nn import info_nce
    >>> h = torch.eye(3)
    >>> bool(info_nce(h, h) < info_nce(h, h.flip(0)))
    True
    """
    n_nodes = len(first)
    if negatives is None:
        negatives = torch.arange(n_nodes, device=first.device)
    first, second = _unit_length(first), _unit_length(second)
    views = torch.cat([first, second])
    # Every similarity is counted from its maximum, 1, so that no exponential overflows.
    agreement = (torch.linalg.vecdot(first, second).repeat(2) - 1) / temperature
    # Each node's position among the negatives, or -1, so that it is not its own negative.
    own = negatives.new_full((n_nodes,), -1)
    own[negatives] = torch.arange(len(negatives), device=first.device)
    own = own.repeat(2)
    others = torch.cat([first[negatives], second[negatives]])
    # These scale the sum over a sample up to one over all the other nodes.
    weights = (n_nodes - 1) / (len(negatives) - (own >= 0).float()).clamp(min=1)
    sums = weights * _KernelSums.apply(views, others, own, temperature)
    return ((agreement.exp() + sums).log() - agreement).mean()


def _unit_length(rows: Tensor) -> Tensor:
    return rows * torch.linalg.vector_norm(rows, dim=1, keepdim=True).clamp(min=1e-12).reciprocal()


def _kernel_rows(
    views: Tensor, others: Tensor, own: Tensor, temperature: float
) -> Iterator[tuple[slice, Tensor]]:
    """exp((similarity − 1) / τ) for some rows at a time, and zero between a node and itself."""
    step = max(_LEAST_ROWS, (_CELLS_ON_CPU if views.is_cpu else _CELLS_ON_GPU) // len(others))
    scaled, shift = others.T / temperature, views.new_full((), -1 / temperature)
    for start in range(0, len(views), step):
        rows = slice(start, start + step)
        kernel = torch.addmm(shift, views[rows], scaled).exp_()
        (sampled,) = torch.nonzero(own[rows] >= 0, as_tuple=True)
        kernel.view(len(kernel), 2, -1)[sampled, :, own[rows][sampled]] = 0
        yield rows, kernel


class _KernelSums(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, views: Tensor, others: Tensor, own: Tensor, temperature: float
    ) -> Tensor:
        context.save_for_backward(views, others, own)
        context.temperature = temperature
        parts = _kernel_rows(views, others, own, temperature)
        return torch.cat([kernel.sum(dim=1) for _, kernel in parts])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        views, others, own = context.saved_tensors
        scales = gradients[0].unsqueeze(1) / context.temperature
        for_views, for_others = torch.empty_like(views), torch.zeros_like(others)
        for rows, kernel in _kernel_rows(views, others, own, context.temperature):
            torch.mm(kernel, others, out=for_views[rows])
            for_others.addmm_(kernel.T, views[rows] * scales[rows])
        return for_views.mul_(scales), for_others, None, None
