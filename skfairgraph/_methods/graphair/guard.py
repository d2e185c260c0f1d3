"""The end of the guarded encoder: a coarse code of a node's own columns and of its context."""

from itertools import pairwise
from typing import Any

import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn
from torch.nn import functional

from ..._utils.seeds import private_generator
from .group_offsets import GroupOffsets

GUARD_WIDTH = 64  # of its hidden layers, so that a narrow embedding still meets a strong adversary
CODE_SCALE = 3.0  # a new layer's outputs are so small that they would all round to zero
_MIN_CODE_SIZE = 4  # beside one or two columns, the context needs room of its own
_OWN_SHARE = 0.4  # with CODE_SCALE, a standard deviation starts as about one step of the code
_NODES_FOR_AXES = 20_000  # more would hardly turn the principal axes
_ROUNDING_ERROR = 1e-8  # less variance than this is what float32 leaves of a constant


def choose_code_size(n_features: int, hidden_size: int) -> int:
    """As many numbers as a node has columns. A longer code leaks more, and predicts no better."""
    return min(max(n_features, _MIN_CODE_SIZE), hidden_size)


def make_mlp(*widths: int) -> nn.Sequential:
    """Linear layers between these widths, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for n_in, n_out in pairwise(widths):
        layers += [nn.Linear(n_in, n_out), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


class Guard(nn.Module):
    """From a node's scaled columns and its context, which is the GNN's output, to the embedding.

    The code is rounded to whole numbers. A smooth code could shrink what it is meant to forget
    without losing it, and trees do not care about scale. Zeros fill it up to the context's width.
    """

    axes: Tensor
    mean: Tensor
    factor: Tensor
    centre: Tensor

    def __init__(self, n_features: int, width: int, code_size: int, n_groups: int) -> None:
        super().__init__()
        self.width, self.n_own = width, min(n_features, width)
        self.code_size, n_inputs = min(code_size, width), self.n_own + width
        self.is_cut = n_features > width  # the columns are cut down to their principal axes
        self.offsets = GroupOffsets(self.n_own, n_groups)
        self.layers = make_mlp(n_inputs, GUARD_WIDTH, self.code_size)
        # Where they fit, each column starts with a place of its own in the code. Trees need far
        # more labels to learn from mixtures of the columns.
        share = 0.0 if self.is_cut else _OWN_SHARE
        self.skip = nn.Parameter(
            share * torch.eye(self.n_own, self.code_size), requires_grad=share > 0
        )
        self.register_buffer("axes", torch.eye(n_features, self.n_own))
        self.register_buffer("mean", torch.zeros(n_inputs))
        self.register_buffer("factor", torch.ones(n_inputs))
        self.register_buffer("centre", torch.zeros(self.code_size))

    def fit_axes(self, features: Any) -> None:
        """More columns than the embedding has room for are cut down to their principal axes."""
        if self.is_cut:
            rows = private_generator().permutation(features.shape[0])[:_NODES_FOR_AXES]
            *_, axes = randomized_svd(features[rows], self.n_own, random_state=0)
            self.axes[:, : len(axes)] = torch.tensor(axes.T)

    def fit_inputs(self, x: Any, context: Tensor) -> Tensor:
        """The inputs, centred and with the same total variance in both of their parts."""
        joined = self._joined(x, context)
        variances, self.mean = torch.var_mean(joined, dim=0, correction=0)
        for part in (slice(self.n_own), slice(self.n_own, None)):
            total = variances[part].sum()
            self.factor[part] = (self.n_own / total).sqrt() if total > _ROUNDING_ERROR else 0
        return self._scaled(joined)

    def inputs(self, x: Any, context: Tensor) -> Tensor:
        """The own columns and the context side by side, scaled as :meth:`fit_inputs` found."""
        return self._scaled(self._joined(x, context))

    def _joined(self, x: Any, context: Tensor) -> Tensor:
        return torch.cat([x @ self.axes, context], dim=1)

    def _scaled(self, joined: Tensor) -> Tensor:
        return (joined - self.mean) * self.factor

    def encode(self, inputs: Tensor) -> Tensor:
        """The code before it is centred and rounded."""
        own = self.offsets(inputs[:, : self.n_own])
        learned = self.layers(torch.cat([own, inputs[:, self.n_own :]], dim=1))
        return CODE_SCALE * torch.addmm(learned, own, self.skip)

    def to_embedding(self, code: Tensor) -> Tensor:
        """The code centred, rounded and filled up with zeros."""
        return functional.pad((code - self.centre).round(), (0, self.width - self.code_size))

    def forward(self, x: Any, context: Tensor) -> Tensor:
        return self.to_embedding(self.encode(self.inputs(x, context)))
