"""The one discriminator of the groups."""

from typing import Any

from torch import Tensor, nn

from .._tasks.logits import cross_entropy, softmax
from ._adam import Adam


class Adversary:
    """A model that learns to tell the groups apart, for a method to train against.

    ``trainer.adversary()`` makes a linear one that reads embeddings.

    Parameters
    ----------
    model : torch module
        From its input to logits of the shape (nodes, groups).
    optimiser : Adam
        Of that model.

    Examples
    --------
    >>> adversary, batch = trainer.adversary(), next(trainer.group_batches())
    >>> h = trainer.network.embed(batch)
    >>> before = adversary.learn(h.detach(), batch.memberships)
    >>> bool(adversary.loss(h, batch.memberships) < before)
    True
    """

    def __init__(self, model: nn.Module, optimiser: Adam) -> None:
        self.model, self.optimiser = model, optimiser

    def probabilities(self, inputs: Any) -> Tensor:
        """Its guess at each node's group, of shape (nodes, groups)."""
        return softmax(self.model(inputs))

    def loss(self, inputs: Any, memberships: Tensor) -> Tensor:
        """Its cross-entropy, which a method raises to hide the groups."""
        return cross_entropy(self.model(inputs), memberships)

    def learn(self, inputs: Any, memberships: Tensor, *helpers: Adam) -> Tensor:
        """Take one step down its loss, and return the loss before that step.

        ``memberships`` are the one-hot groups. The ``helpers`` are optimisers of whatever made the
        inputs, and step down the same loss.
        """
        loss = self.loss(inputs, memberships)
        self.optimiser.step(loss, *helpers)
        return loss.detach()
