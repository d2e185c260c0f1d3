"""FairVGNN: learned feature masks against a discriminator, and clamped weights."""

from dataclasses import replace
from typing import Any, ClassVar, cast

import torch
from torch import Tensor, nn

from .._utils.params import BOOLEAN, NONE, POSITIVE, Rules
from ..base import NetworkClassifier, integer, real
from ..nn import Batch, Epoch, Network, Trainer

_NODES_AN_UPDATE = 256  # few, because each is seen through every mask


class MaskedNetwork(Network):
    """A network whose embedding is the mean over its stored masks of the input columns."""

    masks: Tensor

    def __init__(self, plain: Network, n_features: int, n_masks: int) -> None:
        super().__init__(plain.encoder, plain.head)
        self.mask_logits = nn.Parameter(nn.init.xavier_uniform_(torch.empty(n_features, 2)))
        self.register_buffer("masks", torch.ones(n_masks, n_features))

    def draw_masks(self) -> Tensor:
        """Soft masks. Rounded, they keep a column with the probability of its first logit."""
        logits = self.mask_logits.expand(len(self.masks), -1, -1)
        return nn.functional.gumbel_softmax(logits)[..., 0]

    def widen(self, masks: Tensor) -> Tensor:
        """A mask commutes with aggregation, so it applies to the aggregated columns too."""
        return masks.tile(2) if self.encoder.plan.keeps_own else masks

    def embed_each(self, batch: Batch, masks: Tensor) -> Tensor:
        """The embeddings under one mask after another, in one matrix."""
        masked = self.widen(masks).unsqueeze(1) * batch.x
        if batch.blocks:
            return torch.cat([self.encoder(batch.with_features(each)) for each in masked])
        return self.encoder(Batch(masked.flatten(0, 1)))

    def embed(self, batch: Batch) -> Tensor:
        if self.encoder.is_linear:
            return self.encoder(batch.with_features(batch.x * self.masks.mean(dim=0)))
        each_mask = (self.embed_each(batch, mask) for mask in self.masks.split(1))
        return sum(each_mask, start=batch.x.new_zeros(())) / len(self.masks)


class FairVGNNClassifier(NetworkClassifier):
    """A GNN that learns to mask the columns through which the group leaks.

    In each epoch of FairVGNN (Wang, Zhao, Dong, Chen, Li and Derr, 2022) a discriminator learns
    the group from the embedding, the classifier learns the label, and the masks and the encoder
    learn to leave the discriminator at chance. Then the weights that read each column are
    clamped in proportion to its mask. Prediction averages over masks stored with the checkpoint.

    Parameters
    ----------
    encoder : str, torch module or callable, default="gcn"
        As for :class:`FairGNNClassifier`.
    epsilon : float, default=1.0
        The clamp on the weights of a column that is never masked.
    rho : float, default=0.1
        The weight of the pull toward keeping every column.
    n_masks : int, default=10
        The masks in each step, and in prediction.
    discriminator_steps, classifier_steps, generator_steps : int, default=5
        The updates of each part in an epoch.
    joint_update : bool, default=False
        Let the encoder help the discriminator in its steps, as the authors do on German and Bail.
    head_clamp : float, default=None
        Clamp the head's weights too, as the authors do on Credit.
    hidden_size, n_layers, dropout, learning_rate, weight_decay, max_epochs, patience, batch_size
        As for :class:`FairGNNClassifier`, whose attributes this model has too.
    gap_weight, validation_fraction, class_weight, pos_label, device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Examples
    --------
    >>> from skfairgraph import FairVGNNClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(600, include_s=True, random_state=0)
    >>> model = FairVGNNClassifier(max_epochs=20, random_state=0).fit(G[:300], y[:300])
    >>> model.score(G[300:], y[300:]) > 0.65
    True
    """

    makes_features_dense = True
    parameter_rules: ClassVar[Rules] = {
        **dict.fromkeys(
            ["n_masks", "discriminator_steps", "classifier_steps", "generator_steps"], integer(1)
        ),
        "epsilon": POSITIVE,
        "rho": real(0),
        "joint_update": BOOLEAN,
        "head_clamp": POSITIVE | NONE,
    }

    def __init__(
        self,
        encoder: Any = "gcn",
        *,
        epsilon: float = 1.0,
        rho: float = 0.1,
        n_masks: int = 10,
        discriminator_steps: int = 5,
        classifier_steps: int = 5,
        generator_steps: int = 5,
        joint_update: bool = False,
        head_clamp: float | None = None,
        hidden_size: int = 16,
        n_layers: int = 1,
        dropout: float = 0.5,
        learning_rate: float = 0.01,
        weight_decay: float = 0.0,
        max_epochs: int = 200,
        patience: int | None = 50,
        batch_size: int | str | None = "auto",
        gap_weight: float = 1.0,
        validation_fraction: float = 0.2,
        class_weight: Any = None,
        pos_label: Any = None,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            encoder,
            hidden_size=hidden_size,
            n_layers=n_layers,
            dropout=dropout,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            max_epochs=max_epochs,
            patience=patience,
            batch_size=batch_size,
            gap_weight=gap_weight,
            validation_fraction=validation_fraction,
            class_weight=class_weight,
            pos_label=pos_label,
            device=device,
            verbose=verbose,
            random_state=random_state,
        )
        self.epsilon = epsilon
        self.rho = rho
        self.n_masks = n_masks
        self.discriminator_steps = discriminator_steps
        self.classifier_steps = classifier_steps
        self.generator_steps = generator_steps
        self.joint_update = joint_update
        self.head_clamp = head_clamp

    def make_network(self) -> MaskedNetwork:
        return MaskedNetwork(super().make_network(), self.n_features_in_, self.n_masks)

    def make_epoch(self, trainer: Trainer) -> Epoch:
        network, task = cast(MaskedNetwork, trainer.network), trainer.task
        labelled = trainer.labelled_batches()
        for_encoder, for_head, for_masks = map(
            trainer.optimiser, (network.encoder, network.head, network.mask_logits)
        )
        input_weights = network.encoder.input_weights()
        if not input_weights:
            raise ValueError(
                "FairVGNN clamps the weights that read each column, and no linear layer of this "
                "encoder reads the columns as they are."
            )
        has_groups = task.has_groups
        if has_groups:
            discriminator, everyone = trainer.adversary(), trainer.group_batches(_NODES_AN_UPDATE)

        def discriminator_step(masks: Tensor) -> Tensor:
            batch, helpers = next(everyone), [for_encoder] if self.joint_update else []
            with torch.set_grad_enabled(self.joint_update):
                h = network.embed_each(batch, masks)
            return discriminator.learn(h, batch.memberships.repeat(len(masks), 1), *helpers)

        def classifier_step(masks: Tensor) -> Tensor:
            batch = next(labelled)
            logits = network.head(network.embed_each(batch, masks))
            y, weights = batch.y.repeat(len(masks)), batch.weights.repeat(len(masks))
            loss = task.loss(logits, replace(batch, y=y, weights=weights))
            for_encoder.step(loss, for_head)
            return loss

        def generator_step() -> Tensor:
            masks = network.draw_masks()
            guesses = discriminator.probabilities(network.embed_each(next(everyone), masks))
            certainty = (guesses - 1 / task.n_groups).square().mean()
            loss = certainty + self.rho * (masks - 1).square().mean()
            for_masks.step(loss, for_encoder)
            return loss

        def epoch(number: int) -> dict[str, Any]:
            masks = network.draw_masks().detach() if has_groups else network.masks
            losses = {}
            for _ in range(self.discriminator_steps if has_groups else 0):
                losses["discriminator"] = discriminator_step(masks)
            for _ in range(self.classifier_steps):
                losses["loss"] = classifier_step(masks)
            for _ in range(self.generator_steps if has_groups else 0):
                losses["generator"] = generator_step()
            with torch.no_grad():
                self._clamp(network, input_weights, masks)
                if has_groups:
                    network.masks.copy_(network.draw_masks().round())
            return losses

        return epoch

    def _clamp(self, network: MaskedNetwork, input_weights: list[Tensor], masks: Tensor) -> None:
        """Bound the weights that read each column by ε times its mean mask."""
        limits = self.epsilon * network.widen(masks.mean(dim=0))
        for weights in input_weights:
            if weights.requires_grad:  # a user's frozen layer stays as it is
                weights.clamp_(-limits, limits)
        if self.head_clamp is not None:
            for weights in network.head.parameters():
                weights.clamp_(-self.head_clamp, self.head_clamp)
