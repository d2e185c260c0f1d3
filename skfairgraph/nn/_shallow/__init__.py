"""Both passes through a small built-in network of one layer, compiled.

In such a network, torch's bookkeeping for each call would take most of an update. Here, values have
a row for each column, unit or class and a column for each node, so that loops run along the nodes.
The tests hold the outputs and the gradients to those of the layers in turn.
"""

from .._network import Network
from .._sampling import OPPORTUNITY_ROWS, PARITY_ROWS
from .base import Shallow
from .hidden_layer import HiddenLayer
from .linear import LinearLayers

# Beyond either, torch's matrix products and threads gain more than its calls cost.
_MOST_MULTIPLY_ADDS, _MOST_UNITS = 5e7, 128


def compile_shallow(network: Network, n_rows: int) -> Shallow | None:
    """The passes for dense batches of up to ``n_rows``, or None where they are left to torch.

    They rely on the layers being just as the built-in encoders make them.
    """
    encoder = network.encoder
    if not network._takes_shortcuts or encoder.plan.n_blocks:
        return None
    (weight,), n_classes = encoder.input_weights(), network.head.out_features
    n_units = max(encoder.width, n_classes)
    n_rows += PARITY_ROWS + OPPORTUNITY_ROWS  # what DecisionGaps adds to a batch
    work = n_rows * n_units * (weight.shape[1] + n_classes)
    is_small = work <= _MOST_MULTIPLY_ADDS and n_units <= _MOST_UNITS
    if len(encoder.layers) > 1 or not (is_small and weight.is_cpu):
        return None
    return LinearLayers(network) if encoder.is_linear else HiddenLayer(network)
