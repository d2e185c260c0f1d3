"""A new fair method on skfairgraph's public names: match the groups' mean embeddings."""

from typing import ClassVar

import torch

from skfairgraph.base import NetworkClassifier, real


class MeanMatchingClassifier(NetworkClassifier):
    """A GNN whose loss adds λ × the distance between the groups' mean embeddings."""

    parameter_rules: ClassVar = {"lam": real(0)}

    def __init__(self, encoder="sage", *, lam=1.0, max_epochs=200, random_state=None):
        super().__init__(encoder, max_epochs=max_epochs, random_state=random_state)
        self.lam = lam

    def make_epoch(self, trainer):
        if not trainer.task.has_groups:
            return super().make_epoch(trainer)
        network, optimiser = trainer.network, trainer.optimiser(trainer.network)
        labelled, everyone = trainer.labelled_batches(), trainer.group_batches()

        def epoch(number):
            batch = next(labelled)
            loss = trainer.task.loss(network(batch), batch)  # logits are (nodes, classes)
            batch = next(everyone)  # the groups need no labels
            distance = mean_distance(network.embed(batch), batch.s)
            optimiser.step(loss + self.lam * distance)
            return {"loss": loss, "distance": distance}

        return epoch


def mean_distance(h, s):
    """How far the groups' means are from the overall mean, in standard deviations."""
    h = (h - h.mean(dim=0)) / (h.var(dim=0) + 1e-6).sqrt()
    return torch.stack([h[s == group].mean(dim=0).norm() for group in s.unique()]).mean()
