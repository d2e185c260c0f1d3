"""An encoder with a head."""

from typing import Any

import torch
from torch import Tensor, nn

from ._batches import Batch
from ._encoders import Encoder
from ._joined import joined_output
from ._mostly_zero import MostlyZero, Stacked


class Network(nn.Module):
    """An encoder and a head. ``network(batch)`` gives logits of the shape (nodes, classes).

    Modules that a method attaches to it are checkpointed and saved with it. A subclass may
    override :meth:`embed`.

    Parameters
    ----------
    encoder : torch module
        From :func:`make_encoder`.
    head : torch module
        From embeddings to the task's output.

    Attributes
    ----------
    reads_raw_batches : bool
        Set it where :meth:`embed` changes features or edges. Every batch is then a
        :class:`RawBatch`: in training, in validation and in prediction.

    Examples
    --------
    >>> network, batch = trainer.network, next(trainer.labelled_batches())
    >>> network.head(network.embed(batch)).allclose(network(batch), atol=1e-6)
    True
    """

    reads_raw_batches = False
    # Set by an estimator that leaves the network as it was made. The shortcuts call neither embed
    # nor the layers' hooks, and a batch's x may then be no tensor.
    _allows_shortcuts = False
    encoder: Any
    head: Any

    def __init__(self, encoder: Any, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    @property
    def _takes_shortcuts(self) -> bool:
        """The shortcuts know the layers of the built-in encoders alone."""
        return self._allows_shortcuts and isinstance(self.encoder, Encoder)

    def embed(self, batch: Batch) -> Tensor:
        """The embeddings of the batch's nodes."""
        return self.encoder(batch)

    def forward(self, batch: Batch) -> Tensor:
        """The output for the batch's nodes."""
        if self._takes_shortcuts:
            return joined_output(self.encoder, self.head, batch)
        return self.head(self.embed(batch))


def forward_both(network: Network, first: Batch, second: Batch) -> Tensor:
    """The outputs for one batch and then the other, from one pass where that is possible."""
    if type(network) is Network and type(first) is type(second) is Batch:
        if first.x is second.x and network.encoder.plan.whole_graph:
            (block,), (other,) = first.blocks, second.blocks
            if block.matrix is other.matrix:
                both = block._replace(targets=torch.cat([block.targets, other.targets]))
                return network(Batch(first.x, (both,)))
        elif not first.blocks and MostlyZero in (type(first.x), type(second.x)):
            return network(Batch(Stacked((first.x, second.x))))
        elif not first.blocks and isinstance(first.x, Tensor):
            return network(Batch(torch.cat([first.x, second.x])))
    return torch.cat([network(first), network(second)])
