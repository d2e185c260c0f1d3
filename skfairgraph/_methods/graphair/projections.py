"""The fixed projections that guarded models in files before format 6 have in place of a guard."""

from typing import Any

import torch
from torch import Tensor, nn


class Projection(nn.Module):
    projection: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("projection", torch.eye(width))

    def forward(self, h: Tensor) -> Tensor:
        return h @ self.projection


def add_projections(network: Any) -> None:
    """One follows each built-in layer, before its ReLU, or else a user's whole model."""
    encoder = network.encoder
    if encoder.plan.whole_graph:
        network.after_encoder.append(Projection(encoder.width))
    else:
        first, second = encoder.layers
        first.insert(len(first) - 2, Projection(encoder.width))
        second.append(Projection(encoder.width))
