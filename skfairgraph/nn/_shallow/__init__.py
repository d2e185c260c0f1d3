"""Both passes through a small built-in network of one layer, compiled.

In such a network, torch's bookkeeping for each call would take most of an update. Here, values have
a row for each column, unit or class and a column for each node, so that loops run along the nodes.
The tests hold the outputs and the gradients to those of the layers in turn.
"""

from .._encoders import Encoder
from .._network import Network
from .base import Shallow
from .hidden_layer import HiddenLayer
from .linear import LinearLayers

# Multiply-adds in the first layer. Beyond this, torch's threads gain more than its calls cost.
_MOST_WORK = 5e7


def compile_shallow(network: Network, n_rows: int) -> Shallow | None:
    """The passes for batches of up to ``n_rows``, or None where they are left to torch."""
    encoder = network.encoder
    if not (network.takes_shortcuts and isinstance(encoder, Encoder)) or encoder.plan.n_blocks:
        return None
    (weight,) = encoder.input_weights()
    if len(encoder.layers) > 1 or not weight.is_cpu or n_rows * weight.numel() > _MOST_WORK:
        return None
    return LinearLayers(network) if encoder.is_linear else HiddenLayer(network)
